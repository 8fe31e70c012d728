#include "cipher_calls.h"

#include <cstring>

#include "cipher/cbc.h"
#include "cipher/record_cipher.h"

namespace gcmcrypt::bench {
namespace {

using namespace cipher;
using namespace workload;

// The rounds use copies of a key at different addresses, for the reason that Work::start_round gives.
constexpr size_t kCopies = 16;

ByteView plaintext_in(const Work& work) { return {work.in(), work.size}; }
MutableBytes sealed_out(const Work& work) { return {work.out(), work.size + kTagSize}; }
MutableBytes plaintext_out(const Work& work) { return {work.out(), work.size}; }

ByteView sealed_in(const Work& work, uint64_t number) {
  std::memcpy(work.in() + work.size, work.tag(number).data(), kTagSize);
  return {work.in(), work.size + kTagSize};
}

Run records(const Work& work, const kernels::Kernel& kernel) {
  std::vector ciphers(kCopies, RecordCipher(work.key().first<32>(), std::array<uint8_t, 12>{}, kernel));
  if (work.mode == Mode::kSeal) {
    return [&work, ciphers](uint64_t number) mutable {
      ciphers[work.round() % kCopies].seal(number, plaintext_in(work), sealed_out(work));
    };
  }
  return [&work, ciphers](uint64_t number) mutable {
    require(ciphers[work.round() % kCopies].open(number, sealed_in(work, number), plaintext_out(work)),
            "opening");
  };
}

// Any IV and AAD.
Run messages(const Work& work, const kernels::Kernel& kernel) {
  const std::vector ciphers(kCopies, Gcm(work.key(), kernel));
  if (work.mode == Mode::kSeal) {
    return [&work, ciphers](uint64_t number) {
      ciphers[work.round() % kCopies].seal({work.gcm_iv(number), work.iv_size}, work.aad(),
                                           plaintext_in(work), sealed_out(work));
    };
  }
  return [&work, ciphers](uint64_t number) {
    require(ciphers[work.round() % kCopies].open({work.gcm_iv(number), work.iv_size}, work.aad(),
                                                 sealed_in(work, number), plaintext_out(work)),
            "opening");
  };
}

Run cbc_streams(const Work& work, const kernels::Kernel& kernel) {
  std::vector<CbcEncryptionKey> keys;
  keys.reserve(work.streams);
  for (size_t i = 0; i < work.streams; ++i) keys.emplace_back(work.key(i), kernel);
  return [&work, keys, streams = std::vector<CbcStream>(work.streams)](uint64_t) mutable {
    for (size_t i = 0; i < keys.size(); ++i)
      streams[i] = {&keys[i], Work::kIv, {work.in(i), work.size}, {work.out(i), work.size}};
    cbc_encrypt_streams(streams);
  };
}

}  // namespace

Run cipher_calls(const Work& work, std::string_view kernel) {
  if (work.mode == Mode::kCbcEncrypt) return cbc_streams(work, choose_kernel(kernel));
  const bool fits_records = !work.any_iv && work.key_size == 32 && work.aad_size == 0;
  return (fits_records ? records : messages)(work, choose_kernel(kernel));
}

}  // namespace gcmcrypt::bench
