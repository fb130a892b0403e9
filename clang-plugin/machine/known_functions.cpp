// A routine is listed here only if it does not wait in the kernel in a way that a signal could cut
// short, and leaves nothing in the OS thread for a later call to find. (errno and the exception
// globals travel with the goroutine; an allocator's cache works on whichever thread it is.)
//
// A harmless routine also needs far less stack than WEFT_ABI_HARMLESS_ROOM, and never catches an
// exception and carries on, because it may run on the goroutine's own segment.

#include "machine/known_functions.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

constexpr llvm::StringLiteral memory_and_strings =
    "memcpy memmove memset memcmp bcmp memchr memrchr rawmemchr memmem mempcpy bzero "
    "__memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk "
    "strlen strnlen strcmp strncmp strcasecmp strncasecmp strcpy stpcpy strncpy strcat strncat "
    "strchr strrchr strchrnul strstr strspn strcspn strpbrk strdup strndup "
    "wcslen wcscmp wmemcpy wmemmove wmemset wmemcmp wmemchr "
    "toupper tolower isalpha isalnum isdigit isxdigit isspace isupper islower ispunct isprint "
    "strtol strtoul strtoll strtoull __isoc23_strtol __isoc23_strtoul __isoc23_strtoll "
    "__isoc23_strtoull atoi atol abs labs";

constexpr llvm::StringLiteral allocation =
    "malloc calloc realloc free aligned_alloc posix_memalign memalign malloc_usable_size "
    "_Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZnwmSt11align_val_t _ZnamSt11align_val_t "
    "_ZdlPvSt11align_val_t _ZdaPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdaPvmSt11align_val_t";

/// Each also comes with the suffixes f and l.
constexpr llvm::StringLiteral mathematics =
    "sin cos tan sincos asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 "
    "log log2 log10 log1p logb ilogb pow sqrt cbrt hypot erf erfc tgamma ceil floor trunc round "
    "lround llround rint lrint llrint nearbyint fmod remainder modf frexp ldexp scalbn fma fmin "
    "fmax nextafter";

constexpr llvm::StringLiteral compiler_support =
    "__divti3 __udivti3 __modti3 __umodti3 __multi3 __muloti4 __floattidf __floatuntidf "
    "__floattisf __floatuntisf __fixdfti __fixunsdfti __fixsfti __fixunssfti __mulsc3 __muldc3 "
    "__divsc3 __divdc3 __powisf2 __powidf2 __extendhfsf2 __truncsfhf2 __truncdfhf2 __dynamic_cast";

constexpr llvm::StringLiteral clocks_and_state =
    "clock_gettime gettimeofday time _ZNSt6chrono3_V212steady_clock3nowEv "
    "_ZNSt6chrono3_V212system_clock3nowEv _ZNSt3__16chrono12steady_clock3nowEv "
    "_ZNSt3__16chrono12system_clock3nowEv fegetround fesetround "
    // The plugin ties the goroutine before it calls these.
    "__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc";

constexpr llvm::StringLiteral container_helpers =
    "_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base "
    "_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base "
    "_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base "
    "_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base "
    "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_ "
    "_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_ "
    "_ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm "
    "_ZNKSt8__detail20_Prime_rehash_policy11_M_next_bktEm _ZSt11_Hash_bytesPKvmm "
    "_ZNSt8__detail15_List_node_base7_M_hookEPS0_ _ZNSt8__detail15_List_node_base9_M_unhookEv "
    "_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_ _ZNSt3__112__next_primeEm";

/// These may need a large stack or catch an exception, so they always change stack.
constexpr llvm::StringLiteral stateless =
    "__cxa_allocate_exception __cxa_free_exception __cxa_throw __cxa_rethrow __cxa_begin_catch "
    "__cxa_end_catch __cxa_get_exception_ptr _Unwind_Resume _ZSt19uncaught_exceptionsv "
    "_ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t strtod strtof";

/// The compiled members of std::string, in libstdc++ and libc++.
constexpr auto string_member_prefixes = std::to_array<llvm::StringLiteral>({
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
    "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE",
    "_ZNKSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE",
});

llvm::StringMap<route> make_table() {
  llvm::StringMap<route> table;
  for (const llvm::StringRef list :
       {memory_and_strings, allocation, compiler_support, clocks_and_state, container_helpers}) {
    for (const llvm::StringRef name : llvm::split(list, ' ')) table[name] = route::harmless;
  }
  for (const llvm::StringRef name : llvm::split(mathematics, ' ')) {
    for (const char* suffix : {"", "f", "l"}) table[(name + suffix).str()] = route::harmless;
  }
  for (const llvm::StringRef name : llvm::split(stateless, ' ')) table[name] = route::light_gate;
  for (const std::string_view name : abi::symbol::unchecked_routines) {
    table[WEFT_ABI_PREFIX + std::string(name)] = route::jump;
  }
  return table;
}

}  // namespace

route route_by_name(llvm::StringRef name) {
  static const llvm::StringMap<route> table = make_table();
  if (const auto found = table.find(name); found != table.end()) return found->second;
  if (llvm::any_of(string_member_prefixes,
                   [&](llvm::StringRef prefix) { return name.consume_front(prefix); })) {
    const bool catches = name == "7reserveEv" || name == "13shrink_to_fitEv";
    return catches ? route::light_gate : route::harmless;
  }
  return route::gate;
}

}  // namespace weft::plugin
