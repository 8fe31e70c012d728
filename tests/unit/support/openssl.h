// OpenSSL as the oracle for AES. The key's length selects the cipher. Link OpenSSL::Crypto.
#pragma once

#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

#include "base/bytes.h"

namespace gcmcrypt::test {

class OpensslEncryption {
 public:
  OpensslEncryption(const std::string& mode, ByteView key, ByteView iv) {
    const std::string name = "aes-" + std::to_string(8 * key.size()) + "-" + mode;
    check(EVP_EncryptInit_ex(context_.get(), EVP_get_cipherbyname(name.c_str()), nullptr, nullptr, nullptr));
    if (mode == "gcm")
      check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_SET_IVLEN, length(iv), nullptr));
    check(EVP_EncryptInit_ex(context_.get(), nullptr, nullptr, key.data(), iv.data()));
  }

  void authenticate(ByteView aad) { update(aad, nullptr); }

  Bytes encrypt(ByteView plaintext) {
    Bytes ciphertext(plaintext.size());
    update(plaintext, ciphertext.data());
    return ciphertext;
  }

  std::array<uint8_t, 16> tag() {
    std::array<uint8_t, 16> tag{};
    int written = 0;
    check(EVP_EncryptFinal_ex(context_.get(), tag.data(), &written));
    check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_GET_TAG, length(tag), tag.data()));
    return tag;
  }

 private:
  static int length(ByteView bytes) { return static_cast<int>(bytes.size()); }

  static void check(int result) {
    if (result != 1) throw std::runtime_error("OpenSSL refused the operation");
  }

  void update(ByteView in, uint8_t* out) {
    int written = 0;
    if (!in.empty()) check(EVP_EncryptUpdate(context_.get(), out, &written, in.data(), length(in)));
  }

  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(),
                                                                      EVP_CIPHER_CTX_free};
};

// ECB and CBC take whole blocks and add no padding.
inline Bytes openssl_ecb(ByteView key, ByteView plaintext) {
  return OpensslEncryption("ecb", key, {}).encrypt(plaintext);
}

inline Bytes openssl_cbc(ByteView key, ByteView iv, ByteView plaintext) {
  return OpensslEncryption("cbc", key, iv).encrypt(plaintext);
}

// Counts in the last 32 bits as GCM does. OpenSSL's CTR carries further, so it is restarted at the wrap.
inline Bytes openssl_ctr32(ByteView key, std::array<uint8_t, 16> counter, ByteView plaintext) {
  const uint64_t before_wrap = 16 * ((uint64_t{1} << 32) - load_big_endian<uint32_t>(&counter[12]));
  const auto first = static_cast<size_t>(std::min<uint64_t>(before_wrap, plaintext.size()));
  Bytes ciphertext = OpensslEncryption("ctr", key, counter).encrypt(plaintext.first(first));
  std::fill(counter.begin() + 12, counter.end(), 0);
  append(ciphertext, OpensslEncryption("ctr", key, counter).encrypt(plaintext.subspan(first)));
  return ciphertext;
}

// The ciphertext, then the tag. OpenSSL takes IVs of 1 to 128 bytes.
inline Bytes openssl_gcm(ByteView key, ByteView iv, ByteView aad, ByteView plaintext) {
  OpensslEncryption gcm("gcm", key, iv);
  gcm.authenticate(aad);
  Bytes sealed = gcm.encrypt(plaintext);
  append(sealed, gcm.tag());
  return sealed;
}

}  // namespace gcmcrypt::test
