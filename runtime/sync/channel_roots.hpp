// Values in channels as roots. A channel whose buffer may hold a pointer has a root_source between
// itself and that buffer; any other costs nothing.
#pragma once

#include <new>
#include <span>

#include "sched/roots.hpp"
#include "sync/channel.hpp"

namespace weft::detail {

void report_buffer(const root_source& source, root_sink& sink);

inline std::size_t room_for_buffer_roots(const element_type& type, std::size_t buffer_size) {
  return buffer_size != 0 && type.size >= sizeof(void*) ? sizeof(root_source) : 0;
}

inline void list_buffer(channel& self) {
  if (room_for_buffer_roots(self.type, self.buffer_size) == 0) return;
  add_root_source(*new (&self + 1) root_source{&self, 0, report_buffer});
}

inline void forget_buffer(channel& self) {
  if (room_for_buffer_roots(self.type, self.buffer_size) == 0) return;
  remove_root_source(*reinterpret_cast<root_source*>(&self + 1));
}

/// The values that a select is offering.
root_source roots_of_sends(std::span<const select_operation> operations);

}  // namespace weft::detail
