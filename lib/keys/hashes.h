// Hashes over a C library's three steps, and HMAC over any of them. Private to this folder.
#pragma once

#include <sodium.h>

#include <algorithm>

#include "base/registers.h"
#include "keys/derive.h"

namespace gcmcrypt::keys {

template <class State, size_t kDigestSize, size_t kInputBlockSize, auto Init, auto Update, auto Final>
class Hash {
 public:
  static constexpr size_t kSize = kDigestSize;
  static constexpr size_t kBlockSize = kInputBlockSize;

  static Secret<kSize> of(Parts message) { return Hash().absorb(message).finish(); }

  Hash() { Init(&state_); }
  Hash(const Hash&) = default;
  ~Hash() {
    wipe(&state_, sizeof state_);
    wipe_vector_registers();
  }

  Hash& absorb(Parts message) {
    for (const ByteView part : message) {
      if (!part.empty()) Update(&state_, part.data(), part.size());
    }
    return *this;
  }

  Secret<kSize> finish() {
    Secret<kSize> digest;
    Final(&state_, digest.data());
    return digest;
  }

 private:
  State state_{};
};

using Sha256 = Hash<crypto_hash_sha256_state, 32, 64, crypto_hash_sha256_init, crypto_hash_sha256_update,
                    crypto_hash_sha256_final>;
using Sha512 = Hash<crypto_hash_sha512_state, 64, 128, crypto_hash_sha512_init, crypto_hash_sha512_update,
                    crypto_hash_sha512_final>;

// RFC 2104. It absorbs the key once; a copy then costs no more than its message.
template <class H>
class Hmac {
 public:
  static constexpr size_t kSize = H::kSize;

  static constexpr uint8_t kInnerPad = 0x36;
  static constexpr uint8_t kOuterPad = 0x5c;

  static Secret<H::kBlockSize> padded(ByteView key, uint8_t pad) {
    Secret<H::kBlockSize> block;
    if (key.size() > block.size()) {
      std::ranges::copy(H::of({key}), block.begin());
    } else {
      std::ranges::copy(key, block.begin());
    }
    for (uint8_t& byte : block) byte ^= pad;
    return block;
  }

  explicit Hmac(ByteView key) {
    inner_.absorb({padded(key, kInnerPad)});
    outer_.absorb({padded(key, kOuterPad)});
  }

  Hmac& absorb(Parts message) {
    inner_.absorb(message);
    return *this;
  }

  Secret<kSize> finish() { return outer_.absorb({inner_.finish()}).finish(); }

 private:
  H inner_;
  H outer_;
};

}  // namespace gcmcrypt::keys
