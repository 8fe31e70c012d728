// Test data: bytes from hexadecimal, and seeded random bytes that are the same on every run.
#pragma once

#include <charconv>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>

#include "base/bytes.h"

namespace gcmcrypt::test {

inline Bytes from_hex(std::string_view text) {
  Bytes bytes(text.size() / 2);
  bool valid = text.size() % 2 == 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char* digits = &text[2 * i];
    valid = valid && std::from_chars(digits, digits + 2, bytes[i], 16).ptr == digits + 2;
  }
  if (!valid) throw std::invalid_argument("not hexadecimal: " + std::string(text));
  return bytes;
}

inline std::array<uint8_t, 16> to_block(ByteView bytes) {
  std::array<uint8_t, 16> block{};
  if (bytes.size() != block.size()) throw std::invalid_argument("not a block");
  std::memcpy(block.data(), bytes.data(), block.size());
  return block;
}

class Samples {
 public:
  explicit Samples(uint64_t seed) : engine_(seed) {}

  size_t below(size_t limit) { return static_cast<size_t>(engine_() % limit); }

  Bytes bytes(size_t size) {
    Bytes result(size + 8);
    for (size_t i = 0; i < size; i += 8) {
      const uint64_t word = engine_();
      std::memcpy(&result[i], &word, 8);
    }
    result.resize(size);
    return result;
  }

  std::array<uint8_t, 16> block() { return to_block(bytes(16)); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace gcmcrypt::test
