// A sanitizer takes a stack to be one range of addresses, in which callers lie above callees. So
// under one, each goroutine has a region, and its segments are carved from that from the top down.
//
//   | unused ... | gap | second segment | gap | first segment |
//
// A sanitizer's hooks are called in place, since they report their caller's address, and they have
// no stack checks. The gaps are for them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stack/segment.hpp"

namespace weft::detail::sanitizers {

/// AddressSanitizer takes anything larger for a mistake.
inline constexpr std::size_t region_size = std::size_t{64} << 20U;
inline constexpr std::size_t gap = std::size_t{128} << 10U;

/// Makes a segment that ends so far into the region that begins at `bottom`, counting from its top.
segment& carve(std::uintptr_t bottom, std::size_t used, std::size_t size);

/// The lowest address of the region, given any segment of the stack.
std::uintptr_t region_of(const segment& any);

}  // namespace weft::detail::sanitizers
