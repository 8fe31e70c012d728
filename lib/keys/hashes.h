// Hashes and HMAC over a C library's three steps. Private to this folder.
#pragma once

#include <sodium.h>

#include "keys/derive.h"

namespace gcmcrypt::keys {

// The library wipes the state in its final step.
template <class State, size_t N, auto Init, auto Update, auto Final>
Secret<N> hash(Parts message) {
  State state;
  Init(&state);
  for (const ByteView part : message) {
    if (!part.empty()) Update(&state, part.data(), part.size());
  }
  Secret<N> digest;
  Final(&state, digest.data());
  return digest;
}

// Absorbs the key once; a copy then costs no more than its message.
template <class State, size_t N, auto Init, auto Update, auto Final>
class Hmac {
 public:
  static constexpr size_t kSize = N;

  explicit Hmac(ByteView key) {
    const uint8_t none = 0;  // libsodium takes no null pointer, even for no bytes
    Init(&state_, key.empty() ? &none : key.data(), key.size());
  }
  Hmac(const Hmac&) = default;
  ~Hmac() { wipe(&state_, sizeof state_); }

  Hmac& absorb(Parts message) {
    for (const ByteView part : message) {
      if (!part.empty()) Update(&state_, part.data(), part.size());
    }
    return *this;
  }

  Secret<N> finish() {
    Secret<N> mac;
    Final(&state_, mac.data());
    return mac;
  }

  const State& state() const { return state_; }

 private:
  State state_{};
};

using HmacSha256 = Hmac<crypto_auth_hmacsha256_state, 32, crypto_auth_hmacsha256_init,
                        crypto_auth_hmacsha256_update, crypto_auth_hmacsha256_final>;
using HmacSha512 = Hmac<crypto_auth_hmacsha512_state, 64, crypto_auth_hmacsha512_init,
                        crypto_auth_hmacsha512_update, crypto_auth_hmacsha512_final>;

}  // namespace gcmcrypt::keys
