#include "base/utf16.h"

#include <algorithm>

#include "base/error.h"

namespace gcmcrypt {

Utf16Decoder::Utf16Decoder(Encoding encoding)
    : converter_(iconv_open("UTF-8", encoding.form == Encoding::Form::kUtf16Big ? "UTF-16BE" : "UTF-16LE")) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) throw system_error("cannot decode UTF-16");
}

Utf16Decoder::~Utf16Decoder() {
  // glibc frees its own buffer, of some 8,000 characters, unwiped. So the last text to cross it is zeros.
  std::array<char, 16 * kKiB> zeros{};
  std::array<char, 8 * kKiB> nowhere{};
  char* in = zeros.data();
  char* out = nowhere.data();
  size_t in_left = std::min(largest_piece_, zeros.size());
  size_t out_left = nowhere.size();
  iconv(converter_, &in, &in_left, &out, &out_left);
  iconv_close(converter_);
}

ByteView Utf16Decoder::update(ByteView units) {
  append(unread_, units);
  if (unread_.empty()) return {};
  largest_piece_ = std::max(largest_piece_, unread_.size());
  text_.resize(2 * unread_.size());
  char* in = reinterpret_cast<char*>(unread_.data());
  char* out = reinterpret_cast<char*>(text_.data());
  size_t in_left = unread_.size();
  size_t out_left = text_.size();
  while (iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    is_broken_ = true;
    *out++ = '?';
    --out_left;
    in += 2;
    in_left -= 2;
  }
  unread_.erase(unread_.begin(), unread_.end() - static_cast<ptrdiff_t>(in_left));
  return ByteView(text_).first(text_.size() - out_left);
}

ByteView Utf16Decoder::finish() {
  is_broken_ |= !unread_.empty();
  text_.assign(unread_.size() / 2, '?');
  if (unread_.size() % 2 != 0) text_.push_back(unread_.back());
  unread_.clear();
  return text_;
}

std::optional<SecretBytes> decode_text(ByteView bytes) {
  const Encoding encoding = Encoding::of(bytes);
  bytes = bytes.subspan(encoding.mark_size);
  if (encoding.form == Encoding::Form::kUtf8) return SecretBytes(bytes.begin(), bytes.end());
  Utf16Decoder decoder(encoding);
  const ByteView decoded = decoder.update(bytes);
  SecretBytes text(decoded.begin(), decoded.end());
  decoder.finish();
  return decoder.is_broken() ? std::nullopt : std::optional(std::move(text));
}

}  // namespace gcmcrypt
