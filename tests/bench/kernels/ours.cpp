#include <cstring>
#include <memory>

#include "cipher/cbc.h"
#include "cipher/record_cipher.h"
#include "contenders.h"

namespace gcmcrypt::bench {
namespace {

using namespace cipher;
using kernels::Kernel;
using Run = decltype(Contender::run);

Run records(const Work& work, const Kernel& kernel) {
  RecordCipher cipher(work.key().first<32>(), std::array<uint8_t, 12>{}, kernel);
  if (work.mode == Mode::kSeal) {
    return [&work, cipher](uint64_t number) mutable {
      cipher.seal(number, {work.in(), work.size}, {work.out(), work.size + kTagSize});
    };
  }
  return [&work, cipher](uint64_t number) mutable {
    std::memcpy(work.in() + work.size, work.tag(number).data(), kTagSize);
    require(cipher.open(number, {work.in(), work.size + kTagSize}, {work.out(), work.size}), "opening");
  };
}

// Any IV and AAD, and so no counter table.
Run messages(const Work& work, const Kernel& kernel) {
  return [&work, gcm = Gcm(work.key(), kernel)](uint64_t number) {
    gcm.seal({work.gcm_iv(number), 12}, work.aad(), {work.in(), work.size},
             {work.out(), work.size + kTagSize});
  };
}

Run ctr(const Work& work, const Kernel& kernel) {
  kernels::AesKey key;
  kernel.expand_encryption_key(key, work.key());
  return [&work, &kernel, key](uint64_t) { kernel.ctr(key, Work::kIv, work.in(), work.out(), work.size); };
}

Run cbc_decrypt(const Work& work, const Kernel& kernel) {
  return [&work, key = CbcDecryptionKey(work.key(), kernel)](uint64_t) {
    Block chain = Work::kIv;
    key.decrypt(chain, {work.in(), work.size}, {work.out(), work.size});
  };
}

std::vector<CbcEncryptionKey> cbc_keys(const Work& work, const Kernel& kernel) {
  std::vector<CbcEncryptionKey> keys;
  keys.reserve(work.streams);
  for (size_t i = 0; i < work.streams; ++i) keys.emplace_back(work.key(i), kernel);
  return keys;
}

Run cbc_together(const Work& work, const Kernel& kernel) {
  return [&work, keys = cbc_keys(work, kernel),
          streams = std::vector<CbcStream>(work.streams)](uint64_t) mutable {
    for (size_t i = 0; i < keys.size(); ++i)
      streams[i] = {&keys[i], Work::kIv, {work.in(i), work.size}, {work.out(i), work.size}};
    cbc_encrypt_streams(streams);
  };
}

}  // namespace

Contender ours_in_turn(const Work& work, const Kernel& kernel) {
  return {"one stream at a time", [&work, keys = cbc_keys(work, kernel)](uint64_t) {
            for (size_t i = 0; i < keys.size(); ++i) {
              Block chain = Work::kIv;
              keys[i].encrypt(chain, {work.in(i), work.size}, {work.out(i), work.size});
            }
          }};
}

Contender ours(const Work& work, const Kernel& kernel) {
  const std::string name(kernel.name);
  switch (work.mode) {
    case Mode::kCtr:
      return {name, ctr(work, kernel)};
    case Mode::kCbcDecrypt:
      return {name, cbc_decrypt(work, kernel)};
    case Mode::kCbcEncrypt:
      return {name, work.streams == 1 ? ours_in_turn(work, kernel).run : cbc_together(work, kernel)};
    default:
      return {name,
              work.key_size == 32 && work.aad_size == 0 ? records(work, kernel) : messages(work, kernel)};
  }
}

}  // namespace gcmcrypt::bench
