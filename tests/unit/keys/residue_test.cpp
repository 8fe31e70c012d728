// Derives under two keys. Whatever then differs in the vector registers came from the key.
#if defined(__x86_64__)

#include <gtest/gtest.h>
#include <immintrin.h>

#include <functional>

#include "keys/derive.h"
#include "keys/openssl_kdf.h"
#include "keys/passphrase.h"
#include "support/samples.h"

namespace gcmcrypt::keys {
namespace {

class RegisterResidue : public testing::Test {
 protected:
  void SetUp() override {
#if defined(GCMCRYPT_SANITIZED)
    GTEST_SKIP() << "a sanitizer changes what is in the registers";
#endif
    if (!__builtin_cpu_supports("avx")) GTEST_SKIP() << "a CPU without AVX may lack XSAVE";
  }

  bool follows_key(const std::function<void()>& call) {
    return registers_after(call) != registers_after(call);
  }

  Bytes key, salt = Bytes(8), out = Bytes(48);

 private:
  [[gnu::target("xsave")]] Bytes registers_after(const std::function<void()>& call) {
    constexpr size_t kXmmOffset = 160, kHeaderOffset = 512;
    constexpr uint64_t kVectorState = 0xc6;  // xmm, ymm and zmm
    alignas(64) uint8_t saved[4096] = {};
    key = samples_.bytes(32);
    call();
    _xsave(saved, kVectorState);
    std::fill_n(saved + kHeaderOffset, 8, 0);  // says which registers are in use, not what they hold
    return {saved + kXmmOffset, std::end(saved)};
  }

  test::Samples samples_{1};
};

TEST_F(RegisterResidue, OfACarelessFunctionIsFound) {
  EXPECT_TRUE(follows_key([&] {
    asm volatile("movups (%0), %%xmm9" : : "r"(key.data()) : "xmm9", "memory");
  }));
}

TEST_F(RegisterResidue, InAHighRegisterIsFoundAndWiped) {
  if (!__builtin_cpu_supports("avx512vl")) GTEST_SKIP() << "this CPU has no zmm16 to zmm31";
  const auto leave_key = [&] {
    asm volatile(".irp n,16,31\n vbroadcasti32x4 (%0), %%zmm\\n\n .endr" : : "r"(key.data()) : "memory");
  };
  EXPECT_TRUE(follows_key(leave_key));
  EXPECT_FALSE(follows_key([&] {
    leave_key();
    sha256({salt});
  }));
}

TEST_F(RegisterResidue, OfHmacAndHkdfIsNil) {
  EXPECT_FALSE(follows_key([&] { sha256({key}); }));
  EXPECT_FALSE(follows_key([&] { hmac_sha256(key, {salt}); }));
  EXPECT_FALSE(follows_key([&] { hkdf_sha256(key, salt, salt, out); }));
  EXPECT_FALSE(follows_key([&] { hkdf_expand_sha512(key, {salt}, out); }));
}

TEST_F(RegisterResidue, OfArgon2IsNil) {
  EXPECT_FALSE(follows_key([&] {
    for (uint8_t& byte : key) byte = static_cast<uint8_t>('a' + byte % 26);
    Passphrase(key, "test").stretch({.cost = {.passes = 1, .memory_kib = 8}});
  }));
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
