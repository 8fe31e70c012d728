#include "keys/shani.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <immintrin.h>
#include <sodium.h>

#define GCMCRYPT_SHANI gnu::target("sha,ssse3")

namespace gcmcrypt::keys {
namespace {

// FIPS 180-4, 4.2.2: the first 32 bits of the fractions of the cube roots of the first 64 primes.
alignas(16) constexpr auto kRoundConstants = [] {
  std::array<uint32_t, 64> constants{};
  for (unsigned number = 2, found = 0; found < constants.size(); ++number) {
    unsigned divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor != number) continue;
    __uint128_t root = 0;
    for (uint64_t bit = uint64_t{1} << 34; bit != 0; bit >>= 1) {
      const __uint128_t trial = root | bit;
      if (trial * trial * trial <= __uint128_t{number} << 96) root = trial;
    }
    constants[found++] = static_cast<uint32_t>(root);
  }
  return constants;
}();
static_assert(kRoundConstants.front() == 0x428a2f98 && kRoundConstants.back() == 0xc67178f2);

// One chain would leave the SHA unit waiting for its own results half of the time.
constexpr size_t kChains = 2;
constexpr int kReverseWords = 0x1b;
constexpr size_t kMostStack = 1024;

// Eight words in their natural order, first in the lowest lane.
struct Words {
  __m128i abcd;
  __m128i efgh;
};

// The same as the round instruction takes them, first in the highest lane.
struct State {
  __m128i abef;
  __m128i cdgh;
};

__m128i load(const void* memory) { return _mm_loadu_si128(static_cast<const __m128i*>(memory)); }
void store(void* memory, __m128i value) { _mm_storeu_si128(static_cast<__m128i*>(memory), value); }

[[GCMCRYPT_SHANI]] __m128i swap_bytes(__m128i words) {
  return _mm_shuffle_epi8(words, _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12));
}

Words words_of(__m128i abef, __m128i cdgh) {
  return {_mm_shuffle_epi32(_mm_unpackhi_epi64(cdgh, abef), kReverseWords),
          _mm_shuffle_epi32(_mm_unpacklo_epi64(cdgh, abef), kReverseWords)};
}

// The 64 rounds, on N independent blocks at once. It uses up the schedules.
template <size_t N>
[[GCMCRYPT_SHANI, gnu::always_inline]] inline void run_rounds(State (&states)[N],
                                                              __m128i (&schedules)[N][4]) {
#pragma GCC unroll 16
  for (size_t quad = 0; quad < 16; ++quad) {
#pragma GCC unroll 2
    for (size_t chain = 0; chain < N; ++chain) {
      State& state = states[chain];
      __m128i& oldest = schedules[chain][quad % 4];
      const __m128i addends = _mm_add_epi32(oldest, load(&kRoundConstants[4 * quad]));
      // After two rounds the old ABEF is the new CDGH, so the two trade roles and trade back.
      state.cdgh = _mm_sha256rnds2_epu32(state.cdgh, state.abef, addends);
      state.abef = _mm_sha256rnds2_epu32(state.abef, state.cdgh, _mm_unpackhi_epi64(addends, addends));
      if (quad >= 12) continue;
      const __m128i newest = schedules[chain][(quad + 3) % 4];
      const __m128i seven_back = _mm_alignr_epi8(newest, schedules[chain][(quad + 2) % 4], 4);
      const __m128i early_terms = _mm_sha256msg1_epu32(oldest, schedules[chain][(quad + 1) % 4]);
      oldest = _mm_sha256msg2_epu32(_mm_add_epi32(early_terms, seven_back), newest);
    }
  }
}

[[GCMCRYPT_SHANI, gnu::always_inline]] inline State state_after(PaddedKey key) {
  // FIPS 180-4, 5.3.3.
  alignas(16) static constexpr uint32_t kFeba[] = {0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667};
  alignas(16) static constexpr uint32_t kHgdc[] = {0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372};
  __m128i schedule[1][4];
  for (size_t quad = 0; quad < 4; ++quad) schedule[0][quad] = swap_bytes(load(&key[16 * quad]));
  State state[] = {{load(kFeba), load(kHgdc)}};
  run_rounds(state, schedule);
  return {_mm_add_epi32(state[0].abef, load(kFeba)), _mm_add_epi32(state[0].cdgh, load(kHgdc))};
}

// Replaces each digest with the hash of a padded key, already absorbed into `start`, and that digest.
[[GCMCRYPT_SHANI, gnu::always_inline]] inline void hash_after(const State& start, Words (&digests)[kChains]) {
  const __m128i end_mark = _mm_setr_epi32(INT32_MIN, 0, 0, 0);
  const __m128i size_in_bits = _mm_setr_epi32(0, 0, 0, 8 * (64 + 32));
  __m128i schedules[kChains][4] = {{digests[0].abcd, digests[0].efgh, end_mark, size_in_bits},
                                   {digests[1].abcd, digests[1].efgh, end_mark, size_in_bits}};
  State states[kChains] = {start, start};
  run_rounds(states, schedules);
  for (size_t chain = 0; chain < kChains; ++chain) {
    digests[chain] = words_of(_mm_add_epi32(states[chain].abef, start.abef),
                              _mm_add_epi32(states[chain].cdgh, start.cdgh));
  }
}

[[GCMCRYPT_SHANI, gnu::noinline]] void iterate(PaddedKey inner, PaddedKey outer, uint8_t* blocks,
                                               uint32_t iterations) {
  const State pads[] = {state_after(inner), state_after(outer)};
  Words links[kChains];
  Words sums[kChains];
  for (size_t chain = 0; chain < kChains; ++chain) {
    sums[chain] =
        links[chain] = {swap_bytes(load(blocks + 32 * chain)), swap_bytes(load(blocks + 32 * chain + 16))};
  }
  for (uint32_t done = 1; done < iterations; ++done) {
    for (const State& pad : pads) hash_after(pad, links);
    for (size_t chain = 0; chain < kChains; ++chain) {
      sums[chain] = {_mm_xor_si128(sums[chain].abcd, links[chain].abcd),
                     _mm_xor_si128(sums[chain].efgh, links[chain].efgh)};
    }
  }
  for (size_t chain = 0; chain < kChains; ++chain) {
    store(blocks + 32 * chain, swap_bytes(sums[chain].abcd));
    store(blocks + 32 * chain + 16, swap_bytes(sums[chain].efgh));
  }
}

}  // namespace

bool has_shani() {
  static const bool has = [] {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & bit_SHA) != 0 &&
           __builtin_cpu_supports("ssse3");
  }();
  return has;
}

void iterate_on_shani(PaddedKey inner, PaddedKey outer, std::span<uint8_t, 64> blocks, uint32_t iterations) {
  iterate(inner, outer, blocks.data(), iterations);
  sodium_stackzero(kMostStack);
}

}  // namespace gcmcrypt::keys

#endif
