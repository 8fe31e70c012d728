// A file as text, between a BEGIN and an END line.
#pragma once

#include <functional>

#include "io/base64.h"
#include "io/text_source.h"

namespace gcmcrypt::io {

// Writes the BEGIN line when it is made.
class ArmorSink : public Sink {
 public:
  explicit ArmorSink(Sink& text);

  void write(ByteView bytes) override { body_.write(bytes); }
  void expect(uint64_t size) override { body_.expect(size); }
  // Writes the last line of base64, and the END line.
  void finish();

 private:
  Sink& text_;
  Base64Sink body_;
};

// Finds and decodes armor in UTF-8, or a like encoding. It does no I/O. Errors are Failure::kDamaged, start
// with `name`, and come only once all that precedes the fault has been returned.
class ArmorDecoder {
 public:
  // `unit_size` is that of the encoding that the text was saved in.
  ArmorDecoder(std::string name, size_t unit_size);

  struct Step {
    size_t used;     // 0 if it needs more text, or there is nothing more to decode
    ByteView bytes;  // lasts until the next step
  };
  // `text` starts with all that earlier steps have not used. `is_last` if no more will come.
  Step step(ByteView text, bool is_last);

  bool has_begun() const { return phase_ == Phase::kBody || phase_ == Phase::kAfter; }
  // No BEGIN line came in the first 64 KiB.
  bool is_absent() const { return phase_ == Phase::kAbsent; }
  // Whether there is more than white space outside the armor. Final after the last step.
  bool has_other_text() const { return has_other_text_; }

 private:
  enum class Phase { kBefore, kAbsent, kBody, kAfter };

  size_t skip_outside(std::string_view text);
  size_t skip_inside(std::string_view text);
  void finish();
  Error second_begin_line() const;

  std::string name_;
  uint64_t last_start_;  // of the BEGIN line
  Phase phase_ = Phase::kBefore;
  uint64_t position_ = 0;
  bool at_line_start_ = true;
  bool has_other_text_ = false;
  Base64Decoder base64_;
};

// The file within the armor in `raw`, however that text was saved.
class ArmorSource : public Source {
 public:
  explicit ArmorSource(Source& raw)
      : Source(raw.name()), text_(raw), decoder_(raw.name(), text_.unit_size()) {}

  // Moves past the BEGIN line; false if none comes in time.
  bool find_start();
  bool has_other_text() const { return decoder_.has_other_text(); }

 private:
  size_t fetch(MutableBytes buffer) override;
  // False at the end.
  bool step();

  DecodedText text_;
  ArmorDecoder decoder_;
  ByteView unread_;  // within decoder_
};

// The same for text that is pushed in pieces of any size.
class ArmorFilter {
 public:
  // `start` shows the encoding: update() still needs it.
  ArmorFilter(std::string name, ByteView start, std::function<void(ByteView)> out);

  void update(ByteView raw);
  void finish();
  bool is_absent() const { return decoder_.is_absent(); }

 private:
  void decode(ByteView text, bool is_last);

  TextDecoder text_;
  ArmorDecoder decoder_;
  std::function<void(ByteView)> out_;
  Bytes unused_;
};

}  // namespace gcmcrypt::io
