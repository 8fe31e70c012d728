#include <algorithm>
#include <numeric>

#include "kernels/dispatch.h"

namespace gcmcrypt::kernels {
namespace {

// The AES-256 key, the text and GCM's IV are each the bytes 0, 1, 2 and so on; CBC's IV is zero. The
// answers are OpenSSL's. GCM's text is long enough for the widest main loop, and ends in part of a block.
using Text = std::array<uint8_t, 1611>;
constexpr Block kGcmTag = {0xe5, 0xaf, 0x14, 0x6a, 0x14, 0x87, 0x64, 0x61,
                           0xb1, 0xb2, 0xa8, 0x7e, 0x6b, 0x9c, 0x4c, 0x33};
constexpr size_t kCbcBlocks = 4;
constexpr Block kLastCbcBlock = {0x7c, 0x8a, 0xb8, 0xef, 0x66, 0xc2, 0x93, 0xca,
                                 0x63, 0xff, 0x37, 0xa3, 0x5e, 0xc1, 0xc2, 0xba};

bool gcm_is_right(const Kernel& kernel, ByteView key_bytes, const Text& plaintext) {
  GcmKey key;
  kernel.expand_encryption_key(key.aes, key_bytes);
  Block h{};
  kernel.ecb_encrypt(key.aes, h.data(), h.data(), 1);
  kernel.expand_hash_key(key.hash, h);

  const Block j0 = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 0, 0, 1};
  Text text = plaintext;
  if (kernel.gcm_seal(key, j0, {}, text, text.data()) != kGcmTag) return false;
  if (kernel.gcm_open(key, j0, {}, text, text.data()) != kGcmTag || text != plaintext) return false;
  if (kernel.fill_counter_cache == nullptr) return true;

  CounterCache cache;
  kernel.fill_counter_cache(cache, key.aes, j0);
  return kernel.gcm_seal_cached(key, cache, j0, text, text.data()) == kGcmTag &&
         kernel.gcm_open_cached(key, cache, j0, text, text.data()) == kGcmTag && text == plaintext;
}

bool cbc_is_right(const Kernel& kernel, ByteView key_bytes, const Text& plaintext) {
  AesKey key;
  Text text = plaintext;
  Block chain{};
  kernel.expand_encryption_key(key, key_bytes);
  kernel.cbc_encrypt(key, chain, text.data(), text.data(), kCbcBlocks);
  if (chain != kLastCbcBlock) return false;

  chain = {};
  kernel.expand_decryption_key(key, key_bytes);
  kernel.cbc_decrypt(key, chain, text.data(), text.data(), kCbcBlocks);
  return text == plaintext;
}

}  // namespace

bool passes_known_answers(const Kernel& kernel) {
  Text plaintext;
  std::iota(plaintext.begin(), plaintext.end(), uint8_t{0});
  const ByteView key = ByteView(plaintext).first(32);
  return gcm_is_right(kernel, key, plaintext) && cbc_is_right(kernel, key, plaintext);
}

}  // namespace gcmcrypt::kernels
