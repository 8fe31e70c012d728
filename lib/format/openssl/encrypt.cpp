#include "format/openssl/encrypt.h"

#include "format/openssl/padding.h"

namespace gcmcrypt::format {
namespace {

// The pieces of all lanes fit in L2 together.
constexpr size_t kPieceSize = 32 * kKiB;

}  // namespace

OpensslEncryptor::OpensslEncryptor(io::Source& plaintext, io::Sink& out, const OpensslKeying& keying,
                                   OpensslText text)
    : plaintext_(plaintext),
      out_(out),
      base64_(text == OpensslText::kBinary
                  ? nullptr
                  : std::make_unique<io::Base64Sink>(out, text == OpensslText::kBase64OnOneLine)),
      buffer_(kPieceSize),
      key_(start(keying)) {}

OpensslEncryptor::~OpensslEncryptor() { wipe(chain_); }

cipher::CbcEncryptionKey OpensslEncryptor::start(const OpensslKeying& keying) {
  const OpensslKey key = keying.write_header(sink());
  chain_ = key.iv();
  return cipher::CbcEncryptionKey(key.key());
}

cipher::CbcStream OpensslEncryptor::read() {
  const size_t size = plaintext_.read(buffer_);
  is_done_ = size < buffer_.size();
  const MutableBytes piece = is_done_ ? pad(buffer_, size) : buffer_;
  return {&key_, chain_, piece, piece};
}

void OpensslEncryptor::write(const cipher::CbcStream& encrypted) {
  chain_ = encrypted.chain;
  sink().write(encrypted.out);
  if (is_done_ && base64_) base64_->finish();
}

}  // namespace gcmcrypt::format
