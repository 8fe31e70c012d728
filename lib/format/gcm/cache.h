#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>

namespace gcmcrypt::format {

// The results of costly key operations, which threads share. When it is full, the oldest goes.
template <class Key, class Value>
class Cache {
 public:
  explicit Cache(size_t capacity) : capacity_(capacity) {}

  // `key` is anything that compares with Key.
  template <class Like>
  std::optional<Value> find(const Like& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(key);
    if (found == values_.end()) return std::nullopt;
    return std::optional<Value>(std::in_place, found->second);
  }

  // Returns the value that `key` then has, which is the earlier one if two threads raced.
  Value insert(Key key, Value value) {
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = values_.emplace(std::move(key), std::move(value));
    if (is_new) ages_.push_back(place);
    if (ages_.size() > capacity_) {
      values_.erase(ages_.front());
      ages_.pop_front();
    }
    return place->second;
  }

  // `compute` runs outside the lock.
  template <class Compute>
  Value get(const Key& key, Compute compute) {
    if (auto known = find(key)) return std::move(*known);
    return insert(key, compute());
  }

 private:
  using Map = std::map<Key, Value, std::less<>>;

  size_t capacity_;
  mutable std::mutex mutex_;
  Map values_;
  std::deque<typename Map::iterator> ages_;
};

}  // namespace gcmcrypt::format
