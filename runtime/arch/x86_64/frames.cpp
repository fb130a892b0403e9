#include "arch/x86_64/frames.hpp"

#include <cpuid.h>

#pragma GCC visibility push(hidden)
#include <boost/context/detail/fcontext.hpp>
#pragma GCC visibility pop

#include <algorithm>
#include <span>

#include "arch/arch.hpp"
#include "arch/x86_64/frame_offsets.h"

namespace weft::detail {

static_assert(offsetof(cpu_frame, registers) == FRAME_REGISTERS);
static_assert(offsetof(gate_record, preserved) == RECORD_PRESERVED);
static_assert(offsetof(gate_record, arguments) == RECORD_ARGUMENTS);
static_assert(sizeof(gate_record) % 16 == 0, "the system stack's top stays aligned");

extern "C" {
/// Return addresses in the assembly.
extern const char weft_checkpoint_return[];
extern const char weft_stack_check_return[];
extern const char weft_gate_return[];
extern const char weft_light_gate_return[];
extern const char weft_goroutine_return[];
}

namespace {

enum : std::uint8_t {
  rax,
  rdx,
  rcx,
  rbx,
  rsi,
  rdi,
  rbp,
  rsp,
  r8,
  r9,
  r10,
  r11,
  r12,
  r13,
  r14,
  r15
};

/// A part of the XSAVE area that holds the same lanes of sixteen vector registers.
struct vector_component {
  unsigned number;
  unsigned first_register;
  unsigned first_lane;
  unsigned lanes;
  std::size_t offset = 0;
};
constinit std::array<vector_component, 4> components = {
    {{1, 0, 0, 2, 160}, {2, 0, 2, 2}, {6, 0, 4, 4}, {7, 16, 0, 8}}};
constexpr std::size_t components_in_use_offset = 512;

/// Where a context has r12, in words. What comes before it depends on Boost's release.
constinit std::size_t context_registers = 0;

const std::uintptr_t* words_at(std::uintptr_t address) {
  return reinterpret_cast<const std::uintptr_t*>(address);
}

void load(cpu_frame& frame, const std::uintptr_t* words, std::initializer_list<unsigned> order) {
  for (const unsigned number : order) frame.registers[number] = *words++;
}

/// `words` is at a return address.
void return_through(cpu_frame& frame, const std::uintptr_t* words) {
  frame.address = *words;
  frame.registers[rsp] = reinterpret_cast<std::uintptr_t>(words + 1);
}

}  // namespace

void probe_frames() {
  for (vector_component& each : std::span(components).subspan(1)) {
    std::array<unsigned, 4> answer{};
    __cpuid_count(0xd, each.number, answer[0], answer[1], answer[2], answer[3]);
    each.offset = answer[1];
  }
  // A new context has its function in rbx, which follows r12 to r15.
  namespace context = boost::context::detail;
  std::array<std::uintptr_t, 32> stack{};
  void (*const function)(context::transfer_t) = [](context::transfer_t) {};
  auto* made =
      static_cast<std::uintptr_t*>(context::make_fcontext(stack.end(), sizeof stack, function));
  context_registers =
      std::find(made, stack.end(), reinterpret_cast<std::uintptr_t>(function)) - made - 4;
}

cpu_frame frame_of_context(const void* context) {
  const std::uintptr_t* words = static_cast<const std::uintptr_t*>(context) + context_registers;
  cpu_frame frame;
  load(frame, words, {r12, r13, r14, r15, rbx, rbp});
  return_through(frame, words + 6);
  return frame;
}

cpu_frame frame_of_signal(const ucontext_t& context) {
  cpu_frame frame{.address = program_counter_of(context),
                  .known = register_set::all,
                  .interrupted = true,
                  .vectors = reinterpret_cast<const std::byte*>(context.uc_mcontext.fpregs)};
  load(frame, reinterpret_cast<const std::uintptr_t*>(context.uc_mcontext.gregs),
       {r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp});
  return frame;
}

cpu_frame frame_of_gate(const gate_record& record) {
  cpu_frame frame{.address = reinterpret_cast<std::uintptr_t>(weft_gate_return),
                  .known = register_set::preserved | register_set::arguments};
  frame.registers[rsp] = frame.registers[rbp] = record.frame;
  load(frame, record.preserved.data(), {rbx, r12, r13, r14, r15});
  load(frame, record.arguments.data(), {rdi, rsi, rdx, rcx, r8, r9});
  return frame;
}

landmark landmark_at(std::uintptr_t return_address) {
  const auto* place = reinterpret_cast<const char*>(return_address);
  if (place == weft_growth_return) return landmark::growth;
  if (place == weft_goroutine_return) return landmark::goroutine_entry;
  if (place == weft_light_gate_return) return landmark::light_gate;
  if (place == weft_checkpoint_return) return landmark::checkpoint;
  return place == weft_stack_check_return ? landmark::stack_check : landmark::none;
}

cpu_frame frame_at_checkpoint(const cpu_frame& saver) {
  // The frame of weft_save_and_serve in checkpoint.S.
  const std::uintptr_t* base = words_at(saver.registers[rbp]);
  cpu_frame frame = saver;
  load(frame, base - 9, {r11, r10, r9, r8, rcx, rdx, rsi, rdi, rax, rbp});
  frame.known = register_set::all;
  frame.interrupted = true;
  frame.vectors = reinterpret_cast<const std::byte*>(saver.stack_pointer());
  if (const bool asynchronous = base[2] != 0; asynchronous) {
    frame.address = base[3];
    frame.registers[rsp] = base[6];
  } else {
    const std::uintptr_t* outer = words_at(frame.registers[rbp]);
    frame.registers[rbp] = outer[0];
    return_through(frame, outer + 1);
  }
  return frame;
}

cpu_frame frame_at_stack_check(const cpu_frame& growth) {
  const std::uintptr_t base = growth.registers[rbp];
  cpu_frame frame = growth;
  load(frame, words_at(base) - 2, {r10, rax, rbp});
  frame.address = growth.registers[r11];
  frame.registers[rsp] = base + offsetof(growth_frame, return_address);
  return frame;
}

std::array<std::uintptr_t, 8> lanes_of(const std::byte* vectors, unsigned number) {
  const auto* words = reinterpret_cast<const std::uintptr_t*>(vectors);
  const std::uint64_t in_use = words[components_in_use_offset / sizeof *words];
  std::array<std::uintptr_t, 8> lanes{};
  for (const vector_component& each : components) {
    const unsigned index = number - each.first_register;
    if (index >= 16 || (in_use >> each.number & 1U) == 0) continue;
    const auto* part = reinterpret_cast<const std::uintptr_t*>(vectors + each.offset);
    const std::uintptr_t* first = part + std::size_t{index} * each.lanes;
    for (unsigned lane = 0; lane < each.lanes; ++lane) lanes[each.first_lane + lane] = first[lane];
  }
  return lanes;
}

}  // namespace weft::detail
