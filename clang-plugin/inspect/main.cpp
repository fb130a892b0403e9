// weft-maps: shows what the plugin recorded about each function of a file.
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/WithColor.h>

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "input_error.hpp"
#include "listing.hpp"
#include "program.hpp"
#include "report.hpp"
#include "verify.hpp"

namespace weft::inspect {
namespace {

namespace cl = llvm::cl;

/// What the command line asks for.
struct request {
  std::string path;
  std::optional<std::string> function;
  std::optional<std::string> pc;
  bool json = false;
  bool statistics = false;
  bool verify = false;
};

constexpr const char* overview =
    "shows the stack checks, unsafe ranges and pointer maps of code compiled with Weft.\n\n"
    "  FILE is an object, archive, shared library or executable. With no option, prints one line\n"
    "  a function. With --json, --stats or --verify, --function and --pc only choose functions.\n";

[[noreturn]] void fail(const llvm::Twine& message) {
  llvm::outs().flush();
  llvm::WithColor::error(llvm::errs(), "weft-maps") << message << '\n';
  std::exit(EXIT_FAILURE);
}

request parse_command_line(int argc, char** argv) {
  // LLVM has a --stats of its own.
  if (cl::Option* taken = cl::getRegisteredOptions().lookup("stats")) taken->removeArgument();

  static cl::OptionCategory category("weft-maps options");
  const cl::cat ours(category);
  static cl::opt<std::string> path(cl::Positional, cl::Required, cl::desc("FILE"), ours);
  static cl::opt<std::string> function(
      "function", cl::value_desc("REGEX"), ours,
      cl::desc("Disassemble the matching functions, with each instruction's safety and pointers"));
  static cl::opt<std::string> pc(
      "pc", cl::value_desc("ADDRESS"), ours,
      cl::desc(
          "Say whether a goroutine may be preempted at an address, and where its pointers are"));
  static cl::opt<bool> json("json", cl::desc("Print the maps as JSON"), ours);
  static cl::opt<bool> statistics("stats", cl::desc("Print totals"), ours);
  static cl::opt<bool> verify("verify", cl::desc("Hold the maps against the machine code"), ours);

  cl::HideUnrelatedOptions({&category, &llvm::getColorCategory()});
  cl::SetVersionPrinter([](llvm::raw_ostream& out) {
    out << "weft-maps " WEFT_VERSION " (map version " << unsigned{abi::map_version} << ")\n";
  });
  cl::ParseCommandLineOptions(argc, argv, overview);
  if (json + statistics + verify > 1) fail("choose one of --json, --stats and --verify");

  const auto if_given = [](const cl::opt<std::string>& option) {
    return option.getNumOccurrences() == 0 ? std::nullopt : std::optional(option.getValue());
  };
  return {path, if_given(function), if_given(pc), json, statistics, verify};
}

/// Takes an address as a debugger, nm or --json prints it: only a plain number is decimal.
std::uint64_t parse_address(const std::string& argument) {
  llvm::StringRef text = argument;
  std::uint64_t address = 0;
  if (!text.starts_with("0") && !text.getAsInteger(10, address)) return address;
  text.consume_front_insensitive("0x");
  if (text.getAsInteger(16, address)) {
    fail("--pc takes an address such as 0x1130, not '" + argument + "'");
  }
  return address;
}

void keep_matching(std::vector<function>& functions, const std::string& pattern) {
  // A name that is pasted from the table should find its function, parentheses and all.
  const llvm::Regex regex(pattern);
  std::erase_if(functions, [&](const function& subject) {
    return subject.name != pattern && !regex.match(subject.name);
  });
  if (!functions.empty()) return;
  if (std::string problem; !regex.isValid(problem)) {
    fail("--function takes a regular expression: " + problem);
  }
  throw input_error("no managed function matches '" + pattern + "'");
}

void inspect(const request& wanted) {
  const program input(wanted.path);
  std::vector<function> chosen = input.functions();
  if (wanted.function) keep_matching(chosen, *wanted.function);
  const std::uint64_t pc = wanted.pc ? parse_address(*wanted.pc) : 0;
  if (wanted.pc) {
    std::erase_if(chosen, [&](const function& subject) { return !subject.contains(pc); });
  }

  if (wanted.json) {
    print_json(llvm::outs(), chosen);
  } else if (wanted.statistics) {
    print_statistics(llvm::outs(), chosen);
  } else if (wanted.verify) {
    if (!verify(llvm::outs(), chosen)) throw input_error("the maps do not match the code");
  } else if (wanted.pc) {
    print_verdict(llvm::outs(), chosen, pc);
  } else if (wanted.function) {
    print_listing(llvm::outs(), chosen);
  } else {
    print_table(llvm::outs(), chosen);
  }
}

}  // namespace
}  // namespace weft::inspect

int main(int argc, char** argv) {
  using namespace weft::inspect;
  const request wanted = parse_command_line(argc, argv);
  try {
    inspect(wanted);
  } catch (const input_error& problem) {
    fail(wanted.path + ": " + problem.what());
  }
}
