// The benchmark's GHASH methods must be right for their timings to mean anything.
#include "ghash_methods.h"

#include <gtest/gtest.h>

#include "support/ghash_reference.h"
#include "support/nist.h"
#include "support/openssl.h"
#include "support/paper_vectors.h"

namespace gcmcrypt::test {
namespace {

class GhashMethodTest : public testing::TestWithParam<const GhashMethod*> {
 protected:
  // GCM's tag with the method's GHASH and OpenSSL's AES.
  static Bytes tag_of(ByteView key, ByteView iv, ByteView aad, ByteView ciphertext, size_t tag_size = 16) {
    const auto ghash = GetParam()->make(to_block(openssl_ecb(key, Block{})));
    const auto hash_pair = [&](ByteView first, ByteView second) {
      Bytes message;
      for (const ByteView part : {first, second}) {
        append(message, part);
        message.resize((message.size() + kBlockSize - 1) / kBlockSize * kBlockSize);
      }
      append(message, lengths_block(first.size(), second.size()));
      Block state{};
      ghash->absorb(state, message);
      return state;
    };
    Block one{};
    one.back() = 1;
    const Block j0 = iv.size() == 12 ? field_add(one, iv) : hash_pair({}, iv);
    const Block tag = field_add(hash_pair(aad, ciphertext), openssl_ecb(key, j0));
    return {tag.data(), tag.data() + tag_size};
  }
};

INSTANTIATE_TEST_SUITE_P(Every, GhashMethodTest, testing::ValuesIn(kGhashMethods),
                         [](const auto& instance) { return instance.param->name; });

TEST_P(GhashMethodTest, PaperVectors) {
  for (const papers::Gcm& v : papers::kGcm) {
    EXPECT_EQ(tag_of(from_hex(v.key), from_hex(v.iv), from_hex(v.aad), from_hex(v.ciphertext)),
              from_hex(v.tag));
  }
  Block product{};
  GetParam()->make(to_block(from_hex(papers::kHashKey)))->absorb(product, from_hex(papers::kFactor));
  EXPECT_EQ(product, to_block(from_hex(papers::kProduct)));
}

TEST_P(GhashMethodTest, NistGcm) {
  if (!have_nist_files()) GTEST_SKIP() << kNoNistFiles;
  static const std::vector<NistCase> cases = read_nist_files("gcm");
  EXPECT_FALSE(cases.empty());
  for (const NistCase& c : cases) {
    ASSERT_EQ(tag_of(c["Key"], c["IV"], c["AAD"], c["CT"], c["Tag"].size()) != c["Tag"], c.must_fail)
        << c.place;
  }
}

// The published vectors are too short to reach the division by the characteristic polynomial.
TEST_P(GhashMethodTest, LongMessagesAgainstOpenssl) {
  Samples samples(1);
  for (size_t size = 2000; size <= 4200; size += 15) {
    const Bytes key = samples.bytes(32), iv = samples.bytes(12);
    const Bytes sealed = openssl_gcm(key, iv, {}, samples.bytes(size));
    ASSERT_EQ(to_block(tag_of(key, iv, {}, ByteView(sealed).first(size))),
              to_block(ByteView(sealed).last(16)))
        << size << " bytes";
  }
}

// The characteristic polynomials of 0 and 1 have repeated roots.
TEST_P(GhashMethodTest, DegenerateKeysAndARunningState) {
  Samples samples(2);
  const Bytes message = samples.bytes(300 * kBlockSize);
  for (const Block& h : {Block{}, Block{0x80}, Block{0x40}, samples.block()}) {
    Block state = samples.block();
    const Block expected = reference_ghash(h, state, message);
    GetParam()->make(h)->absorb(state, message);
    EXPECT_EQ(state, expected);
  }
}

}  // namespace
}  // namespace gcmcrypt::test
