// The standard containers and the allocator.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "workloads.hpp"

namespace bench {
namespace {

/// Inserts, finds, erases and iterates, over few enough keys that the cache does not hide the
/// calls.
template <typename Map>
std::uint64_t churn(int rounds) {
  constexpr std::uint64_t keys = 10'000;
  auto random = repeatable_random();
  Map counts;
  std::uint64_t checksum = 0;
  for (int round = 0; round < rounds; ++round) {
    for (std::uint64_t i = 0; i < keys; ++i) {
      ++counts[random() % keys];
      checksum += counts.count(random() % keys);
      counts.erase(random() % keys);
    }
    for (const auto& [key, count] : counts) checksum += key * count;
  }
  return checksum;
}

struct tree {
  std::unique_ptr<tree> left;
  std::unique_ptr<tree> right;
};

std::unique_ptr<tree> grow(int height) {
  if (height == 0) return nullptr;
  return std::make_unique<tree>(grow(height - 1), grow(height - 1));
}

std::uint64_t count_nodes(const tree* root) {
  return root == nullptr ? 0 : 1 + count_nodes(root->left.get()) + count_nodes(root->right.get());
}

}  // namespace

std::uint64_t sort_strings() {
  auto random = repeatable_random();
  std::vector<std::string> words(20'000);
  for (std::string& word : words) {
    word.resize(4 + (random() % 28));  // Some fit inside the string, and some go to the heap.
    std::ranges::generate(word, [&] { return static_cast<char>('a' + (random() % 26)); });
  }
  std::uint64_t checksum = 0;
  for (int round = 0; round < 60; ++round) {
    std::ranges::shuffle(words, random);
    std::ranges::sort(words);
    checksum += std::hash<std::string>{}(words[random() % words.size()]);
  }
  return checksum;
}

std::uint64_t ordered_map() { return churn<std::map<std::uint64_t, std::uint64_t>>(80); }

std::uint64_t hashed_map() { return churn<std::unordered_map<std::uint64_t, std::uint64_t>>(400); }

std::uint64_t allocate_trees() {
  std::uint64_t nodes = 0;
  for (int round = 0; round < 1000; ++round) nodes += count_nodes(grow(10 + (round % 6)).get());
  return nodes;
}

}  // namespace bench
