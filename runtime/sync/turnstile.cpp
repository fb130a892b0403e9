#include "sync/turnstile.hpp"

#include <array>

#include "os/intrusive_list.hpp"

namespace weft::detail {
namespace {

struct alignas(block_alignment) bucket {
  short_lock lock;
  intrusive_list<turnstile> in_front;
};

bucket& bucket_for(const void* key) {
  static constinit std::array<bucket, 251> buckets;
  return buckets[reinterpret_cast<std::uintptr_t>(key) % buckets.size()];
}

}  // namespace

turnstile::turnstile(const void* key) : key_(key) {
  bucket& home = bucket_for(key);
  acquire(home.lock);
  for (turnstile* first = home.in_front.front(); first != nullptr; first = first->next) {
    if (first->key_ != key) continue;
    note_wait(pause_reason::turnstile);
    waiter self;
    self.data = this;
    wait_in(first->behind_, self, home.lock);
    return;
  }
  home.in_front.push_front(*this);
  release(home.lock);
}

turnstile::~turnstile() {
  bucket& home = bucket_for(key_);
  acquire(home.lock);
  home.in_front.remove(*this);
  waiter* second = claim_first(behind_);
  if (second != nullptr) {
    auto& successor = *static_cast<turnstile*>(second->data);
    successor.behind_ = behind_;
    home.in_front.push_front(successor);
  }
  release(home.lock);
  if (second != nullptr) wake(*second);
}

}  // namespace weft::detail
