// A file as text, between a BEGIN and an END line.
#pragma once

#include <functional>
#include <memory>

#include "io/base64.h"

namespace gcmcrypt::io {

inline constexpr size_t kMaxTextBeforeArmor = 64 * kKiB;

// Calls `write` with `out` itself or, if `armored`, with a sink that wraps what it is given.
void write_armored_if(bool armored, Sink& out, const std::function<void(Sink&)>& write);

class ArmorSource : public Base64Source {
 public:
  // `text` is in UTF-8, or a like encoding of one byte a character.
  using Base64Source::Base64Source;

  // Moves past the BEGIN line; false if none comes in time.
  bool find_start() { return find_begin_line(kMaxTextBeforeArmor); }
  // Whether there is more than white space outside the armor. Final once the end has been read.
  bool has_other_text() const { return has_other_text_; }

 private:
  bool skip_other_text() override;
  bool find_begin_line(uint64_t limit);

  bool has_other_text_ = false;
};

// If `raw` is UTF-16, its ASCII characters, with a stand-in for each other one. Otherwise null.
std::unique_ptr<Source> narrow_if_utf16(Source& raw);

}  // namespace gcmcrypt::io
