// The kernel for x86 CPUs with SSSE3 but no AES instructions: eight blocks bitsliced in XMM registers.
#include <emmintrin.h>

#include "kernels/implementations.h"
#include "kernels/software/modes_sliced.h"

namespace gcmcrypt::kernels {
namespace {

// A plane has the byte of `row` and `column` in byte 4 * row + column, one bit for each lane.
struct EightLanes {
  using Plane [[gnu::vector_size(16)]] = uint64_t;
  static constexpr size_t kLanes = 8;

  static void load(Plane (&words)[8], const uint8_t* batch) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      std::memcpy(&words[i], batch + i * kBlockSize, kBlockSize);
      words[i] = swap_rows_and_columns(words[i]);
    }
  }

  static void store(const Plane (&words)[8], uint8_t* batch) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const Plane block = swap_rows_and_columns(words[i]);
      std::memcpy(batch + i * kBlockSize, &block, kBlockSize);
    }
  }

  static Plane lane_mask(size_t lane) { return Plane{0x0101010101010101, 0x0101010101010101} << lane; }

  template <int kRows>
  static Plane rows_up(Plane x) {
    constexpr int kOrder = _MM_SHUFFLE((kRows + 3) % 4, (kRows + 2) % 4, (kRows + 1) % 4, kRows);
    return reinterpret_cast<Plane>(_mm_shuffle_epi32(reinterpret_cast<__m128i>(x), kOrder));
  }

  static Plane shift_rows(Plane x) {
    return shuffle(x, _mm_setr_epi8(0, 1, 2, 3, 5, 6, 7, 4, 10, 11, 8, 9, 15, 12, 13, 14));
  }

  static Plane unshift_rows(Plane x) {
    return shuffle(x, _mm_setr_epi8(0, 1, 2, 3, 7, 4, 5, 6, 10, 11, 8, 9, 13, 14, 15, 12));
  }

  static void add_product(Plane& sum, Plane a, Plane b) {
    sum ^= reinterpret_cast<Plane>(_mm_mul_epu32(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b)));
    asm("" : "+x"(sum));  // or GCC does all the multiplications first, and spills their results
  }

 private:
  static Plane swap_rows_and_columns(Plane x) {
    return shuffle(x, _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  }

  // The only instruction beyond SSE2. Its intrinsic would need a target attribute on every template that
  // this kernel shares with the portable one.
  static Plane shuffle(Plane x, __m128i order) {
    asm("pshufb %1, %0" : "+x"(x) : "x"(order));
    return x;
  }
};

}  // namespace

constexpr Kernel kBitsliced = software::SlicedModes<EightLanes>::kernel("bitsliced");

}  // namespace gcmcrypt::kernels
