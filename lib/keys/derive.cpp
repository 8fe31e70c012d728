#include "keys/derive.h"

#include <algorithm>
#include <stdexcept>

#include "keys/hashes.h"
#include "keys/shani.h"

namespace gcmcrypt::keys {
namespace {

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

void sha256_update(crypto_hash_sha256_state* state, const uint8_t* bytes, size_t size) {
  size_t done = 0;
#if defined(__x86_64__)
  static const bool is_faster = has_shani();
  if (is_faster && state->count == 0) {
    done = size - size % sizeof state->buf;
    compress_on_shani(state->state, {bytes, done});
    state->count = 8 * done;
  }
#endif
  crypto_hash_sha256_update(state, bytes + done, size - done);
}

}  // namespace

Secret<32> sha256(Parts message) {
  return hash<crypto_hash_sha256_state, 32, crypto_hash_sha256_init, sha256_update, crypto_hash_sha256_final>(
      message);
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
