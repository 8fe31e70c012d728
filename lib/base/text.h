// Text from outside: decoding it as people save it, and showing it safely.
#pragma once

#include <charconv>
#include <optional>
#include <string>

#include "base/secret.h"

namespace gcmcrypt {

// For terminals and logs: escapes control codes and invalid UTF-8, and hides any secret key, since
// people paste keys where file names belong. Applying it twice changes nothing more.
std::string printable(std::string_view text);

template <class List, class Format>
std::string joined(const List& list, std::string_view separator, Format format) {
  std::string text;
  for (const auto& item : list) text.append(text.empty() ? "" : separator).append(format(item));
  return text;
}

// "1 file", "2 files".
std::string counted(uint64_t count, std::string_view noun);

bool is_utf8(std::string_view text);
// UTF-8 with no control characters but tab, CR and LF.
bool is_plain_text(std::string_view text);

// Judges by a byte order mark, or by the zeros that ASCII has in UTF-16. Four bytes are enough.
bool is_utf16(ByteView start);

// A text file's content in UTF-8, with no byte order mark. Gives nothing for broken UTF-16; other bytes pass
// unchecked.
std::optional<SecretBytes> decode_text(ByteView bytes);
// The same, but what is broken is Failure::kUsage, naming `where`.
SecretBytes decode_text(ByteView bytes, const std::string& where);

// For ASCII among other text, such as armor in a mail, that comes in pieces of any size. It refuses nothing,
// keeps a byte order mark, and may garble what lies outside the Basic Multilingual Plane.
class TextDecoder {
 public:
  // `start` is only looked at: update() still needs it.
  explicit TextDecoder(ByteView start);

  // The bytes that an ASCII character takes. If that is one, update() changes nothing.
  size_t unit_size() const { return unit_size_; }
  // The result lasts until the next call, and no longer than `bytes`.
  ByteView update(ByteView bytes);
  // A lone last byte, such as the newline that `echo >>` adds.
  ByteView finish() const { return unread_; }

 private:
  size_t unit_size_;
  bool is_big_endian_;
  SecretBytes unread_;
  SecretBytes text_;
};

// Lower-case digits. Not for secrets.
std::string to_hex(ByteView bytes);
// Gives nothing unless `text` is pairs of digits, in either case. Constant-time.
std::optional<SecretBytes> from_hex(std::string_view text);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
// Text pasted from the web brings no-break and zero-width spaces; joined files, byte order marks.
inline constexpr std::string_view kBlanks[] = {" ",        "\t",           "\r",          "\n",
                                               "\xc2\xa0", "\xe2\x80\x8b", kByteOrderMark};

std::string_view trim(std::string_view text);

// Gives what precedes the first `separator`, or all of `text`, and drops that and the separator.
std::string_view take_until(std::string_view& text, char separator);

// Gives nothing unless all of `text` is one number that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return value;
}

}  // namespace gcmcrypt
