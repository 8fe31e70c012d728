// The steps around a kernel's GCM call, which Gcm and RecordCipher share.
#pragma once

#include <endian.h>

#include <bit>
#include <cstring>

#include "base/secret.h"
#include "cipher/checks.h"
#include "cipher/gcm.h"

namespace gcmcrypt::cipher {

inline void expand_gcm_key(const kernels::Kernel& kernel, kernels::GcmKey& expanded, ByteView key) {
  kernel.expand_encryption_key(expanded.aes, key);
  Secret<kernels::kBlockSize> h;
  kernel.ecb_encrypt(expanded.aes, h.data(), h.data(), 1);
  kernel.expand_hash_key(expanded.hash, h);
}

// Blocks are stored in one piece, since the kernel's load of one that was stored in several would wait until
// the previous record is done.
using Words = uint32_t __attribute__((vector_size(16)));

inline Words words_of(uint64_t first, uint64_t second) {
  using Halves = uint64_t __attribute__((vector_size(16)));
  return std::bit_cast<Words>(Halves{first, second});
}

inline void store_words(kernels::Block& block, Words words) {
  std::memcpy(block.data(), &words, sizeof words);
}

inline Words j0_of(std::span<const uint8_t, 12> iv) {
  uint64_t first;
  uint32_t last;
  std::memcpy(&first, iv.data(), 8);
  std::memcpy(&last, iv.data() + 8, 4);
  return __builtin_shufflevector(words_of(first, 0), Words{last} | Words{0, htobe32(1)}, 0, 1, 4, 5);
}

inline void check_gcm_buffers(ByteView plaintext, ByteView sealed) {
  // Beyond this the counter would come round to a value that was used.
  constexpr uint64_t kMaxTextSize = ((uint64_t{1} << 32) - 2) * kernels::kBlockSize;
  if (plaintext.size() > kMaxTextSize) reject_call("the text is too long for GCM");
  if (sealed.size() < kTagSize) reject_call("there is no room for the tag");
  check_buffers(plaintext, sealed.first(sealed.size() - kTagSize));
}

// Two words at a time: a loop over bytes would be a large part of a short record's time.
inline bool tags_match(const uint8_t* a, const uint8_t* b) {
  uint64_t x[2], y[2];
  std::memcpy(x, a, kTagSize);
  std::memcpy(y, b, kTagSize);
  uint64_t difference = (x[0] ^ y[0]) | (x[1] ^ y[1]);
  // Hides the value, so that the compiler cannot test the halves one after the other.
  asm volatile("" : "+r"(difference));
  return difference == 0;
}

// `run(in, out)` calls the kernel and returns its tag.
void seal_with(ByteView plaintext, MutableBytes sealed, auto run) {
  check_gcm_buffers(plaintext, sealed);
  const kernels::Block tag = run(plaintext, sealed.data());
  std::memcpy(sealed.data() + plaintext.size(), tag.data(), kTagSize);
}

bool open_with(ByteView sealed, MutableBytes plaintext, auto run) {
  if (sealed.size() >= kTagSize) {
    check_gcm_buffers(plaintext, sealed);
    kernels::Block tag = run(sealed.first(plaintext.size()), plaintext.data());
    if (tags_match(tag.data(), sealed.data() + plaintext.size())) return true;
    wipe(tag);  // it would make the forgery valid
  }
  wipe(plaintext);
  return false;
}

}  // namespace gcmcrypt::cipher
