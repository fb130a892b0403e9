// A small Lisp on a mark-sweep heap, shared by many goroutines.
//
//   weft-lisp [FILE]        runs the file, or the program below

#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>
#include <weft/weft.hpp>

#include "evaluate.hpp"
#include "syntax.hpp"

namespace {

constexpr std::size_t heap_cells = 200'000;

constexpr const char* demonstration = R"(
  (define tree (lambda (depth leaf)
    (if (= depth 0)
        (cons leaf '())
        (disguised-cons (tree (- depth 1) leaf) (tree (- depth 1) (+ leaf 1))))))
  (define total (lambda (node)
    (if (cdr node) (+ (total (car node)) (total (cdr node))) (car node))))

  ; Every goroutine keeps replacing one shared tree, and adds up whichever it finds there.
  (define shared (cons (tree 6 0) '()))
  (define churn (lambda (worker rounds)
    (define own (tree 6 worker))
    (set-car! shared (tree 6 0))
    (if (= rounds 0)
        (total own)
        (+ (- (total (car shared)) 192) (churn worker (- rounds 1))))))

  (print (parallel 32 (lambda (worker) (churn worker 20))))
)";

std::string contents_of(const char* path) {
  const std::ifstream file(path);
  if (!file) throw lisp::error(std::string("cannot read ") + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string program = argc > 1 ? contents_of(argv[1]) : demonstration;
    lisp::create_heap(heap_cells);
    // Only goroutines' frames are roots, so even the reader runs in one.
    weft::run([&] { lisp::evaluate_all(lisp::read(program), lisp::standard_environment()); });
  } catch (const lisp::error& failure) {
    std::fprintf(stderr, "error: %s\n", failure.what());
    return 1;
  }
  const lisp::heap_counts counts = lisp::counts();
  std::fprintf(stderr, "%lu collections found %lu roots and freed %lu cells\n", counts.collections,
               counts.roots, counts.freed);
}
