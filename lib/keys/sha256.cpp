#include "keys/sha256.h"

#include <algorithm>

#include "keys/shani.h"

namespace gcmcrypt::keys {

#if defined(__x86_64__)
namespace {

constexpr size_t kBlockSize = 64;

// libsodium counts in bits.
size_t waiting_in(const crypto_hash_sha256_state& state) { return state.count / 8 % kBlockSize; }

void update_on_shani(crypto_hash_sha256_state& state, ByteView bytes) {
  while (!bytes.empty()) {
    const size_t waiting = waiting_in(state);
    size_t taken = bytes.size() - bytes.size() % kBlockSize;
    if (waiting == 0 && taken != 0) {
      compress_on_shani(state.state, bytes.first(taken));
    } else {
      taken = std::min(bytes.size(), kBlockSize - waiting);
      std::copy_n(bytes.begin(), taken, &state.buf[waiting]);
      if (waiting + taken == kBlockSize) compress_on_shani(state.state, state.buf);
    }
    state.count += 8 * taken;
    bytes = bytes.subspan(taken);
  }
}

// FIPS 180-4, 5.1.1: a one bit, zeros, and the message's size at the end of a block.
void final_on_shani(crypto_hash_sha256_state& state, uint8_t* digest) {
  static constexpr std::array<uint8_t, kBlockSize> kPadding = {0x80};
  const auto size = big_endian(state.count);
  update_on_shani(state,
                  ByteView(kPadding).first(kBlockSize - (waiting_in(state) + size.size()) % kBlockSize));
  update_on_shani(state, size);
  for (const uint32_t word : state.state) digest = std::ranges::copy(big_endian(word), digest).out;
}

}  // namespace
#endif

void sha256_update(crypto_hash_sha256_state* state, const uint8_t* bytes, size_t size) {
#if defined(__x86_64__)
  if (has_shani()) return update_on_shani(*state, {bytes, size});
#endif
  crypto_hash_sha256_update(state, bytes, size);
}

void sha256_final(crypto_hash_sha256_state* state, uint8_t* digest) {
#if defined(__x86_64__)
  if (has_shani()) return final_on_shani(*state, digest);
#endif
  crypto_hash_sha256_final(state, digest);
}

}  // namespace gcmcrypt::keys
