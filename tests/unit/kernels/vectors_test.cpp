// Published vectors: NIST's files and the papers' own.
#include <utility>

#include "kernel_test.h"
#include "support/nist.h"
#include "support/paper_vectors.h"

namespace gcmcrypt::test {
namespace {

Bytes joined(Bytes first, ByteView second) {
  append(first, second);
  return first;
}

TEST_P(KernelTest, PaperVectors) {
  const Bytes text = from_hex(papers::kBlockPlaintext);
  for (const auto& [key, ecb, cbc] : papers::kBlockModes) {
    EXPECT_TRUE(check_ecb(from_hex(key), text, from_hex(ecb))) << key;
    EXPECT_TRUE(check_cbc(from_hex(key), to_block(from_hex(papers::kCbcIv)), text, from_hex(cbc))) << key;
  }
  for (const auto& [key, counter, ciphertext] : papers::kCtr) {
    EXPECT_TRUE(check_ctr(from_hex(key), to_block(from_hex(counter)), from_hex(papers::kCtrPlaintext),
                          from_hex(ciphertext)))
        << key;
  }
  for (const auto& [key, iv, aad, plaintext, ciphertext, tag] : papers::kGcm) {
    EXPECT_TRUE(check_gcm(from_hex(key), from_hex(iv), from_hex(aad), from_hex(plaintext),
                          joined(from_hex(ciphertext), from_hex(tag))))
        << tag;
  }
  EXPECT_TRUE(check_ghash(to_block(from_hex(papers::kHashKey)), {}, from_hex(papers::kFactor),
                          to_block(from_hex(papers::kProduct))));
}

TEST_P(KernelTest, NistGcm) {
  if (!have_nist_files()) GTEST_SKIP() << kNoNistFiles;
  static const std::vector<NistCase> cases = read_nist_files("gcm");
  size_t forgeries = 0;
  for (const NistCase& c : cases) {
    if (!c.must_fail) {
      ASSERT_TRUE(check_gcm(c["Key"], c["IV"], c["AAD"], c["PT"], joined(c["CT"], c["Tag"]))) << c.place;
      continue;
    }
    const kernels::GcmKey key = gcm_key(c["Key"]);
    Bytes text(c["CT"].size());
    const Block tag = kernel().gcm_open(key, pre_counter(key, c["IV"]), c["AAD"], c["CT"], text.data());
    ASSERT_FALSE(std::equal(c["Tag"].begin(), c["Tag"].end(), tag.begin())) << c.place;
    ++forgeries;
  }
  EXPECT_GE(cases.size(), 4 * 7875U);
  EXPECT_GT(forgeries, 0U);
}

TEST_P(KernelTest, NistCbc) {
  if (!have_nist_files()) GTEST_SKIP() << kNoNistFiles;
  for (const char* prefix : {"CBCGFSbox", "CBCKeySbox", "CBCMMT"}) {
    const std::vector<NistCase> cases = read_nist_files(prefix);
    EXPECT_FALSE(cases.empty()) << prefix;
    for (const NistCase& c : cases) {
      ASSERT_TRUE(check_cbc(c["KEY"], to_block(c["IV"]), c["PLAINTEXT"], c["CIPHERTEXT"])) << c.place;
    }
  }
}

// A case is a thousand chained blocks, each the output from two steps before (AESAVS, section 6.4.2).
TEST_P(KernelTest, NistCbcMonteCarlo) {
  if (!have_nist_files()) GTEST_SKIP() << kNoNistFiles;
  const std::vector<NistCase> cases = read_nist_files("CBCMCT");
  EXPECT_EQ(cases.size(), 600U);
  for (const NistCase& c : cases) {
    const bool encrypt = c.section == "[ENCRYPT]";
    const auto cbc = encrypt ? kernel().cbc_encrypt : kernel().cbc_decrypt;
    kernels::AesKey key;
    (encrypt ? kernel().expand_encryption_key : kernel().expand_decryption_key)(key, c["KEY"]);
    Block chain = to_block(c["IV"]), previous = chain, in = to_block(c[encrypt ? "PLAINTEXT" : "CIPHERTEXT"]);
    for (int step = 0; step < 1000; ++step) {
      Block out;
      cbc(key, chain, in.data(), out.data(), 1);
      in = std::exchange(previous, out);
    }
    ASSERT_TRUE(same(c.place, previous, c[encrypt ? "CIPHERTEXT" : "PLAINTEXT"]));
  }
}

}  // namespace
}  // namespace gcmcrypt::test
