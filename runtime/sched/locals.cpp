// Managed code finds a thread_local through the goroutine's table, by the index in the variable's
// descriptor, and calls in here when the entry is null. Storage is made then, and never moves.

#include "sched/locals.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "sched/hooks/trace.hpp"
#include "sched/machine.hpp"
#include "sched/roots.hpp"
#include "weft/abi/contract.hpp"
#include "weft/goroutine.hpp"

extern "C" {
int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* module);
}

namespace weft::detail {

/// One allocation made for a goroutine: a variable, a table, a name or a destructor. The newest is
/// first. A table that is outgrown stays, since interrupted code may be reading it.
struct local_storage {
  local_storage* older = nullptr;
  std::size_t size = 0;
  /// It was made in a signal handler, where the P's cache may be in the middle of a change.
  bool mapped = false;
  bool is_name = false;
  const abi::local_descriptor* variable = nullptr;
  void (*destructor)(void*) = nullptr;
  void* object = nullptr;
  /// Zero unless the object is a variable.
  std::size_t variable_size = 0;
};

namespace {

constinit std::atomic<std::uint64_t> next_index{1};

local_storage& add_storage(goroutine& owner, std::size_t size, std::size_t alignment) {
  const std::size_t total = sizeof(local_storage) + size + alignment - 1;
  const bool in_handler = this_thread().is_on_signal_stack(stack_pointer());
  void* memory = in_handler ? map_memory(total) : try_allocate_for_program(total);
  if (memory == nullptr) fatal("out of memory for a thread_local of %zu bytes", size);
  auto& storage = *new (memory) local_storage{owner.locals, total, in_handler};
  storage.object =
      reinterpret_cast<void*>(round_up(reinterpret_cast<std::uintptr_t>(&storage + 1), alignment));
  owner.locals = &storage;
  return storage;
}

void*& table_entry(goroutine& owner, std::uint64_t index) {
  travelling_state& current = this_thread().travelling;
  if (index >= current.local_count) {
    const std::uint64_t count = std::max(index + 4, 2 * current.local_count);
    auto** table =
        static_cast<void**>(add_storage(owner, count * sizeof(void*), alignof(void*)).object);
    std::fill(std::copy_n(current.locals, current.local_count, table), table + count, nullptr);
    current.locals = table;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    current.local_count = count;
  }
  return current.locals[index];
}

[[noreturn]] void refuse_foreign_use(const char* name) {
  fatal(
      "the thread_local %s is defined in managed code, so each goroutine has its own, but foreign "
      "code uses the thread's; mark it [[weft::per_thread]], include its header with -isystem, or "
      "build that code with the plugin",
      name);
}

std::uint64_t index_of(abi::local_descriptor& variable) {
  const std::atomic_ref index(variable.index);
  std::uint64_t unassigned = 0;
  if (index.load() == 0) index.compare_exchange_strong(unassigned, next_index++);
  return index.load();
}

/// Foreign C has no initialiser to call, so nothing traps its use of a variable. But if it wrote,
/// the thread's copy shows it.
void check_thread_copy(const abi::local_descriptor& variable) {
  const auto* copy = static_cast<const char*>(variable.thread_address());
  const bool untouched =
      variable.image != nullptr
          ? std::memcmp(copy, variable.image, variable.size) == 0
          : std::all_of(copy, copy + variable.size, [](char byte) { return byte == 0; });
  if (!untouched && !this_thread().own_machine->used_thread_copies) {
    refuse_foreign_use(variable.exported_name);
  }
}

/// The name of the shared library that holds the address; null for the executable.
const char* library_at(void* address) {
  dl_find_object object;
  if (_dl_find_object(address, &object) != 0) return nullptr;
  const char* name = object.dlfo_link_map->l_name;
  return *name != '\0' ? name : nullptr;
}

void add_destructor(goroutine& owner, void (*destructor)(void*), void* object) {
  local_storage& storage = add_storage(owner, 0, 1);
  storage.destructor = destructor;
  storage.object = object;
}

/// As on a thread, a library stays loaded while one of its destructors has yet to run.
void keep_loaded(goroutine& owner, void* module) {
  const char* library = library_at(module);
  if (library == nullptr) return;
  // Naming dlopen would give every static link a warning.
  using opener = void* (*)(const char*, int);
  static constinit std::atomic<opener> open_library{nullptr};
  if (open_library == nullptr) {
    open_library = reinterpret_cast<opener>(call_blocking(dlsym, RTLD_DEFAULT, "dlopen"));
  }
  if (void* handle = call_blocking(open_library.load(), library, RTLD_LAZY | RTLD_NOLOAD)) {
    add_destructor(owner, [](void* opened) { call_blocking(dlclose, opened); }, handle);
  }
}

local_storage* name_storage(const goroutine& named) {
  local_storage* storage = named.locals;
  while (storage != nullptr && !storage->is_name) storage = storage->older;
  return storage;
}

}  // namespace

void run_local_destructors(goroutine& self) {
  // A destructor may use a variable for the first time, and so add another.
  for (const local_storage* done = nullptr; done != self.locals;) {
    local_storage* newest = self.locals;
    for (local_storage* each = newest; each != done && self.locals == newest; each = each->older) {
      if (each->destructor == nullptr) continue;
      std::exchange(each->destructor, nullptr)(each->object);
      answer_monitor();
    }
    if (self.locals == newest) done = newest;
  }
}

void report_locals(const goroutine& owner, root_sink& sink) {
  for (const local_storage* each = owner.locals; each != nullptr; each = each->older) {
    sink.add_range(each->object, each->variable_size);
  }
}

void destroy_locals(goroutine& self) {
  run_local_destructors(self);
  for (const local_storage* each = self.locals; each != nullptr; each = each->older) {
    if (each->variable != nullptr) check_thread_copy(*each->variable);
  }
  answer_monitor();
  travelling_state& current = this_thread().travelling;
  current.local_count = without_locals.local_count;
  current.locals = without_locals.locals;
  while (self.locals != nullptr) {
    local_storage* storage = std::exchange(self.locals, self.locals->older);
    if (storage->mapped) {
      unmap_memory(storage, storage->size);
    } else {
      deallocate_for_program(storage, storage->size);
    }
  }
}

void set_name(const char* text, std::size_t length) noexcept {
  goroutine* self = this_thread().running;
  if (self == nullptr) return;
  // One buffer serves for good, however often the name changes.
  local_storage* storage = name_storage(*self);
  if (storage == nullptr) storage = &add_storage(*self, longest_name + 1, 1);
  if (length > longest_name) {
    // Cut between UTF-8 characters.
    for (length = longest_name; length != 0 && (text[length] & 0xc0) == 0x80;) --length;
  }
  *std::copy_n(text, length, static_cast<char*>(storage->object)) = '\0';
  storage->is_name = true;
  trace::rename_slice(*self);
}

const char* name_of(const goroutine& named) {
  const local_storage* storage = name_storage(named);
  return storage != nullptr ? static_cast<const char*>(storage->object) : "";
}

name_layout layout_of_names() {
  return {offsetof(local_storage, older), offsetof(local_storage, is_name),
          offsetof(local_storage, object)};
}

extern "C" {

WEFT_API __attribute__((preserve_most)) void* WEFT_ABI_SYMBOL(local_address)(
    abi::local_descriptor* variable) {
  const thread_state& thread = this_thread();
  if (thread.running == nullptr) {
    if (thread.own_machine != nullptr) thread.own_machine->used_thread_copies = true;
    return variable->thread_address();
  }
  goroutine& owner = *thread.running;
  void*& entry = table_entry(owner, index_of(*variable));
  if (entry != nullptr) return entry;
  local_storage& storage = add_storage(owner, variable->size, variable->alignment);
  // A library may be gone by the time the goroutine ends.
  if (variable->exported_name != nullptr && library_at(variable) == nullptr) {
    storage.variable = variable;
  }
  if (variable->image != nullptr) {
    std::memcpy(storage.object, variable->image, variable->size);
  } else if (storage.size <= largest_block) {  // Anything larger is fresh from the kernel.
    std::memset(storage.object, 0, variable->size);
  }
  storage.variable_size = variable->size;
  return entry = storage.object;
}

WEFT_API int WEFT_ABI_SYMBOL(local_at_exit)(void (*destructor)(void*), void* object, void* module) {
  goroutine* owner = this_thread().running;
  if (owner == nullptr) return __cxa_thread_atexit_impl(destructor, object, module);
  keep_loaded(*owner, module);
  add_destructor(*owner, destructor, object);
  return 0;
}

WEFT_API void WEFT_ABI_SYMBOL(local_used_by_foreign_code)(const char* name) {
  if (this_thread().running != nullptr) refuse_foreign_use(name);
}

WEFT_API void WEFT_ABI_SYMBOL(refuse_foreign_copy)(const char* name) {
  // A managed module does not export an inline variable, so any that the loader knows is foreign.
  if (call_blocking(dlsym, RTLD_DEFAULT, name) != nullptr) refuse_foreign_use(name);
  call_blocking(dlerror);
}

WEFT_API pthread_t WEFT_ABI_SYMBOL(thread_identity)() {
  const goroutine* self = this_thread().running;
  // A real thread's is an aligned address, so never odd.
  return self != nullptr ? 2 * self->id + 1 : pthread_self();
}

WEFT_API void WEFT_ABI_SYMBOL(refuse_in_goroutine)(const char* function) {
  if (this_thread().running != nullptr) {
    fatal("%s cannot be used in a goroutine, which owns neither its thread nor its stack",
          function);
  }
}

}  // extern "C"

}  // namespace weft::detail
