// Memory that is wiped when it is released.
#pragma once

#include <memory>

#include "base/bytes.h"

namespace gcmcrypt {

// Zeroes memory in a way that the optimiser cannot drop.
void wipe(void* memory, size_t size);
inline void wipe(MutableBytes bytes) { wipe(bytes.data(), bytes.size()); }

// Takes a time that depends only on the sizes.
[[nodiscard]] bool equal_in_constant_time(ByteView a, ByteView b);

// Keeps this process's memory out of core dumps. Each program calls it first.
void forbid_core_dumps();

// N secret bytes, zero at first. Converts to a span of fixed or dynamic size.
template <size_t N>
struct Secret : std::array<uint8_t, N> {
  Secret() : std::array<uint8_t, N>{} {}
  explicit Secret(std::span<const uint8_t, N> bytes) { std::copy(bytes.begin(), bytes.end(), this->begin()); }
  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret() { wipe(this->data(), N); }

  friend bool operator==(const Secret& a, const Secret& b) { return equal_in_constant_time(a, b); }
};

template <class T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <class U>
  WipingAllocator(const WipingAllocator<U>&) {}

  T* allocate(size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, size_t count) {
    wipe(memory, count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const WipingAllocator&) const = default;
};

// Also used for secret text: a std::string keeps short contents where no allocator can wipe them.
using SecretBytes = std::vector<uint8_t, WipingAllocator<uint8_t>>;

}  // namespace gcmcrypt
