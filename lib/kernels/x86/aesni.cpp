// AES-NI and PCLMULQDQ, a block at a time.
#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include "kernels/kernels.h"

namespace gcmcrypt::kernels {
namespace {

__m128i load(const uint8_t* p) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(p)); }
void store(uint8_t* p, __m128i v) { _mm_storeu_si128(reinterpret_cast<__m128i*>(p), v); }
__m128i reverse(__m128i v) {
  return _mm_shuffle_epi8(v, _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}
__m128i round_key(const AesKey& key, size_t round) { return load(key.schedule + 16 * round); }

uint32_t sub_word(uint32_t word) {
  return static_cast<uint32_t>(
      _mm_cvtsi128_si32(_mm_aesenclast_si128(_mm_set1_epi32(static_cast<int>(word)), __m128i{})));
}

void expand_encryption_key(AesKey& expanded, ByteView key) {
  const size_t words = key.size() / 4;
  expanded.rounds = static_cast<unsigned>(words + 6);
  std::memcpy(expanded.schedule, key.data(), key.size());
  uint32_t word, constant = 1;
  std::memcpy(&word, &key[key.size() - 4], 4);
  for (size_t i = words, column = 0; i < 4 * (words + 7); ++i) {
    if (column == 0) {
      word = sub_word(word >> 8 | word << 24) ^ constant;
      constant = constant << 1 ^ (constant >> 7) * 0x11b;
    } else if (words == 8 && column == 4) {
      word = sub_word(word);
    }
    uint32_t earlier;
    std::memcpy(&earlier, expanded.schedule + 4 * (i - words), 4);
    word ^= earlier;
    std::memcpy(expanded.schedule + 4 * i, &word, 4);
    if (++column == words) column = 0;
  }
}

void expand_decryption_key(AesKey& expanded, ByteView key) {
  expand_encryption_key(expanded, key);
  for (size_t r = 1; r < expanded.rounds; ++r) {
    store(expanded.schedule + 16 * r, _mm_aesimc_si128(round_key(expanded, r)));
  }
}

__m128i encrypt(const AesKey& key, __m128i v) {
  v ^= round_key(key, 0);
  for (size_t r = 1; r < key.rounds; ++r) v = _mm_aesenc_si128(v, round_key(key, r));
  return _mm_aesenclast_si128(v, round_key(key, key.rounds));
}

__m128i decrypt(const AesKey& key, __m128i v) {
  v ^= round_key(key, key.rounds);
  for (size_t r = key.rounds - 1; r > 0; --r) v = _mm_aesdec_si128(v, round_key(key, r));
  return _mm_aesdeclast_si128(v, round_key(key, 0));
}

void ecb_encrypt(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks) {
  for (size_t i = 0; i < blocks; ++i) store(out + 16 * i, encrypt(key, load(in + 16 * i)));
}

void ecb_decrypt(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks) {
  for (size_t i = 0; i < blocks; ++i) store(out + 16 * i, decrypt(key, load(in + 16 * i)));
}

__m128i increment(__m128i counter) { return reverse(_mm_add_epi32(reverse(counter), _mm_cvtsi32_si128(1))); }

void ctr(const AesKey& key, const Block& first_counter, const uint8_t* in, uint8_t* out, size_t size) {
  __m128i counter = load(first_counter.data());
  for (; size >= 16; size -= 16, in += 16, out += 16, counter = increment(counter)) {
    store(out, load(in) ^ encrypt(key, counter));
  }
  Block last{};
  std::copy_n(in, size, last.data());
  store(last.data(), load(last.data()) ^ encrypt(key, counter));
  std::copy_n(last.data(), size, out);
}

void cbc_encrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  __m128i v = load(chain.data());
  for (size_t i = 0; i < blocks; ++i) store(out + 16 * i, v = encrypt(key, v ^ load(in + 16 * i)));
  store(chain.data(), v);
}

void cbc_decrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  for (size_t i = 0; i < blocks; ++i) {
    const __m128i v = load(in + 16 * i);
    store(out + 16 * i, decrypt(key, v) ^ load(chain.data()));
    store(chain.data(), v);
  }
}

void cbc_encrypt_streams(std::span<CbcStream> streams) {
  for (CbcStream& s : streams) {
    cbc_encrypt(*s.key, s.chain, s.in, s.out, s.blocks);
    s = {s.key, s.chain, s.in + 16 * s.blocks, s.out + 16 * s.blocks, 0};
  }
}

__m128i polynomial() { return _mm_set_epi32(static_cast<int>(0xc2000000), 0, 0, 1); }
__m128i fold(__m128i v) { return _mm_shuffle_epi32(v, 0x4e) ^ _mm_clmulepi64_si128(v, polynomial(), 0x10); }

void expand_hash_key(HashKey& expanded, const Block& h) {
  const __m128i v = reverse(load(h.data()));
  const __m128i top = _mm_srai_epi32(_mm_shuffle_epi32(v, 0xff), 31);
  store(expanded.powers,
        _mm_slli_epi64(v, 1) ^ _mm_slli_si128(_mm_srli_epi64(v, 63), 8) ^ (top & polynomial()));
}

void ghash(const HashKey& key, Block& state, ByteView data) {
  const __m128i h = load(key.powers);
  __m128i y = reverse(load(state.data()));
  for (size_t i = 0; i < data.size(); i += 16) {
    Block block{};
    std::copy_n(&data[i], std::min<size_t>(16, data.size() - i), block.data());
    y ^= reverse(load(block.data()));
    const __m128i middle = _mm_clmulepi64_si128(y, h, 0x01) ^ _mm_clmulepi64_si128(y, h, 0x10);
    y = _mm_clmulepi64_si128(y, h, 0x11) ^ fold(middle ^ fold(_mm_clmulepi64_si128(y, h, 0x00)));
  }
  store(state.data(), reverse(y));
}

Block tag_of(const GcmKey& key, const Block& j0, ByteView aad, ByteView ciphertext) {
  Block tag{}, lengths;
  store(lengths.data(), reverse(_mm_set_epi64x(8 * std::ssize(aad), 8 * std::ssize(ciphertext))));
  for (const ByteView part : {aad, ciphertext, ByteView(lengths)}) ghash(key.hash, tag, part);
  ctr(key.aes, j0, tag.data(), tag.data(), tag.size());
  return tag;
}

void apply_keystream(const GcmKey& key, Block counter, ByteView in, uint8_t* out) {
  store(counter.data(), increment(load(counter.data())));
  ctr(key.aes, counter, in.data(), out, in.size());
}

Block gcm_seal(const GcmKey& key, const Block& j0, ByteView aad, ByteView in, uint8_t* out) {
  apply_keystream(key, j0, in, out);
  return tag_of(key, j0, aad, {out, in.size()});
}

Block gcm_open(const GcmKey& key, const Block& j0, ByteView aad, ByteView in, uint8_t* out) {
  const Block tag = tag_of(key, j0, aad, in);
  apply_keystream(key, j0, in, out);
  return tag;
}

}  // namespace

const Kernel kAesni = {"aesni",
                       expand_encryption_key,
                       expand_decryption_key,
                       expand_hash_key,
                       ecb_encrypt,
                       ecb_decrypt,
                       ctr,
                       cbc_encrypt,
                       cbc_decrypt,
                       cbc_encrypt_streams,
                       1,
                       ghash,
                       gcm_seal,
                       gcm_open};

}  // namespace gcmcrypt::kernels
