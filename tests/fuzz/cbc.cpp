// The format of `openssl enc`, against OpenSSL. Nine bytes choose the options and a few more the passphrase.
// The rest is a file, or the end of a plaintext, padding and all, that OpenSSL makes a file of.
#include "base/text.h"
#include "format/openssl/decrypt.h"
#include "sources.h"
#include "support/openssl.h"

namespace gcmcrypt::fuzz {
namespace {

constexpr std::string_view kSalted = "Salted__";
constexpr size_t kBlock = 16;

int length(ByteView bytes) { return static_cast<int>(bytes.size()); }

class Options {
 public:
  explicit Options(Choices& choices)
      : key_size_(16 + 8 * choices.below(3)),
        iterations_(static_cast<uint32_t>(choices.below(4))),
        digest_(choices.below(5)),
        salt_size_(choices.below(17)) {
    // OpenSSL's old derivation takes a salt of 8 bytes or none.
    if (iterations_ == 0 && salt_size_ != 0) salt_size_ = 8;
    if (is_raw()) salt_size_ = 0;
    passphrase_ = choices.bytes(1 + choices.below(200));
  }

  format::OpensslKeying keying() const {
    using enum keys::Digest;
    if (is_raw()) return {sample_data(key_size_), sample_data(key_size_ + kBlock).last(kBlock)};
    const keys::Digest digest = std::array{kSha256, kSha512, kSha1, kMd5}[digest_];
    return {iterations_ == 0 ? keys::bytes_to_key(digest, passphrase_)
                             : keys::pbkdf2(digest, passphrase_, iterations_),
            key_size_, salt_size_};
  }

  // Adds no padding.
  Bytes encrypt(ByteView blocks) const {
    const ByteView salt = sample_data(salt_size_);
    const Bytes key = derive(salt);
    Bytes file;
    if (!salt.empty()) append(file, as_bytes(kSalted));
    append(file, salt);
    append(file, test::openssl_cbc(ByteView(key).first(key_size_), ByteView(key).last(kBlock), blocks));
    return file;
  }

  std::optional<Bytes> decrypt(ByteView file) const {
    Choices parts(file);
    if (salt_size_ != 0 && as_text(parts.up_to(kSalted.size())) != kSalted) return std::nullopt;
    const Bytes key = derive(parts.bytes(salt_size_));
    const ByteView blocks = parts.rest();
    Bytes plaintext(blocks.size() + kBlock);
    int size = 0, last_size = 0;
    EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
    const bool is_good =
        !blocks.empty() && EVP_DecryptInit(context, cipher(), key.data(), &key[key_size_]) == 1 &&
        EVP_DecryptUpdate(context, plaintext.data(), &size, blocks.data(), length(blocks)) == 1 &&
        EVP_DecryptFinal(context, plaintext.data() + size, &last_size) == 1;
    EVP_CIPHER_CTX_free(context);
    plaintext.resize(static_cast<size_t>(size) + static_cast<size_t>(last_size));
    return is_good ? std::optional(plaintext) : std::nullopt;
  }

 private:
  bool is_raw() const { return digest_ == 4; }
  const EVP_CIPHER* cipher() const {
    return std::array{EVP_aes_128_cbc, EVP_aes_192_cbc, EVP_aes_256_cbc}[key_size_ / 8 - 2]();
  }

  // The key, then the IV.
  Bytes derive(ByteView salt) const {
    const ByteView raw = sample_data(key_size_ + kBlock);
    Bytes key(raw.begin(), raw.end());
    if (is_raw()) return key;
    const EVP_MD* digest = std::array{EVP_sha256, EVP_sha512, EVP_sha1, EVP_md5}[digest_]();
    const int result =
        iterations_ == 0
            ? EVP_BytesToKey(cipher(), digest, salt.empty() ? nullptr : salt.data(), passphrase_.data(),
                             length(passphrase_), 1, key.data(), &key[key_size_])
            : PKCS5_PBKDF2_HMAC(as_text(passphrase_).data(), length(passphrase_), salt.data(), length(salt),
                                static_cast<int>(iterations_), digest, length(key), key.data());
    require(result > 0, "OpenSSL derives a key");
    return key;
  }

  size_t key_size_;
  uint32_t iterations_;  // 0 for the old derivation
  size_t digest_;
  size_t salt_size_;
  Bytes passphrase_;
};

// Skips whatever is not in the alphabet, and so undoes UTF-16 too.
Bytes decode_leniently(ByteView text) {
  Bytes digits;
  std::ranges::copy_if(text, std::back_inserter(digits),
                       [](uint8_t c) { return (c < 0x80 && std::isalnum(c) != 0) || c == '+' || c == '/'; });
  const size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, 'A');
  Bytes bytes(digits.size());
  if (!digits.empty()) EVP_DecodeBlock(bytes.data(), digits.data(), length(digits));
  bytes.resize(size);
  return bytes;
}

std::optional<Bytes> decrypt(ByteView file, const Options& options, Delivery delivery,
                             const format::OpensslReading& reading, ByteView truth = {}) {
  delivery.piece = std::max(delivery.piece, file.size() / 64);
  PiecewiseSource source(file, delivery);
  io::MemorySink out;
  const auto error = failure_of({Failure::kDamaged, Failure::kWrongKey},
                                [&] { format::decrypt_openssl(source, out, options.keying(), reading); });
  if (!error) return Bytes(out.content.begin(), out.content.end());
  require(is_prefix(out.content, truth), "a failure has released only true data");
  require(out.content.empty() || (file.size() > 256 * kKiB && (!delivery.can_seek || reading.base64)),
          "a file that is small or can be measured is checked before anything is written");
  return std::nullopt;
}

}  // namespace

void check_cbc(ByteView input) {
  Choices choices(input);
  const size_t form = choices.below(6);  // given, given as base64; or made, in binary, base64, UTF-16 twice
  const size_t size_class = choices.below(256);
  const Delivery delivery = Delivery::choose(choices);
  const Options options(choices);

  if (form < 2) {
    const ByteView file = choices.up_to(64 * kKiB);
    const auto plaintext = decrypt(file, options, delivery, {.expected_prefix = {}, .base64 = form == 1});
    require(!plaintext || plaintext == options.decrypt(file) ||
                plaintext == options.decrypt(decode_leniently(file)),
            "what decrypts is what OpenSSL gives");
    return;
  }

  // Past 256 KiB it streams, and past 2 MiB threads join in.
  const size_t filler = size_class == 255   ? 2400 * kKiB
                        : size_class >= 250 ? 255 * kKiB
                                            : size_class % 4 * 2000;
  const ByteView prefix = sample_data(choices.below(4) * 20);
  const size_t cut = choices.below(8) == 7 ? choices.below(40) : 0;
  Bytes blocks;
  append(blocks, sample_data(form == 2 ? filler : std::min<size_t>(filler, 255 * kKiB)));
  append(blocks, choices.rest());
  blocks.resize(blocks.size() / kBlock * kBlock);

  Bytes file = options.encrypt(blocks);
  file.resize(file.size() - std::min(cut, file.size()));
  std::optional<Bytes> expected = options.decrypt(file);
  if (expected && !is_prefix(prefix, *expected)) expected.reset();
  if (form >= 3) {
    const std::string text = to_base64(file) + "\r\n";
    file = form == 3 ? Bytes(text.begin(), text.end()) : to_utf16(text, form == 5);
  }
  require(decrypt(file, options, delivery, {prefix, form >= 3, 2}, blocks) == expected,
          "we accept exactly what OpenSSL does, and give the same");
}

}  // namespace gcmcrypt::fuzz
