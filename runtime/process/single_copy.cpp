// Two copies of the runtime in one process would share the guard word and SIGURG, and each would
// take the other's goroutines for plain threads. So each copy leaves a note in its module's
// headers, and a copy that comes into use looks for another.
//
// A copy whose symbols have all been interposed by another's is harmless: a library that needs
// libweft-shared.so, loaded by an executable that exports its own runtime.

#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>

#include "os/hooks/fatal.hpp"
#include "sched/hooks/exit.hpp"
#include "sched/hooks/lifetime.hpp"
#include "stack/address_space.hpp"
#include "weft/abi/layout.h"

extern "C" {
/// Whether this copy is in use.
[[gnu::used]] constinit bool weft_copy_in_use = false;
/// The same flag of whichever copy the loader binds this module's references to.
[[gnu::visibility("default")]] constinit bool* WEFT_ABI_SYMBOL(chosen_copy) = &weft_copy_in_use;
}

asm(R"(
  .pushsection .note.weft,"a",%note
  .p2align 2
  .long 5, 4, 1
  .asciz "Weft"
  .p2align 2
  .long weft_copy_in_use - .
  .popsection
)");

namespace weft::detail {
namespace {

struct weft_note {
  ElfW(Nhdr) header;
  char name[8];
  std::int32_t flag_distance;
};

bool has_copy_in_use(std::uintptr_t notes, const ElfW(Phdr) & segment) {
  const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
  for (std::uintptr_t next = notes; next < notes + segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const weft_note*>(next);
    if (note.header.n_namesz == sizeof "Weft" && std::strcmp(note.name, "Weft") == 0) {
      return *(reinterpret_cast<const bool*>(&note.flag_distance) + note.flag_distance);
    }
    next = round_up(next + sizeof note.header + note.header.n_namesz, alignment);
    next = round_up(next + note.header.n_descsz, alignment);
  }
  return false;
}

int refuse_copy_in(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_NOTE &&
        has_copy_in_use(module->dlpi_addr + segment.p_vaddr, segment)) {
      warn(
          "a second copy of the runtime is being loaded, and %s has one in use; link every "
          "module that uses Weft to libweft-shared.so (weft::shared)",
          *module->dlpi_name != '\0' ? module->dlpi_name : "the executable");
      _exit(2);
    }
  }
  return 0;
}

[[gnu::constructor(101)]] void come_into_use() {
  if (WEFT_ABI_SYMBOL(chosen_copy) != &weft_copy_in_use) return;
  dl_iterate_phdr(refuse_copy_in, nullptr);
  weft_copy_in_use = true;
  watch_forks();
  watch_end_of_exit();
  // Any other thread may end without ending the process.
  if (gettid() == getpid()) watch_main_thread();
}

}  // namespace
}  // namespace weft::detail
