#include "io/armor.h"

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace gcmcrypt::io {
namespace {

constexpr std::string_view kBeginLine = "-----BEGIN GCMCRYPT FILE-----";
constexpr std::string_view kEndLine = "-----END GCMCRYPT FILE-----";
constexpr std::string_view kMailQuote = ">";

class Utf16Source : public Source {
 public:
  Utf16Source(Source& raw, Encoding encoding) : Source(raw.name()), raw_(raw), encoding_(encoding) {}

 private:
  size_t fetch(MutableBytes buffer) override {
    const ByteView units = raw_.peek(2);
    const size_t count = std::min(units.size() / 2, buffer.size());
    for (size_t i = 0; i < count; ++i) {
      const uint16_t unit = encoding_.unit_at(&units[2 * i]);
      const bool blank = unit == 0xa0 || unit == 0x200b || unit == 0xfeff;
      buffer[i] = static_cast<uint8_t>(unit < 0x80 ? unit : blank ? ' ' : '?');
    }
    raw_.consume(2 * count);
    // A lone last byte is passed on: tools that know no UTF-16 add a newline of one byte.
    return count != 0 ? count : raw_.read_some(buffer);
  }

  Source& raw_;
  Encoding encoding_;
};

}  // namespace

void write_armored_if(bool armored, Sink& out, const std::function<void(Sink&)>& write) {
  if (!armored) return write(out);
  out.write(as_bytes(std::string(kBeginLine) + '\n'));
  Base64Sink body(out);
  write(body);
  body.finish();
  out.write(as_bytes(std::string(kEndLine) + '\n'));
}

std::unique_ptr<Source> narrow_if_utf16(Source& raw) {
  const Encoding encoding = Encoding::of(raw.peek(4));
  if (encoding.form == Encoding::Form::kUtf8) return nullptr;
  return std::make_unique<Utf16Source>(raw, encoding);
}

bool ArmorSource::find_begin_line(uint64_t limit) {
  bool at_line_start = true;
  while (text().position() <= limit && !text().peek(1).empty()) {
    if (text().consume_if(kBeginLine)) {
      // Within a sentence it is only being mentioned.
      if (at_line_start || text().starts_with("\n") || text().starts_with("\r")) return true;
      continue;
    }
    at_line_start |= text().starts_with("\n") || text().starts_with("\r");
    if (skip_blank()) continue;
    at_line_start &= text().starts_with(kMailQuote);
    has_other_text_ = true;
    // Within a line, only its end or a marker matters.
    const std::string_view rest = as_text(text().peek(1));
    text().consume(at_line_start ? 1 : std::min(rest.find_first_of("-\r\n", 1), rest.size()));
  }
  return false;
}

bool ArmorSource::skip_other_text() {
  if (skip_blank() || text().consume_if(kMailQuote)) return true;
  const bool ended = text().consume_if(kEndLine);
  if (ended ? find_begin_line(std::numeric_limits<uint64_t>::max()) : text().starts_with(kBeginLine)) {
    throw damaged("the armor has a second BEGIN line", "save each armored block as a file of its own");
  }
  if (ended) return false;
  if (kEndLine.starts_with(trim(as_text(text().peek(kEndLine.size()))))) {
    throw damaged("truncated: the armor has no END line", "copy the text again, down to its last line");
  }
  throw damaged(
      "the armor is damaged: character " + std::to_string(text().position()) + " does not belong there",
      "copy the text again, unchanged, from its BEGIN line to its END line");
}

}  // namespace gcmcrypt::io
