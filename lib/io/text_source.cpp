#include "io/text_source.h"

namespace gcmcrypt::io {
namespace {

class Utf16Source : public Source {
 public:
  Utf16Source(Source& raw, Encoding encoding) : Source(raw.name()), raw_(raw), decoder_(encoding) {}

 private:
  size_t fetch(MutableBytes buffer) override {
    for (bool ended = false; unread_.empty() && !ended;) {
      const ByteView units = raw_.peek(1);
      ended = units.empty();
      unread_ = ended ? decoder_.finish() : decoder_.update(units);
      raw_.consume(units.size());
    }
    return move_front(unread_, buffer);
  }

  Source& raw_;
  Utf16Decoder decoder_;
  ByteView unread_;  // within decoder_
};

}  // namespace

DecodedText::DecodedText(Source& raw) : raw_(raw), encoding_(Encoding::of(raw.peek(4))) {
  if (encoding_.form != Encoding::Form::kUtf8) decoded_ = std::make_unique<Utf16Source>(raw, encoding_);
}

}  // namespace gcmcrypt::io
