#include "format/gcm/stream.h"

namespace gcmcrypt::format {
namespace {

// Enough to say what an input is, if it is not ours.
constexpr size_t kEnoughToName = 64;

}  // namespace

Encryptor::Encryptor(io::Sink& out, const Audience& audience, const WriteOptions& options, std::string name)
    : name_(std::move(name)),
      writer_(out, audience, options),
      records_(writer_.records(), sealing({writer_.key(), name_})) {}

void Encryptor::update(ByteView plaintext) {
  order_.run([&] { records_.update(plaintext); }, false);
}

void Encryptor::finish() {
  const auto end = [&] {
    records_.finish();
    writer_.finish();
  };
  order_.run(end, true);
}

Decryptor::Decryptor(io::Sink& out, Keyring keyring, std::string name)
    : out_(out), keyring_(std::move(keyring)), name_(std::move(name)), parser_(name_) {}

void Decryptor::update(ByteView ciphertext) {
  order_.run([&] { take_input(ciphertext); }, false);
}

void Decryptor::finish() {
  order_.run([&] { end_input(); }, true);
}

void Decryptor::take_input(ByteView input) {
  if (!format_) {
    const size_t count = std::min(input.size(), kEnoughToName - first_bytes_.size());
    append(first_bytes_, input.first(count));
    input = input.subspan(count);
    if (first_bytes_.size() < kEnoughToName) return;
    choose_form();
  }
  take_armor_or_file(input);
}

void Decryptor::choose_form() {
  format_ = detect(first_bytes_);
  if (format_ != Format::kBinary)
    armor_.emplace(name_, first_bytes_, [this](ByteView bytes) { take_file(bytes); });
  take_armor_or_file(first_bytes_);
}

void Decryptor::take_armor_or_file(ByteView input) {
  if (!armor_) return take_file(input);
  armor_->update(input);
  if (armor_->is_absent()) throw not_our_format(format_.value_or(Format::kUnknown), name_);
}

void Decryptor::take_file(ByteView bytes) {
  if (!records_) {
    bytes = bytes.subspan(parser_.update(bytes));
    if (!parser_.is_done()) return;
    start_ = parser_.finish();
    records_.emplace(out_, opening(header_.emplace(start_, keyring_, name_).opener()));
  }
  records_->update(bytes);
}

void Decryptor::end_input() {
  if (!format_) choose_form();
  if (armor_) {
    armor_->finish();
    if (armor_->is_absent()) throw not_our_format(format_.value_or(Format::kUnknown), name_);
  }
  if (records_) return records_->finish();
  parser_.finish();  // which refuses a header that is cut short
}

}  // namespace gcmcrypt::format
