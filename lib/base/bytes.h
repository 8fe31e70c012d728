// Views of bytes, and big-endian integers.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace gcmcrypt {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

inline ByteView as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class Container>
void append(Container& to, ByteView bytes) {
  // Not insert(), of which GCC 12 wrongly warns.
  const size_t size = to.size();
  to.resize(size + bytes.size());
  std::copy(bytes.begin(), bytes.end(), to.data() + size);
}

template <std::unsigned_integral T>
constexpr T load_big_endian(const uint8_t* bytes) {
  T value = 0;
  for (size_t i = 0; i < sizeof(T); ++i) value = static_cast<T>(value << 8 | bytes[i]);
  return value;
}

template <std::unsigned_integral T>
constexpr std::array<uint8_t, sizeof(T)> big_endian(T value) {
  std::array<uint8_t, sizeof(T)> bytes{};
  for (size_t i = 0; i < sizeof(T); ++i) bytes[i] = static_cast<uint8_t>(value >> 8 * (sizeof(T) - 1 - i));
  return bytes;
}

}  // namespace gcmcrypt
