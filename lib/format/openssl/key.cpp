#include "format/openssl/key.h"

#include "base/random.h"

namespace gcmcrypt::format {
namespace {

constexpr std::string_view kSalted = "Salted__";

Error no_magic(io::Source& in) {
  if (kSalted.starts_with(as_text(in.peek(kSalted.size())))) {
    return in.damaged(in.peek(1).empty() ? "it is empty, so not an `openssl enc` file"
                                         : "truncated: it ends within its header");
  }
  return {
      Failure::kDamaged,
      in.name() + ": it does not start with Salted__, as an `openssl enc` file made with a passphrase does",
      Reason::kNoSaltHeader};
}

}  // namespace

cipher::Block OpensslKey::iv() const {
  cipher::Block block{};
  std::ranges::copy(ByteView(bytes).last(block.size()), block.begin());
  return block;
}

OpensslKeying::OpensslKeying(ByteView raw_key, ByteView iv) : key_size_(raw_key.size()), is_raw_(true) {
  SecretBytes both;
  append(both, raw_key);
  append(both, iv);
  kdf_ = [both](ByteView, MutableBytes out) { std::copy_n(both.begin(), out.size(), out.begin()); };
}

OpensslKey OpensslKeying::derive(ByteView salt) const {
  OpensslKey key{SecretBytes(key_size_ + cipher::kBlockSize)};
  kdf_(salt, key.bytes);
  return key;
}

OpensslKey OpensslKeying::write_header(io::Sink& out) const {
  if (salt_size_ == 0) return derive({});
  Bytes header(kSalted.size() + salt_size_);
  std::ranges::copy(kSalted, header.begin());
  const MutableBytes salt = MutableBytes(header).last(salt_size_);
  fill_random(salt);
  out.write(header);
  return derive(salt);
}

OpensslKey OpensslKeying::read_header(io::Source& in) const {
  const bool is_salted = in.consume_if(kSalted);
  if (is_salted && salt_size_ == 0) {
    throw Error(Failure::kWrongKey,
                in.name() + ": it starts with Salted__, so it needs a passphrase and its salt",
                is_raw_ ? Reason::kSaltHeaderWithRawKey : Reason::kUnexpectedSaltHeader);
  }
  if (!is_salted && salt_size_ != 0) throw no_magic(in);
  Bytes salt(salt_size_);
  if (in.read(salt) != salt.size()) throw in.damaged("truncated: it ends within its header");
  return derive(salt);
}

}  // namespace gcmcrypt::format
