#include "cipher/cbc.h"
#include "cipher_calls.h"
#include "contenders.h"

namespace gcmcrypt::bench {
namespace {

using namespace cipher;
using kernels::Kernel;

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

}  // namespace

Contender ours_in_turn(const Work& work, const Kernel& kernel) {
  std::vector<CbcEncryptionKey> keys;
  keys.reserve(work.streams);
  for (size_t i = 0; i < work.streams; ++i) keys.emplace_back(work.key(i), kernel);
  return {"one stream at a time", [&work, keys](uint64_t) {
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
      return {name, work.streams == 1 ? ours_in_turn(work, kernel).run : cipher_calls(work, name)};
    default:
      return {name, cipher_calls(work, name)};
  }
}

Contender previous_release([[maybe_unused]] const Work& work, [[maybe_unused]] const Kernel& kernel) {
#if defined(GCMCRYPT_WITH_PREVIOUS)
  if (work.mode == Mode::kSeal || work.mode == Mode::kOpen || work.streams > 1) {
    return {"release 1.1.0", gcmcrypt_previous::bench::cipher_calls(work, kernel.name)};
  }
#endif
  return {};
}

}  // namespace gcmcrypt::bench
