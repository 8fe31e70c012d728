// Runs each call of the x86 kernels under two keys. Whatever then differs on the stack came from the key.
#include <functional>

#include "each_kernel.h"
#include "support/stack.h"

namespace gcmcrypt::test {
namespace {

using namespace kernels;

class Residue : public EachKernel {
 protected:
  void SetUp() override {
#if defined(GCMCRYPT_SANITIZED)
    GTEST_SKIP() << "a sanitizer changes what is on the stack";
#endif
    if (kernel.fill_counter_cache == nullptr)
      GTEST_SKIP() << "only the x86 hardware kernels wipe their stack";
  }

  // Words that follow the key, other than the tag, which is public. The first run only binds symbols.
  size_t secret_words(const std::function<void()>& call) {
    for (run_ = 0; run_ < 3; ++run_) observe(call);
    size_t count = 0;
    for (size_t i = 0; i < kStackWords; ++i) {
      const uint64_t word = stacks_[2][i];
      count +=
          word != stacks_[1][i] && std::memcmp(&word, &tag[0], 8) != 0 && std::memcmp(&word, &tag[8], 8) != 0;
    }
    return count;
  }

  Bytes key_bytes = Bytes(32), in = samples.bytes(13999), out = in;
  Block h{}, chain{}, tag{};
  PreCounter j0{samples.block(), true};
  GcmKey key{};
  CounterCache cache{};

 private:
  // In a frame of its own, so that no key is left in a register that the call would save.
  [[gnu::noinline]] void change_key() {
    std::ranges::copy(samples.bytes(32), key_bytes.begin());
    h = samples.block();
    kernel.expand_encryption_key(key.aes, key_bytes);
    kernel.expand_hash_key(key.hash, h);
    kernel.fill_counter_cache(cache, key.aes, j0);
  }

  [[gnu::noinline]] void observe(const std::function<void()>& call) {
    change_key();
    take_stack(latest_.data());
    call();
    take_stack(latest_.data());
    stacks_[run_] = latest_;
  }

  size_t run_ = 0;
  std::vector<uint64_t> latest_ = std::vector<uint64_t>(kStackWords), stacks_[3];
};
FOR_EACH_KERNEL(Residue);

TEST_P(Residue, OfACarelessFunctionIsFound) {
  EXPECT_GT(secret_words([&] {
              AesKey copy;
              kernel.expand_encryption_key(copy, key_bytes);
            }),
            0);
}

TEST_P(Residue, OfKeysIsNil) {
  EXPECT_EQ(secret_words([&] { kernel.expand_encryption_key(key.aes, key_bytes); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.expand_decryption_key(key.aes, key_bytes); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.expand_hash_key(key.hash, h); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.fill_counter_cache(cache, key.aes, j0); }), 0);
}

TEST_P(Residue, OfGcmIsNil) {
  EXPECT_EQ(secret_words([&] { kernel.ghash(key.hash, chain, in); }), 0);
  EXPECT_EQ(secret_words([&] { tag = kernel.gcm_seal(key, j0, in, in, out.data()); }), 0);
  EXPECT_EQ(secret_words([&] { tag = kernel.gcm_open(key, j0, in, in, out.data()); }), 0);
  EXPECT_EQ(secret_words([&] { tag = kernel.gcm_seal_cached(key, cache, j0, in, out.data()); }), 0);
  EXPECT_EQ(secret_words([&] { tag = kernel.gcm_open_cached(key, cache, j0, in, out.data()); }), 0);
}

// Each count of vectors has code of its own, alone and after batches, and so has each kind of AAD and IV.
TEST_P(Residue, OfGcmIsNilAtEverySize) {
  for (size_t size = 0; size <= 1100; size += 15) {
    SCOPED_TRACE(size);
    const ByteView text = ByteView(in).first(size);
    for (const size_t aad_size : {0U, 13U, 40U}) {
      const ByteView aad = ByteView(in).first(aad_size);
      for (const bool from_96_bits : {false, true}) {
        j0.from_96_bits = from_96_bits;
        ASSERT_EQ(secret_words([&] { tag = kernel.gcm_seal(key, j0, aad, text, out.data()); }), 0);
        ASSERT_EQ(secret_words([&] { tag = kernel.gcm_open(key, j0, aad, text, out.data()); }), 0);
      }
    }
    ASSERT_EQ(secret_words([&] { tag = kernel.gcm_seal_cached(key, cache, j0, text, out.data()); }), 0);
    ASSERT_EQ(secret_words([&] { tag = kernel.gcm_open_cached(key, cache, j0, text, out.data()); }), 0);
  }
}

TEST_P(Residue, OfOtherModesIsNil) {
  EXPECT_EQ(secret_words([&] { kernel.ecb_encrypt(key.aes, in.data(), out.data(), 99); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.ctr(key.aes, j0, in.data(), out.data(), in.size()); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.cbc_encrypt(key.aes, chain, in.data(), out.data(), 99); }), 0);
  EXPECT_EQ(secret_words([&] { kernel.cbc_decrypt(key.aes, chain, in.data(), out.data(), 99); }), 0);
  std::vector<kernels::CbcStream> streams;
  for (const size_t count : {kernel.cbc_lanes / 2, kernel.cbc_lanes}) {
    streams.resize(count);
    EXPECT_EQ(secret_words([&] {
                for (size_t i = 0; i < streams.size(); ++i)
                  streams[i] = {&key.aes, j0, in.data(), &out[400 * i], 9 + i / 2};
                kernel.cbc_encrypt_streams(streams);
              }),
              0);
  }
}

}  // namespace
}  // namespace gcmcrypt::test
