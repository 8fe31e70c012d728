// Derives under two keys. Whatever then differs in the vector registers came from the key.
#if defined(__x86_64__)

#include <gtest/gtest.h>
#include <immintrin.h>

#include <functional>

#include "keys/derive.h"
#include "keys/openssl_kdf.h"
#include "support/samples.h"

namespace gcmcrypt::keys {
namespace {

class RegisterResidue : public testing::Test {
 protected:
  void SetUp() override {
#if defined(GCMCRYPT_SANITIZED)
    GTEST_SKIP() << "a sanitizer changes what is in the registers";
#endif
  }

  bool follows_key(const std::function<void()>& call) {
    return registers_after(call) != registers_after(call);
  }

  Bytes key, salt = Bytes(8), out = Bytes(48);

 private:
  Bytes registers_after(const std::function<void()>& call) {
    constexpr size_t kXmmOffset = 160, kXmmSize = 256;
    alignas(16) uint8_t saved[512];
    key = samples_.bytes(32);
    call();
    _fxsave(saved);
    return {saved + kXmmOffset, saved + kXmmOffset + kXmmSize};
  }

  test::Samples samples_{1};
};

TEST_F(RegisterResidue, OfACarelessFunctionIsFound) {
  EXPECT_TRUE(follows_key([&] {
    asm volatile("movups (%0), %%xmm9" : : "r"(key.data()) : "xmm9", "memory");
  }));
}

TEST_F(RegisterResidue, OfHmacAndHkdfIsNil) {
  EXPECT_FALSE(follows_key([&] { sha256({key}); }));
  EXPECT_FALSE(follows_key([&] { hmac_sha256(key, {salt}); }));
  EXPECT_FALSE(follows_key([&] { hkdf_sha256(key, salt, salt, out); }));
  EXPECT_FALSE(follows_key([&] { hkdf_expand_sha512(key, {salt}, out); }));
}

TEST_F(RegisterResidue, OfOpensslsDerivationsIsNil) {
  // Each Kdf outlives the look at the registers, as it outlives a file.
  std::vector<Kdf> kdfs;
  for (const Digest digest :
       {Digest::kSha256, Digest::kSha384, Digest::kSha512, Digest::kSha1, Digest::kMd5}) {
    EXPECT_FALSE(follows_key([&] { kdfs.emplace_back(pbkdf2(digest, key, 3))(salt, out); }));
    EXPECT_FALSE(follows_key([&] { kdfs.emplace_back(bytes_to_key(digest, key))(salt, out); }));
  }
}

}  // namespace
}  // namespace gcmcrypt::keys

#endif
