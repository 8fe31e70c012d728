// Streaming base64 for ciphertext. It uses tables, so it is not for secrets.
#pragma once

#include "io/sink.h"
#include "io/source.h"

namespace gcmcrypt::io {

// Writes padded standard base64 in lines of 64, each ended by LF.
class Base64Sink : public Sink {
 public:
  explicit Base64Sink(Sink& text) : text_(text) {}

  void write(ByteView bytes) override;
  // Writes the last, short line.
  void finish();

 private:
  Sink& text_;
  Bytes pending_;  // less than a line
  Bytes lines_;
};

// Decodes base64 with ASCII white space anywhere. What else may occur, and how it ends, is the subclass's.
class Base64Source : public Source {
 public:
  explicit Base64Source(Source& text) : Source(text.name()), text_(text) {}

 protected:
  Source& text() { return text_; }
  // Consumes one of kBlanks, if one comes next.
  bool skip_blank();

 private:
  // Called where the text ends or is not base64. Either consumes something and returns true, returns false
  // for a proper end, or throws.
  virtual bool skip_other_text() = 0;

  size_t fetch(MutableBytes buffer) override;
  // Fills unread_, and returns how much of `text` it could use.
  size_t decode(ByteView text);
  bool decode_one(uint8_t character, uint8_t*& out);

  Source& text_;
  Bytes decoded_;
  ByteView unread_;  // within decoded_
  uint32_t bits_ = 0;
  unsigned group_size_ = 0;  // characters seen of the current four
  bool padded_ = false;
};

}  // namespace gcmcrypt::io
