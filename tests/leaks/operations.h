// The operations that the leak checks run, each from raw key to result.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::test {

inline constexpr size_t kLongestText = 16 * kKiB;

// Every byte that these point to is secret. Their sizes are not.
struct Secrets {
  ByteView key;  // 16, 24 or 32 bytes
  std::span<const uint8_t, 32> record_key;
  std::span<const uint8_t, 16> iv;
  ByteView text;
};

inline constexpr size_t kSecretsBeforeText = 48;

inline Secrets secrets_in(ByteView bytes, size_t key_size) {
  return {bytes.first(key_size), bytes.first<32>(), bytes.subspan<32, 16>(),
          bytes.subspan(kSecretsBeforeText)};
}

struct Operation {
  const char* name;
  // Whether a tag was right is public, and so is one branch on it for each message opened.
  unsigned verdicts;
  void (*run)(const kernels::Kernel& kernel, const Secrets& secrets);
};

std::span<const Operation> product_operations();

// Each adds one deliberate leak to a product operation. A check that passes them sees nothing.
std::span<const Operation> leaky_operations();

}  // namespace gcmcrypt::test
