// SHA-3 and SHAKE (FIPS 202), which ML-KEM and X-Wing are defined on and libsodium 1.0.18 lacks.
#pragma once

#include "keys/derive.h"

namespace gcmcrypt::keys {

// Keccak's sponge, with a whole message absorbed. It wipes its state.
class Sponge {
 public:
  static constexpr size_t kShake128Rate = 168;

  static Sponge shake128(Parts message) { return {kShake128Rate, 0x1f, message}; }
  static Sponge shake256(Parts message) { return {136, 0x1f, message}; }
  static Sponge sha3_256(Parts message) { return {136, 0x06, message}; }
  static Sponge sha3_512(Parts message) { return {72, 0x06, message}; }

  Sponge(const Sponge&) = delete;
  ~Sponge() { wipe(lanes_.data(), sizeof lanes_); }

  // The next bytes of output.
  void squeeze(MutableBytes out);
  template <size_t N>
  Secret<N> squeeze() {
    Secret<N> out;
    squeeze(out);
    return out;
  }

 private:
  // `suffix` is the bits that tell the functions apart, and then the padding's first bit.
  Sponge(size_t rate, uint8_t suffix, Parts message);

  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(lanes_.data()); }

  std::array<uint64_t, 25> lanes_{};
  size_t rate_;
  size_t position_ = 0;
};

}  // namespace gcmcrypt::keys
