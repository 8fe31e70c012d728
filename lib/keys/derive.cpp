#include "keys/derive.h"

#include <sodium.h>

#include <algorithm>
#include <stdexcept>

namespace gcmcrypt::keys {
namespace {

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
    for (const ByteView part : message) Update(&state_, part.data(), part.size());
    return *this;
  }

  Secret<N> finish() {
    Secret<N> mac;
    Final(&state_, mac.data());
    return mac;
  }

 private:
  State state_{};
};

using HmacSha256 = Hmac<crypto_auth_hmacsha256_state, 32, crypto_auth_hmacsha256_init,
                        crypto_auth_hmacsha256_update, crypto_auth_hmacsha256_final>;
using HmacSha512 = Hmac<crypto_auth_hmacsha512_state, 64, crypto_auth_hmacsha512_init,
                        crypto_auth_hmacsha512_update, crypto_auth_hmacsha512_final>;

template <class Mac>
void expand(ByteView prk, Parts info, MutableBytes out) {
  if (out.size() > 255 * Mac::kSize) throw std::length_error("HKDF cannot give that many bytes");
  const Mac keyed(prk);
  Secret<Mac::kSize> block;
  for (uint8_t counter = 1; !out.empty(); ++counter) {
    const ByteView previous = counter == 1 ? ByteView() : ByteView(block);
    block = Mac(keyed).absorb({previous}).absorb(info).absorb({ByteView(&counter, 1)}).finish();
    const size_t size = std::min(out.size(), block.size());
    std::copy_n(block.begin(), size, out.begin());
    out = out.subspan(size);
  }
}

// libsodium wipes the state in its final step.
template <class State, size_t N, auto Init, auto Update, auto Final>
Secret<N> hash(Parts message) {
  State state;
  Init(&state);
  for (const ByteView part : message) Update(&state, part.data(), part.size());
  Secret<N> digest;
  Final(&state, digest.data());
  return digest;
}

}  // namespace

Secret<32> sha256(Parts message) {
  return hash<crypto_hash_sha256_state, 32, crypto_hash_sha256_init, crypto_hash_sha256_update,
              crypto_hash_sha256_final>(message);
}

Secret<64> sha512(Parts message) {
  return hash<crypto_hash_sha512_state, 64, crypto_hash_sha512_init, crypto_hash_sha512_update,
              crypto_hash_sha512_final>(message);
}

Secret<32> hmac_sha256(ByteView key, Parts message) { return HmacSha256(key).absorb(message).finish(); }

void hkdf_sha256(ByteView ikm, ByteView salt, ByteView info, MutableBytes out) {
  expand<HmacSha256>(hmac_sha256(salt, {ikm}), {info}, out);
}

void hkdf_expand_sha512(ByteView prk, Parts info, MutableBytes out) { expand<HmacSha512>(prk, info, out); }

}  // namespace gcmcrypt::keys
