// SHA-256, HMAC and HKDF against OpenSSL's, at every size around the ends of their blocks.
#include "keys/derive.h"

#include <gtest/gtest.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "support/samples.h"

namespace gcmcrypt::keys {
namespace {

Bytes bytes_of(ByteView view) { return {view.begin(), view.end()}; }

TEST(Sha256, AgreesWithOpensslWhereverAMessageIsSplit) {
  test::Samples samples(1);
  for (size_t size = 0; size <= 260; ++size) {
    const Bytes message = samples.bytes(size);
    Bytes expected(SHA256_DIGEST_LENGTH);
    SHA256(message.data(), size, expected.data());
    for (size_t split = 0; split <= size; ++split) {
      ASSERT_EQ(bytes_of(sha256({ByteView(message).first(split), ByteView(message).subspan(split)})),
                expected)
          << size << " bytes, split at " << split;
    }
  }
}

Bytes openssl_hmac(const EVP_MD* digest, const Bytes& key, const Bytes& message) {
  Bytes mac(static_cast<size_t>(EVP_MD_size(digest)));
  HMAC(digest, key.data(), static_cast<int>(key.size()), message.data(), message.size(), mac.data(), nullptr);
  return mac;
}

TEST(Hmac, AgreesWithOpensslForKeysOfEverySize) {
  test::Samples samples(2);
  for (size_t size = 0; size <= 260; ++size) {
    const Bytes key = samples.bytes(size);
    Bytes message = samples.bytes(samples.below(300));
    EXPECT_EQ(bytes_of(hmac_sha256(key, {message})), openssl_hmac(EVP_sha256(), key, message)) << size;

    // HKDF's first block is the HMAC of the info and a one.
    Bytes block(SHA512_DIGEST_LENGTH);
    hkdf_expand_sha512(key, {message}, block);
    message.push_back(1);
    EXPECT_EQ(block, openssl_hmac(EVP_sha512(), key, message)) << size;
  }
}

TEST(Hkdf, IsRfc5869OverOpensslsHmacUpToItsLimit) {
  constexpr size_t kLimit = size_t{255} * SHA256_DIGEST_LENGTH;
  test::Samples samples(3);
  const Bytes ikm = samples.bytes(32), salt = samples.bytes(20), info = samples.bytes(50);
  const Bytes prk = openssl_hmac(EVP_sha256(), salt, ikm);
  Bytes expected, block;
  for (uint8_t counter = 1; expected.size() < kLimit; ++counter) {
    block.insert(block.end(), info.begin(), info.end());
    block.push_back(counter);
    block = openssl_hmac(EVP_sha256(), prk, block);
    expected.insert(expected.end(), block.begin(), block.end());
  }
  for (const size_t size : std::initializer_list<size_t>{1, 31, 32, 33, 64, 65, kLimit - 1, kLimit}) {
    Bytes out(size);
    hkdf_sha256(ikm, salt, info, out);
    EXPECT_EQ(out, bytes_of(ByteView(expected).first(size))) << size;
  }
  Bytes too_long(kLimit + 1);
  EXPECT_THROW(hkdf_sha256(ikm, salt, info, too_long), std::length_error);
}

}  // namespace
}  // namespace gcmcrypt::keys
