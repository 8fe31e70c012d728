#include <algorithm>
#include <numeric>

#include "kernels/dispatch.h"

namespace gcmcrypt::kernels {
namespace {

// The AES-256 key, the text and GCM's IV are each the bytes 0, 1, 2 and so on; CBC's IV is zero. The
// answers are OpenSSL's. GCM's text passes a step of the counter's second byte, and ends in part of a block.
using Text = std::array<uint8_t, 5195>;
constexpr Block kGcmTag = {0x78, 0x21, 0x89, 0xcb, 0x18, 0x38, 0x81, 0xef,
                           0x22, 0x17, 0x93, 0xef, 0x20, 0xe5, 0x02, 0x5e};
constexpr size_t kCbcBlocks = 37;  // the widest batch, and a tail
constexpr Block kLastCbcBlock = {0x8c, 0xa3, 0x5b, 0x87, 0x79, 0x62, 0x74, 0x64,
                                 0x4e, 0x2f, 0x56, 0xcf, 0xda, 0x4b, 0x02, 0xe5};

bool gcm_is_right(const Kernel& kernel, ByteView key_bytes, const Text& plaintext) {
  GcmKey key;
  kernel.expand_encryption_key(key.aes, key_bytes);
  Block h{};
  kernel.ecb_encrypt(key.aes, h.data(), h.data(), 1);
  kernel.expand_hash_key(key.hash, h);

  const PreCounter j0 = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 0, 0, 1}, true};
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

  std::array<Text, 2> texts = {plaintext, plaintext};
  const auto stream_of = [&](Text& own) { return CbcStream{&key, {}, own.data(), own.data(), kCbcBlocks}; };
  std::array streams = {stream_of(texts[0]), stream_of(texts[1])};
  kernel.cbc_encrypt_streams(streams);
  if (texts[0] != text || texts[1] != text) return false;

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
