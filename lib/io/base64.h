// Streaming base64 for ciphertext. It uses tables, so it is not for secrets.
#pragma once

#include "io/sink.h"
#include "io/source.h"

namespace gcmcrypt::io {

// Writes padded standard base64 in lines of 64, each ended by LF, or else with no LF at all.
class Base64Sink : public Sink {
 public:
  explicit Base64Sink(Sink& text, bool on_one_line = false) : text_(text), line_end_(on_one_line ? 0 : 1) {}

  void write(ByteView bytes) override;
  void expect(uint64_t size) override { text_.expect(size / 3 * 4); }
  // Writes the last, short line.
  void finish();

 private:
  Sink& text_;
  size_t line_end_;  // its size
  Bytes pending_;    // less than a line
  Bytes lines_;
};

// Decodes padded standard base64, with ASCII white space anywhere.
class Base64Decoder {
 public:
  // Stops at any other character, or after 128 KiB. Returns how much of `text` it used.
  size_t decode(ByteView text);
  // What the last call gave.
  ByteView decoded() const { return ByteView(decoded_).first(decoded_size_); }
  // Failure::kDamaged, naming `name`, if the text ended within a group of four.
  void require_whole(const std::string& name) const;

 private:
  bool decode_one(uint8_t character, uint8_t*& out);

  Bytes decoded_;
  size_t decoded_size_ = 0;
  uint32_t bits_ = 0;
  unsigned group_size_ = 0;  // characters seen of the current four
  bool padded_ = false;
};

// Base64 with nothing around it but blanks.
class Base64Source : public Source {
 public:
  explicit Base64Source(Source& text) : Source(text.name()), text_(text) {}

 private:
  size_t fetch(MutableBytes buffer) override;

  Source& text_;
  Base64Decoder decoder_;
  ByteView unread_;  // within decoder_
};

}  // namespace gcmcrypt::io
