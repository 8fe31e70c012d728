// Writing an `openssl enc` file a piece at a time, so that the pieces of many can be encrypted together.
#pragma once

#include <memory>

#include "format/openssl/key.h"
#include "io/base64.h"

namespace gcmcrypt::format {

enum class OpensslText { kBinary, kBase64, kBase64OnOneLine };

// Until is_done(): read(), cipher::cbc_encrypt_streams(), write().
class OpensslEncryptor {
 public:
  // Writes the header, and derives the key.
  OpensslEncryptor(io::Source& plaintext, io::Sink& out, const OpensslKeying& keying, OpensslText text);
  ~OpensslEncryptor();

  // The next piece, to be encrypted where it lies. The last one is padded.
  cipher::CbcStream read();
  void write(const cipher::CbcStream& encrypted);
  bool is_done() const { return is_done_; }

 private:
  io::Sink& sink() { return base64_ ? *base64_ : out_; }
  cipher::CbcEncryptionKey start(const OpensslKeying& keying);

  io::Source& plaintext_;
  io::Sink& out_;
  std::unique_ptr<io::Base64Sink> base64_;
  SecretBytes buffer_;
  cipher::Block chain_{};
  bool is_done_ = false;
  cipher::CbcEncryptionKey key_;
};

}  // namespace gcmcrypt::format
