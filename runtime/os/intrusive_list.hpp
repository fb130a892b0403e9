#pragma once

namespace weft::detail {

/// A doubly linked list through its nodes' own `next` and `previous` members.
template <typename Node>
class intrusive_list {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] Node* front() const { return first_; }

  void push_front(Node& node) {
    node.previous = nullptr;
    node.next = first_;
    if (first_ != nullptr) first_->previous = &node;
    first_ = &node;
  }

  void remove(Node& node) {
    (node.previous != nullptr ? node.previous->next : first_) = node.next;
    if (node.next != nullptr) node.next->previous = node.previous;
  }

  Node* pop_front() {
    Node* node = first_;
    if (node != nullptr) remove(*node);
    return node;
  }

 private:
  Node* first_ = nullptr;
};

}  // namespace weft::detail
