// A source of text as people save it.
#pragma once

#include <memory>

#include "base/utf16.h"
#include "io/source.h"

namespace gcmcrypt::io {

class DecodedText {
 public:
  // Peeks at the first bytes of `raw`, which must outlive it.
  explicit DecodedText(Source& raw);

  Encoding encoding() const { return encoding_; }
  // `raw` itself, unless that is UTF-16: then its text in UTF-8.
  Source& source() { return decoded_ ? *decoded_ : raw_; }

 private:
  Source& raw_;
  Encoding encoding_;
  std::unique_ptr<Source> decoded_;
};

}  // namespace gcmcrypt::io
