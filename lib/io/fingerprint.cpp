// The sum, modulo 2^64, of each 32-bit word times a weight for its place in its page and one for the page.
#include "io/fingerprint.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace gcmcrypt::io {
namespace {

constexpr size_t kPageSize = 4 * kKiB;
constexpr size_t kPageWords = kPageSize / sizeof(uint32_t);
constexpr size_t kRereadSize = 256 * kKiB;

// Odd, so that no weight can cancel a difference. The mixing is SplitMix64's.
constexpr uint64_t weight_of(uint64_t number) {
  uint64_t x = (number + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return (x ^ x >> 31) | 1;
}

alignas(64) constexpr auto kWordWeights = [] {
  std::array<uint32_t, kPageWords> weights{};
  for (size_t i = 0; i < kPageWords; ++i) weights[i] = static_cast<uint32_t>(weight_of(~i));
  return weights;
}();

uint64_t sum_words(const uint8_t* page) {
  const uint32_t* weights = kWordWeights.data();
  uint64_t sum = 0;
  for (size_t i = 0; i < kPageWords; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, page + i * sizeof word, sizeof word);
    sum += uint64_t{word} * weights[i];
  }
  return sum;
}

#ifdef __x86_64__
// The compilers' own vector code for sum_words() spends most of its time on shuffles.
// NOLINTBEGIN(portability-simd-intrinsics)
[[gnu::target("avx2")]] uint64_t sum_words_avx2(const uint8_t* page) {
  const auto* all_words = reinterpret_cast<const __m256i_u*>(page);
  const auto* all_weights = reinterpret_cast<const __m256i*>(kWordWeights.data());
  __m256i even = _mm256_setzero_si256();
  __m256i odd = even;
#pragma GCC unroll 4
  for (size_t i = 0; i < kPageSize / sizeof(__m256i); ++i) {
    const __m256i words = _mm256_loadu_si256(all_words + i);
    const __m256i weights = all_weights[i];
    even = _mm256_add_epi64(even, _mm256_mul_epu32(words, weights));
    odd =
        _mm256_add_epi64(odd, _mm256_mul_epu32(_mm256_srli_epi64(words, 32), _mm256_srli_epi64(weights, 32)));
  }
  std::array<uint64_t, 4> lanes{};
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(lanes.data()), _mm256_add_epi64(even, odd));
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}
// NOLINTEND(portability-simd-intrinsics)
#endif

uint64_t sum_page(const uint8_t* page) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_words_avx2(page);
#endif
  return sum_words(page);
}

// Zeros stand in for the rest of the page, and add nothing.
uint64_t sum_part_of_page(size_t start, ByteView part) {
  Secret<kPageSize> page;
  std::ranges::copy(part, page.data() + start);
  return sum_page(page.data());
}

uint64_t sum_of(uint64_t offset, ByteView bytes) {
  uint64_t sum = 0;
  while (!bytes.empty()) {
    const size_t start = offset % kPageSize;
    const ByteView part = bytes.first(std::min(bytes.size(), kPageSize - start));
    sum += weight_of(offset / kPageSize) *
           (part.size() == kPageSize ? sum_page(part.data()) : sum_part_of_page(start, part));
    offset += part.size();
    bytes = bytes.subspan(part.size());
  }
  return sum;
}

}  // namespace

void Fingerprint::add(uint64_t offset, ByteView bytes) {
  if (bytes.empty()) return;
  const uint64_t end = offset + bytes.size();
  std::vector<std::pair<uint64_t, uint64_t>> unseen;
  {
    const std::lock_guard lock(mutex_);
    uint64_t first = offset;
    uint64_t reached = offset;
    for (auto extent = extents_.lower_bound(offset); extent != extents_.end() && extent->second <= end;
         extent = extents_.erase(extent)) {
      if (reached < extent->second) unseen.emplace_back(reached, extent->second);
      first = std::min(first, extent->second);
      reached = extent->first;
    }
    if (reached < end) unseen.emplace_back(reached, end);
    extents_[std::max(reached, end)] = first;
  }
  for (const auto& [from, to] : unseen) sum_ += sum_of(from, bytes.subspan(from - offset, to - from));
}

bool Fingerprint::matches(const File& file) const {
  SecretBytes buffer(std::min<uint64_t>(kRereadSize, end()));
  uint64_t sum = 0;
  for (const auto& [extent_end, extent_start] : extents_) {
    for (uint64_t offset = extent_start; offset < extent_end; offset += buffer.size()) {
      const auto part = MutableBytes(buffer).first(std::min<uint64_t>(buffer.size(), extent_end - offset));
      if (file.read_at(offset, part) != part.size()) return false;
      sum += sum_of(offset, part);
    }
  }
  return sum == sum_;
}

}  // namespace gcmcrypt::io
