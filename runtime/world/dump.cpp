// dump_goroutines. Symbols take long to read and the descriptor may block, so the world is stopped
// only while stacks are sorted into groups.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "diag/symbols.hpp"
#include "process/locals.hpp"
#include "world/session.hpp"

namespace weft::detail {
namespace {

struct member {
  std::uint64_t id = 0;
  std::array<char, 128> name{};
};

/// Goroutines in the same state with the same innermost frames.
struct group {
  group* next_in_bucket = nullptr;
  goroutine_status status{};
  /// One more than is printed, to tell that there are more.
  std::array<void*, most_printed_frames + 1> frames{};
  std::size_t count = 0;
  /// Those with the lowest identifiers, in order.
  std::array<member, 8> members{};

  [[nodiscard]] std::size_t listed() const { return std::min(count, members.size()); }

  void add(const goroutine& added) {
    if (count++ >= members.size() && added.id > members.back().id) return;
    member entry{added.id};
    std::copy_n(name_of(added), std::min(std::strlen(name_of(added)), entry.name.size() - 1),
                entry.name.begin());
    std::size_t place = listed() - 1;
    for (; place > 0 && members[place - 1].id > added.id; --place)
      members[place] = members[place - 1];
    members[place] = entry;
  }

  void print(std::FILE* stream) const {
    std::fprintf(stream, "\n%zu goroutine%s %s:", count, count == 1 ? "" : "s", name_of(status));
    for (const member& each : std::span(members).first(listed())) {
      std::fprintf(stream, each.name[0] != '\0' ? " %" PRIu64 " (%s)" : " %" PRIu64, each.id,
                   each.name.data());
    }
    std::fprintf(stream, count > listed() ? " ...\n" : "\n");
    if (frames[0] == nullptr) std::fprintf(stream, "  not yet begun\n");
    print_frames(stream, {frames.begin(), std::ranges::find(frames, nullptr)});
  }
};

/// It uses the runtime's allocator, since a stopped goroutine may be inside the program's.
class group_table {
 public:
  group_table() = default;
  group_table(const group_table&) = delete;
  group_table& operator=(const group_table&) = delete;
  ~group_table() {
    for (group* each : buckets_) {
      while (each != nullptr) deallocate(std::exchange(each, each->next_in_bucket), sizeof(group));
    }
  }

  void add(const stopped_goroutine& stopped) {
    const goroutine_status status = stopped.status();
    decltype(group::frames) frames{};
    stopped.trace(frames);
    std::uintptr_t hash = 0;
    for (void* frame : frames) hash = 31 * hash + reinterpret_cast<std::uintptr_t>(frame);

    group** link = &buckets_[hash % buckets_.size()];
    while (*link != nullptr && ((*link)->status != status || (*link)->frames != frames)) {
      link = &(*link)->next_in_bucket;
    }
    if (*link == nullptr) {
      *link = new (allocate(sizeof(group))) group{.status = status, .frames = frames};
      ++groups_;
    }
    (*link)->add(stopped.subject);
    ++goroutines_;
  }

  /// The largest group comes first.
  void print(std::FILE* stream) const {
    std::fprintf(stream, "%zu goroutine%s\n", goroutines_, goroutines_ == 1 ? "" : "s");
    const std::size_t size = groups_ * sizeof(group*);
    const std::span sorted(static_cast<const group**>(allocate(size)), groups_);
    std::size_t filled = 0;
    for (const group* each : buckets_) {
      for (; each != nullptr; each = each->next_in_bucket) sorted[filled++] = each;
    }
    std::ranges::sort(sorted, [](const group* left, const group* right) {
      return left->count != right->count ? left->count > right->count
                                         : left->members[0].id < right->members[0].id;
    });
    for (const group* each : sorted) each->print(stream);
    deallocate(static_cast<void*>(sorted.data()), size);
  }

 private:
  std::array<group*, 1021> buckets_{};
  std::size_t groups_ = 0;
  std::size_t goroutines_ = 0;
};

void write_table(int descriptor, const group_table& table) {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* stream = open_memstream(&text, &size);
  if (stream == nullptr) return;
  table.print(stream);
  std::fclose(stream);
  for (std::size_t done = 0; done < size;) {
    // Through the gate, because the reader may be a goroutine that needs this P.
    const ssize_t written = call_blocking(write, descriptor, text + done, size - done);
    if (written < 0 && errno != EINTR) break;
    done += std::max<ssize_t>(written, 0);
  }
  std::free(text);
}

}  // namespace
}  // namespace weft::detail

void weft::dump_goroutines(int descriptor) {
  using detail::callback;
  detail::group_table table;
  detail::with_world_stopped(callback<std::nullptr_t>::to([&](std::nullptr_t) {
    detail::visit_goroutines(callback<detail::stopped_goroutine>::to(
        [&](detail::stopped_goroutine each) { table.add(each); }));
  }));
  detail::write_table(descriptor, table);
}
