// GHASH on a carry-less multiplier.
//
// The field. Reversing a block's bytes turns GCM's bit order into a polynomial modulo
// P = x^128 + x^127 + x^126 + x^121 + 1, where GCM's product of a and b is a * (b x) / x^128. So a power of
// H is stored times x, and each product is divided by x^64 twice. One division is a fold: one multiply.
//
// One fold (Ozturk, Kantecki and Yap). With a = a0 + a1 x^64 and a stored K = h / x^64,
//
//     a h / x^128 = (a0 K + a1 h) / x^64 = fold(low) + high,
//     low = a0 K0 + a1 h0,   high = a0 K1 + a1 h1.
//
// Sums of lows and highs share one fold (Gueron and Kounavis's aggregated reduction).
//
// Three multiplies. Both sums are inner products with a fixed vector, so Winograd's identity applies:
//
//     a0 K0 + a1 h0 = (a0 + h0)(a1 + K0) + a0 a1 + h0 K0.
//
// a0 a1 serves low and high alike, and the terms h0 K0 of a whole batch add up to a constant of the key, the
// bias. Karatsuba also takes three multiplies, but needs a shuffle for each vector and a second fold. Outside
// whole batches the bias would vary, so those use four.
//
// Lanes. All text so far is held as one pending vector that hashes to the same value. A batch multiplies
// every lane by the same powers, so lanes are summed only once, at the end.
#pragma once

#include "kernels/x86/aes.h"

namespace gcmcrypt::kernels {
namespace {

GCMCRYPT_INLINE Vec128 polynomial() { return Vec128::of(0xc200000000000000, 1); }

// Divides by x^64.
template <class V>
GCMCRYPT_INLINE V fold(V value) {
  return value.swap_halves() ^ value.low_times_high(V::broadcast(polynomial()));
}

// A power of H, ready to multiply by.
template <class V>
struct Factor {
  GCMCRYPT_INLINE static Factor of(V h) {
    const V k = fold(h);
    return {h.low_halves(k), h.high_halves(k)};
  }

  V low;   // h0 and K0
  V high;  // h1 and K1
};

// A sum of products that is not yet folded.
template <class V>
struct Products {
  GCMCRYPT_INLINE static Products none() { return {V::zero(), V::zero()}; }

  GCMCRYPT_INLINE void add(V a, const Factor<V>& factor) {
    low = low.xor3(a.low_times_high(factor.low), factor.low.low_times_high(a));
    high = high.xor3(a.low_times_high(factor.high), factor.high.low_times_high(a));
  }
  // For an `a` whose other half is zero.
  GCMCRYPT_INLINE void add_low_half(V a, const Factor<V>& factor) {
    low = low ^ a.low_times_high(factor.low);
    high = high ^ a.low_times_high(factor.high);
  }
  GCMCRYPT_INLINE void add_high_half(V a, const Factor<V>& factor) {
    low = low ^ factor.low.low_times_high(a);
    high = high ^ factor.high.low_times_high(a);
  }
  GCMCRYPT_INLINE V reduce() const { return fold(low) ^ high; }

  V low, high;
};

template <class V>
GCMCRYPT_INLINE V multiply(V a, const Factor<V>& factor) {
  Products<V> product = Products<V>::none();
  product.add(a, factor);
  return product.reduce();
}

// The layout of a HashKey.
template <class V>
struct Powers {
  // For tails, the low parts of the factors from the highest power down to H^0, then their high parts. The
  // longest tail is a pending vector, a batch and GCM's block of lengths.
  static constexpr size_t kHighParts = (kBatch + 1 + (V::kLanes == 1 ? 2 : 1)) * V::kSize;
  // For batches, a factor for each step with one power in all lanes, then the bias.
  static constexpr size_t kBatchFactors = 2 * kHighParts;
  static constexpr size_t kBias = kBatchFactors + 2 * kBatch * V::kSize;
  static_assert(kBias + V::kSize <= sizeof(HashKey));

