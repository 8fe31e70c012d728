#include "base/error.h"
#include "cipher/cbc.h"
#include "cipher/gcm.h"
#include "cipher/speed.h"
#include "each_kernel.h"

namespace gcmcrypt::test {
namespace {

using namespace cipher;

std::optional<Failure> failure_of(auto call) {
  try {
    call();
  } catch (const Error& error) {
    return error.failure();
  }
  return std::nullopt;
}

using Modes = EachKernel;
FOR_EACH_KERNEL(Modes);

// The texts are long, so that a counter table would show if it were used with such IVs.
TEST_P(Modes, GcmMatchesOpensslForAnyKeyAndIvLength) {
  for (const size_t key_size : {16U, 24U, 32U}) {
    const Bytes key = samples.bytes(key_size);
    const Gcm gcm(key, kernel);
    for (const size_t iv_size : {12U, 1U, 11U, 12U, 13U, 16U, 128U}) {
      const Bytes iv = samples.bytes(iv_size), aad = samples.bytes(samples.below(40));
      const Bytes plaintext = samples.bytes(12500 + samples.below(600));
      Bytes sealed(plaintext.size() + kTagSize), opened(plaintext.size());
      gcm.seal(iv, aad, plaintext, sealed);
      EXPECT_TRUE(sealed == openssl_gcm(key, iv, aad, plaintext)) << key_size << " " << iv_size;
      EXPECT_TRUE(gcm.open(iv, aad, sealed, opened) && opened == plaintext) << key_size << " " << iv_size;
    }
  }
}

TEST_P(Modes, GcmReleasesNothingIfAnyBitChanged) {
  const Bytes key = samples.bytes(32), iv = samples.bytes(12);
  const Gcm gcm(key, kernel);
  const Bytes sealed = openssl_gcm(key, iv, {}, samples.bytes(20));
  for (size_t bit = 0; bit < 8 * sealed.size(); ++bit) {
    Bytes changed = sealed, opened(20, 0xff);
    changed[bit / 8] ^= static_cast<uint8_t>(1 << bit % 8);
    EXPECT_FALSE(gcm.open(iv, {}, changed, opened)) << bit;
    EXPECT_EQ(opened, Bytes(20)) << bit;
  }
  EXPECT_FALSE(gcm.open(iv, {}, ByteView(sealed).first(kTagSize - 1), {}));
}

TEST_P(Modes, CbcContinuesAChainAndDecryptsFromAnyBlock) {
  const Bytes key = samples.bytes(24), plaintext = samples.bytes(100 * kBlockSize);
  const Block iv = samples.block();
  const Bytes expected = openssl_cbc(key, iv, plaintext);

  Bytes text = plaintext;
  Block chain = iv;
  const CbcEncryptionKey encryption(key, kernel);
  for (const MutableBytes part : {MutableBytes(text).first(48), MutableBytes(text).subspan(48)})
    encryption.encrypt(chain, part, part);
  EXPECT_EQ(text, expected);

  const MutableBytes rest = MutableBytes(text).subspan(80);
  chain = to_block(ByteView(text).subspan(64, kBlockSize));
  CbcDecryptionKey(key, kernel).decrypt(chain, rest, rest);
  EXPECT_TRUE(std::ranges::equal(rest, ByteView(plaintext).subspan(80)));
  EXPECT_EQ(chain, to_block(ByteView(expected).last(kBlockSize)));
}

TEST_P(Modes, CbcStreamsMayMixKeySizesAndKernels) {
  const size_t count = 2 * cbc_lanes(kernel) + 8;
  std::vector<CbcEncryptionKey> keys;
  keys.reserve(count);
  std::vector<Bytes> texts(count), expected(count);
  std::vector<CbcStream> streams;
  for (size_t i = 0; i < count; ++i) {
    const Bytes key = samples.bytes(i < 6 ? 16 + 8 * (i % 3) : 32);
    keys.emplace_back(key, i == 6 ? *kernels::supported_kernels().back() : kernel);
    texts[i] = samples.bytes(kBlockSize * (1 + samples.below(40)));
    streams.push_back({&keys[i], samples.block(), texts[i], texts[i]});
    expected[i] = openssl_cbc(key, streams[i].chain, texts[i]);
  }
  cbc_encrypt_streams(streams);
  for (size_t i = 0; i < count; ++i) {
    EXPECT_EQ(texts[i], expected[i]) << i;
    EXPECT_EQ(streams[i].chain, to_block(ByteView(expected[i]).last(kBlockSize))) << i;
  }
}

TEST(Misuse, IsRefusedBeforeAnythingIsWritten) {
  const Bytes key(32), iv(12);
  Bytes buffer(100);
  const MutableBytes all = buffer;
  const Gcm gcm(key);
  Block chain{};
  EXPECT_THROW(Gcm(Bytes(31)), Error);
  EXPECT_THROW(CbcEncryptionKey(Bytes(0)), Error);
  EXPECT_THROW(CbcDecryptionKey(Bytes(33)), Error);
  EXPECT_THROW(gcm.seal({}, {}, key, all.first(48)), Error);
  EXPECT_THROW(gcm.seal(iv, {}, key, all.first(47)), Error);
  EXPECT_THROW(gcm.seal(iv, {}, {}, all.first(15)), Error);
  EXPECT_THROW(gcm.seal(iv, {}, all.first(32), all.subspan(31, 48)), Error);
  EXPECT_THROW(gcm.seal(iv, {}, all.subspan(1, 32), all.first(48)), Error);
  EXPECT_THROW(std::ignore = gcm.open(iv, {}, key, all.first(17)), Error);
  EXPECT_THROW(CbcEncryptionKey(key).encrypt(chain, all.first(17), all.first(17)), Error);
  EXPECT_THROW(CbcDecryptionKey(key).decrypt(chain, key, all.first(16)), Error);
  EXPECT_EQ(buffer, Bytes(100));
}

TEST_P(Modes, KernelIsChosenByName) { EXPECT_EQ(&choose_kernel(kernel.name), &kernel); }

TEST(Choice, IsTheFastestKernelOrAUsageError) {
  EXPECT_EQ(&choose_kernel(""), kernels::supported_kernels().front());
  EXPECT_EQ(failure_of([] { choose_kernel("avx1024"); }), Failure::kUsage);
  EXPECT_EQ(failure_of([] { choose_kernel(kernels::find_kernel("aesni") != nullptr ? "armv8" : "aesni"); }),
            Failure::kUsage);
}

TEST_P(Modes, KnownAnswersCatchABrokenKernel) {
  kernels::Kernel broken = kernel;
  broken.gcm_open = kernel.gcm_seal;
  EXPECT_FALSE(kernels::passes_known_answers(broken));
  broken = kernel;
  broken.cbc_decrypt = kernel.cbc_encrypt;
  EXPECT_FALSE(kernels::passes_known_answers(broken));
  broken = kernel;
  broken.cbc_encrypt_streams = [](std::span<kernels::CbcStream>) {};
  EXPECT_FALSE(kernels::passes_known_answers(broken));
  if (kernel.fill_counter_cache == nullptr) return;
  broken = kernel;
  broken.fill_counter_cache = [](kernels::CounterCache& cache, const kernels::AesKey&, const Block&) {
    cache = {};
  };
  EXPECT_FALSE(kernels::passes_known_answers(broken));
}

TEST(Speed, IsMeasuredForEachOperationAtAnySize) {
  for (const std::string_view operation : kOperations)
    EXPECT_GT(measure_speed(active_kernel(), operation, 1001), 0) << operation;
  EXPECT_GT(measure_speed(active_kernel(), "cbc-encrypt-multi", SIZE_MAX), 0);
  EXPECT_EQ(failure_of([] { measure_speed(active_kernel(), "xts", 16); }), Failure::kUsage);
  EXPECT_EQ(failure_of([] { measure_speed(active_kernel(), "ctr", 0); }), Failure::kUsage);
}

}  // namespace
}  // namespace gcmcrypt::test
