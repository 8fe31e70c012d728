// UTF-16 to UTF-8, by iconv.
#pragma once

#include <iconv.h>

#include "base/text.h"

namespace gcmcrypt {

// Takes text in pieces of any size. Each result lasts until the next call.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(Encoding encoding);
  Utf16Decoder(const Utf16Decoder&) = delete;
  Utf16Decoder& operator=(const Utf16Decoder&) = delete;
  ~Utf16Decoder();

  // Half of a surrogate pair becomes "?".
  ByteView update(ByteView units);
  // A lone last byte is passed on: tools that know no UTF-16 add a newline of one byte.
  ByteView finish();
  // Whether either of those happened.
  bool is_broken() const { return is_broken_; }

 private:
  iconv_t converter_;
  SecretBytes unread_;
  SecretBytes text_;
  size_t largest_piece_ = 0;
  bool is_broken_ = false;
};

}  // namespace gcmcrypt