  // H^power in the first lane, and one power less in each next. Lanes past H^0 must meet zeros.
  template <class Lanes = V>
  GCMCRYPT_INLINE static Factor<Lanes> descending(const HashKey& key, size_t power) {
    return at<Lanes>(address(key, power));
  }
  // The same in two steps, for a caller that walks down the powers.
  GCMCRYPT_INLINE static const uint8_t* address(const HashKey& key, size_t power) {
    return key.powers + kHighParts - (power + 1) * kBlockSize;
  }
  template <class Lanes = V>
  GCMCRYPT_INLINE static Factor<Lanes> at(const uint8_t* low) {
    return {Lanes::load(low), Lanes::load(low + kHighParts)};
  }

  GCMCRYPT_INLINE static Factor<V> of_step(const HashKey& key, size_t step) {
    const uint8_t* low = key.powers + kBatchFactors + 2 * step * V::kSize;
    return {V::load(low), V::load(low + V::kSize)};
  }
};

GCMCRYPT_INLINE Vec128 times_x(Vec128 value) {
  const __m128i overflow = _mm_srai_epi32(_mm_shuffle_epi32(value.raw, 0xff), 31);
  const __m128i carry = _mm_slli_si128(_mm_srli_epi64(value.raw, 63), 8);
  return {_mm_slli_epi64(value.raw, 1) ^ carry ^ (overflow & polynomial().raw)};
}

template <class V>
void expand_hash_key(HashKey& expanded, const Block& h) {
  const auto by_h = Factor<Vec128>::of(times_x(Vec128::load(h.data()).reverse_bytes()));
  Vec128 lowest[V::kLanes];
  Vec128 power = polynomial();  // H^0: GCM's one is x^127
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < V::kLanes; ++i) {
    lowest[V::kLanes - 1 - i] = power;
    power = multiply(power, by_h);
  }

  const auto step = Factor<V>::of(V::broadcast(power));
  V powers = V::from_lanes(lowest);
  for (size_t at = Powers<V>::kHighParts; at != 0; powers = multiply(powers, step)) {
    at -= V::kSize;
    const auto factor = Factor<V>::of(powers);
    factor.low.store(expanded.powers + at);
    factor.high.store(expanded.powers + Powers<V>::kHighParts + at);
  }

  auto bias = Products<Vec128>::none();
  for (size_t i = 0; i < kBatch; ++i) {
    const auto factor = Powers<V>::template descending<Vec128>(expanded, (kBatch - i) * V::kLanes);
    V::broadcast(factor.low).store(expanded.powers + Powers<V>::kBatchFactors + 2 * i * V::kSize);
    V::broadcast(factor.high).store(expanded.powers + Powers<V>::kBatchFactors + (2 * i + 1) * V::kSize);
    bias = {bias.low ^ factor.low.low_times_high(factor.low),
            bias.high ^ factor.high.low_times_high(factor.high)};
  }
  V::broadcast(bias.reduce()).store(expanded.powers + Powers<V>::kBias);
}

// The XOR of one term for each vector of a batch, two at a time where an instruction can.
template <class V>
class BatchSum {
 public:
  GCMCRYPT_INLINE void add(size_t number, V term) {
    if (V::kHasXor3 && number % 2 == 1) {
      waiting_ = term;
      waiting_.pin();
    } else {
      sum_ = number == 0 ? term : V::kHasXor3 ? sum_.xor3(waiting_, term) : sum_ ^ term;
      sum_.pin();
    }
  }
  GCMCRYPT_INLINE V total() const { return V::kHasXor3 ? sum_ ^ waiting_ : sum_; }
  GCMCRYPT_INLINE V total_with(V other) const {
    return V::kHasXor3 ? sum_.xor3(waiting_, other) : sum_ ^ other;
  }

 private:
  static_assert(kBatch % 2 == 0, "the last term must be waiting");
  V sum_{}, waiting_{};
};

// Absorbs one batch of text into the pending vector, in steps that GCM spreads among its AES rounds.
template <class V>
class BatchHash {
 public:
  static constexpr size_t kSteps = kBatch + 1;

  GCMCRYPT_INLINE BatchHash(const HashKey& key, V& pending) : key_(key), pending_(pending) {}

  // The batch for the next steps. It stays in registers if there are enough: on Zen 4, wide loads slow the
  // loop.
  GCMCRYPT_INLINE void load(const uint8_t* text) {
    text_ = text;
    if constexpr (kHoldsText) {
      GCMCRYPT_UNROLL
      for (size_t i = 0; i < kBatch; ++i) {
        held_[i] = V::load(text + i * V::kSize);
        held_[i].pin();
      }
    }
  }
  GCMCRYPT_INLINE V text(size_t index) const {
    if constexpr (kHoldsText) return held_[index];
    return V::load(text_ + index * V::kSize);
  }

