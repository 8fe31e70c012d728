// The start of an `openssl enc` file, and the key that it leads to.
//
// The file is "Salted__", a salt, and AES-CBC with PKCS#7 padding. With a raw key, or a salt that is given or
// absent, it is the ciphertext alone. It states none of its parameters, and nothing in it is authenticated.
#pragma once

#include "cipher/cbc.h"
#include "io/sink.h"
#include "io/source.h"
#include "keys/openssl_kdf.h"

namespace gcmcrypt::format {

// The key, then the IV.
struct OpensslKey {
  ByteView key() const { return ByteView(bytes).first(bytes.size() - cipher::kBlockSize); }
  cipher::Block iv() const;

  SecretBytes bytes;
};

// How the files of one run get their keys. Threads may share it.
class OpensslKeying {
 public:
  // A `salt_size` of 0 is `-nosalt`, or `-S` if `kdf` brings its own salt.
  OpensslKeying(keys::Kdf kdf, size_t key_size, size_t salt_size)
      : kdf_(std::move(kdf)), key_size_(key_size), salt_size_(salt_size) {}
  OpensslKeying(ByteView raw_key, ByteView iv);

  // Draws a salt. Without one every file gets the same key and IV, so the caller must encrypt only one.
  OpensslKey write_header(io::Sink& out) const;
  OpensslKey read_header(io::Source& in) const;

  bool is_raw() const { return is_raw_; }
  size_t salt_size() const { return salt_size_; }

 private:
  OpensslKey derive(ByteView salt) const;

  keys::Kdf kdf_;
  size_t key_size_;
  size_t salt_size_ = 0;
  bool is_raw_ = false;
};

}  // namespace gcmcrypt::format
