// The kernel for any CPU: four blocks bitsliced in 64-bit integers.
#include <bit>

#include "kernels/implementations.h"
#include "kernels/software/modes_sliced.h"

namespace gcmcrypt::kernels {
namespace {

// A plane has the byte of `row` and `column` at bit 16 * (3 - row) + 4 * column + lane.
struct FourLanes {
  using Plane = uint64_t;
  static constexpr size_t kLanes = 4;

  // Word 4 * c + lane interleaves the bytes of that block's columns c and c + 2.
  static void load(Plane (&words)[8], const uint8_t* batch) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const uint8_t* column = batch + i % 4 * kBlockSize + i / 4 * 4;
      const Plane both =
          Plane{load_big_endian<uint32_t>(column + 8)} << 32 | load_big_endian<uint32_t>(column);
      words[i] = swap_bits(swap_bits(both, kSecondQuarter, 16), kSecondBytes, 8);
    }
  }

  static void store(const Plane (&words)[8], uint8_t* batch) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      uint8_t* column = batch + i % 4 * kBlockSize + i / 4 * 4;
      const Plane both = swap_bits(swap_bits(words[i], kSecondBytes, 8), kSecondQuarter, 16);
      std::memcpy(column, big_endian(static_cast<uint32_t>(both)).data(), 4);
      std::memcpy(column + 8, big_endian(static_cast<uint32_t>(both >> 32)).data(), 4);
    }
  }

  static Plane lane_mask(size_t lane) { return Plane{0x1111111111111111} << lane; }

  template <int kRows>
  static Plane rows_up(Plane x) {
    return std::rotl(x, 16 * kRows);
  }

  // Rows 2 and 3 move by two columns, and rows 1 and 3 by one.
  static Plane shift_rows(Plane x) {
    x = swap_bits(x, 0x00ff00ff, 8);
    return (x & 0xffff0000ffff0000) | (x >> 4 & 0x00000fff00000fff) | (x & 0x0000000f0000000f) << 12;
  }

  static Plane unshift_rows(Plane x) {
    x = swap_bits(x, 0x00ff00ff, 8);
    return (x & 0xffff0000ffff0000) | (x & 0x00000fff00000fff) << 4 | (x >> 12 & 0x0000000f0000000f);
  }

  static void add_product(Plane& sum, Plane a, Plane b) {
    sum ^= a * b;
    asm("" : "+r"(sum));  // or GCC does all the multiplications first, and spills their results
  }

 private:
  static constexpr Plane kSecondQuarter = 0x00000000ffff0000;
  static constexpr Plane kSecondBytes = 0x0000ff000000ff00;

  // Swaps the bits of `mask` with those `distance` above them.
  static Plane swap_bits(Plane x, Plane mask, int distance) {
    const Plane difference = (x ^ x >> distance) & mask;
    return x ^ difference ^ difference << distance;
  }
};

}  // namespace

constexpr Kernel kPortable = software::SlicedModes<FourLanes>::kernel("portable");

}  // namespace gcmcrypt::kernels
