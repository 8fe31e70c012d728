#include "kernels/software/key_schedule.h"

#include <algorithm>
#include <bit>

#include "kernels/software/sbox.h"

namespace gcmcrypt::kernels::software {
namespace {

uint32_t substitute_word(uint32_t word) {
  constexpr uint32_t kEachByte = 0x01010101;
  uint32_t planes[8];
  for (int i = 0; i < 8; ++i) planes[i] = word >> i;
  substitute(planes);
  uint32_t result = kSboxConstant * kEachByte;
  for (int i = 0; i < 8; ++i) result ^= (planes[i] & kEachByte) << i;
  return result;
}

}  // namespace

RoundKeys::RoundKeys(ByteView key) : rounds(static_cast<unsigned>(key.size() / 4 + 6)) {
  std::copy(key.begin(), key.end(), bytes.begin());
  uint32_t round_constant = 1;
  for (size_t at = key.size(); at < (rounds + 1) * kBlockSize; at += 4) {
    auto word = load_big_endian<uint32_t>(&bytes[at - 4]);
    if (at % key.size() == 0) {
      word = substitute_word(std::rotl(word, 8)) ^ round_constant << 24;
      round_constant = round_constant << 1 ^ (round_constant >> 7) * 0x11b;
    } else if (key.size() == 32 && at % 32 == 16) {
      word = substitute_word(word);
    }
    word ^= load_big_endian<uint32_t>(&bytes[at - key.size()]);
    std::copy_n(big_endian(word).begin(), 4, &bytes[at]);
  }
}

}  // namespace gcmcrypt::kernels::software
