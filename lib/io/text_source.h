// A source of text as people save it.
#pragma once

#include "base/text.h"
#include "io/source.h"

namespace gcmcrypt::io {

class DecodedText : private Source {
 public:
  // Peeks at the first bytes of `raw`, which must outlive it.
  explicit DecodedText(Source& raw) : Source(raw.name()), raw_(raw), decoder_(raw.peek(4)) {}

  size_t unit_size() const { return decoder_.unit_size(); }
  // The text in UTF-8. What needs no decoding is not copied.
  Source& source() { return unit_size() == 1 ? raw_ : *this; }

 private:
  size_t fetch(MutableBytes buffer) override {
    while (unread_.empty() && !has_ended_) {
      const ByteView bytes = raw_.peek(1);
      has_ended_ = bytes.empty();
      unread_ = has_ended_ ? decoder_.finish() : decoder_.update(bytes);
      raw_.consume(bytes.size());
    }
    return move_front(unread_, buffer);
  }

  Source& raw_;
  TextDecoder decoder_;
  ByteView unread_;  // within decoder_
  bool has_ended_ = false;
};

}  // namespace gcmcrypt::io
