// Plain AES-GCM through the C API.
#include "fixture.h"
#include "support/openssl.h"

namespace gcmcrypt::test {
namespace {

class ApiGcm : public testing::Test {
 protected:
  ApiGcm() { must(gcmcrypt_gcm_new(Into(gcm), key.data(), key.size())); }

  gcmcrypt_status call(decltype(&gcmcrypt_gcm_seal) function, ByteView in, MutableBytes out) const {
    return function(gcm.get(), iv.data(), iv.size(), aad.data(), aad.size(), in.data(), in.size(), out.data(),
                    out.size());
  }

  Samples samples{1};
  Bytes key = samples.bytes(32), iv = samples.bytes(12), aad = samples.bytes(5), text = samples.bytes(100);
  Bytes sealed = openssl_gcm(key, iv, aad, text);
  Owned<gcmcrypt_gcm> gcm;
};

TEST_F(ApiGcm, AgreesWithOpensslApartAndInPlace) {
  for (size_t round = 0; round < 300; ++round) {
    key = samples.bytes(16 + 8 * (round % 3));
    iv = samples.bytes(round % 2 == 0 ? 12 : 1 + samples.below(128));
    aad = samples.bytes(samples.below(40));
    text = samples.bytes(round < 6 ? 0 : samples.below(2000));
    must(gcmcrypt_gcm_new(Into(gcm), key.data(), key.size()));
    sealed = openssl_gcm(key, iv, aad, text);

    Bytes out(sealed.size()), opened(text.size());
    ASSERT_EQ(call(gcmcrypt_gcm_seal, text, out), GCMCRYPT_OK);
    ASSERT_EQ(out, sealed);
    ASSERT_EQ(call(gcmcrypt_gcm_open, sealed, opened), GCMCRYPT_OK);
    ASSERT_EQ(opened, text);
    ASSERT_EQ(call(gcmcrypt_gcm_open, out, out), GCMCRYPT_OK);
    ASSERT_EQ(call(gcmcrypt_gcm_seal, ByteView(out).first(text.size()), out), GCMCRYPT_OK);
    ASSERT_EQ(out, sealed);
  }
}

TEST_F(ApiGcm, AnyChangedByteFailsAndZeroesTheOutput) {
  Bytes expected(text.size());
  expected.push_back(7);
  for (Bytes* const part : {&iv, &aad, &sealed}) {
    for (uint8_t& byte : *part) {
      byte ^= 1;
      Bytes out(expected.size(), 7);
      ASSERT_EQ(call(gcmcrypt_gcm_open, sealed, out), GCMCRYPT_E_DAMAGED);
      ASSERT_EQ(out, expected);
      byte ^= 1;
    }
  }
  EXPECT_EQ(call(gcmcrypt_gcm_open, ByteView(sealed).first(15), {}), GCMCRYPT_E_DAMAGED);
  EXPECT_EQ(call(gcmcrypt_gcm_open, {}, {}), GCMCRYPT_E_DAMAGED);
}

TEST_F(ApiGcm, RefusesShortOrOverlappingBuffers) {
  Bytes out(sealed.size() - 1, 7);
  EXPECT_EQ(call(gcmcrypt_gcm_seal, text, out), GCMCRYPT_E_USAGE);
  EXPECT_EQ(out, Bytes(out.size(), 7));
  out.resize(text.size() - 1);
  EXPECT_EQ(call(gcmcrypt_gcm_open, sealed, out), GCMCRYPT_E_USAGE);
  EXPECT_EQ(out, Bytes(out.size(), 0));

  Bytes arena(300);
  for (const auto function : {gcmcrypt_gcm_seal, gcmcrypt_gcm_open}) {
    EXPECT_EQ(call(function, ByteView(arena).subspan(1, 100), arena), GCMCRYPT_E_USAGE);
    EXPECT_EQ(call(function, ByteView(arena).first(100), MutableBytes(arena).subspan(1)), GCMCRYPT_E_USAGE);
  }
  // A header before its text, as in a packet.
  EXPECT_EQ(gcmcrypt_gcm_seal(gcm.get(), &arena[0], 12, &arena[0], 20, &arena[20], 9, &arena[20], 25),
            GCMCRYPT_OK);
  EXPECT_EQ(gcmcrypt_gcm_seal(gcm.get(), &arena[0], 12, &arena[0], 21, &arena[20], 9, &arena[20], 25),
            GCMCRYPT_E_USAGE);
}

TEST_F(ApiGcm, RefusesNullPointersAndImpossibleSizes) {
  uint8_t out[200];
  const uint8_t* const in = sealed.data();
  for (const auto function : {gcmcrypt_gcm_seal, gcmcrypt_gcm_open}) {
    EXPECT_EQ(function(nullptr, in, 12, in, 1, in, 20, out, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), nullptr, 12, in, 1, in, 20, out, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), in, 0, in, 1, in, 20, out, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), in, 12, nullptr, 1, in, 20, out, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), in, 12, in, 1, nullptr, 20, out, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), in, 12, in, 1, in, 20, nullptr, 200), GCMCRYPT_E_USAGE);
    EXPECT_EQ(function(gcm.get(), in, 12, in, 1, in, SIZE_MAX, out, 200), GCMCRYPT_E_USAGE);
  }
  EXPECT_EQ(gcmcrypt_gcm_new(nullptr, in, 32), GCMCRYPT_E_USAGE);
  EXPECT_EQ(gcmcrypt_gcm_new(Into(gcm), nullptr, 32), GCMCRYPT_E_USAGE);
  EXPECT_EQ(gcmcrypt_gcm_new(Into(gcm), in, 31), GCMCRYPT_E_USAGE);
  gcmcrypt_gcm_free(nullptr);
}

}  // namespace
}  // namespace gcmcrypt::test