  GCMCRYPT_INLINE void step(size_t number) {
    if (number < kBatch) {
      const V a = number == 0 ? pending_ : text(number - 1).reverse_bytes();
      const Factor<V> factor = Powers<V>::of_step(key_, number);
      low_.add(number, product_of_halves(a ^ factor.low));
      high_.add(number, product_of_halves(a ^ factor.high));
      shared_.add(number, product_of_halves(a));
    } else {
      const V shared = shared_.total();
      const V sum = Products<V>{low_.total_with(shared), high_.total_with(shared)}.reduce();
      pending_ = sum.xor3(text(kBatch - 1).reverse_bytes(), V::load(key_.powers + Powers<V>::kBias));
      pending_.pin();
    }
  }

  GCMCRYPT_INLINE void absorb(const uint8_t* text) {
    load(text);
    GCMCRYPT_UNROLL
    for (size_t number = 0; number < kSteps; ++number) step(number);
  }

 private:
  static constexpr bool kHoldsText = V::kRegisters == 32;

  GCMCRYPT_INLINE static V product_of_halves(V value) { return value.low_times_high(value); }

  const HashKey& key_;
  V& pending_;
  const uint8_t* text_ = nullptr;
  V held_[kBatch];
  BatchSum<V> low_, high_, shared_;
};

constexpr size_t blocks_in(size_t size) { return (size + kBlockSize - 1) / kBlockSize; }

// Hashes the pending vector and the `size` bytes after it, at most a batch, with one fold. The last block is
// multiplied by H^last_power, which is at most H^2. `start` is added to the sum.
template <class V>
class TailHash {
 public:
  GCMCRYPT_INLINE TailHash(const HashKey& key, size_t size, size_t last_power, Products<Vec128> start)
      : first_(Powers<V>::address(key, V::kLanes - 1 + last_power) - blocks_in(size) * kBlockSize),
        latest_(first_),
        sum_{V::in_first_lane(start.low), V::in_first_lane(start.high)} {}

  // At any time.
  GCMCRYPT_INLINE void add_pending(V pending) { sum_.add(pending, Powers<V>::at(first_)); }

  // In order, and the last vector padded with zeros.
  GCMCRYPT_INLINE void add_text(V text) {
    latest_ += V::kSize;
    sum_.add(text.reverse_bytes(), Powers<V>::at(latest_));
    sum_.low.pin();
    sum_.high.pin();
  }

  // The hash is their sum.
  GCMCRYPT_INLINE V lanes() const { return sum_.reduce(); }

 private:
  const uint8_t* first_;   // the pending vector's factors
  const uint8_t* latest_;  // those of the latest text
  Products<V> sum_;
};

// The hash of the block `first`, whose bytes are already reversed, and then of the text.
template <class V>
[[gnu::noinline]] Vec128 hash_text(const HashKey& key, Vec128 first, const uint8_t* text, size_t size,
                                   size_t last_power) {
  V pending = V::in_last_lane(first);
  for (; size >= kBatch * V::kSize; size -= kBatch * V::kSize, text += kBatch * V::kSize) {
    // Keeps the compiler from loading all factors before the loop, and so from spilling them.
    asm volatile("" ::: "memory");
    BatchHash<V>(key, pending).absorb(text);
  }
  TailHash<V> tail(key, size, last_power, Products<Vec128>::none());
  tail.add_pending(pending);
  for (size_t done = 0; done < size; done += V::kSize) tail.add_text(V::load_first(text + done, size - done));
  return tail.lanes().sum_of_lanes(Vec128::zero());
}

template <class V>
void ghash(const HashKey& key, Block& state, ByteView data) {
  if (data.empty()) return;
  const size_t head = std::min(data.size(), kBlockSize);
  const Vec128 first = Vec128::load(state.data()) ^ Vec128::load_first(data.data(), head);
  hash_text<V>(key, first.reverse_bytes(), data.data() + head, data.size() - head, 1)
      .reverse_bytes()
      .store(state.data());
}

}  // namespace
}  // namespace gcmcrypt::kernels
