// Text from outside: decoding it as people save it, and showing it safely.
#pragma once

#include <optional>
#include <string>

#include "base/secret.h"

namespace gcmcrypt {

// For terminals and logs: escapes control codes and invalid UTF-8, and hides any secret key, since
// people paste keys where file names belong. Applying it twice changes nothing more.
std::string printable(std::string_view text);

// A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

// "1 file", "2 files".
std::string counted(uint64_t count, std::string_view noun);

bool is_utf8(std::string_view text);
// UTF-8 with no control characters but tab, CR and LF.
bool is_plain_text(std::string_view text);

struct Encoding {
  enum class Form { kUtf8, kUtf16Little, kUtf16Big };

  // Judges by a byte order mark, or by the zeros that ASCII has in UTF-16. Four bytes are enough.
  static Encoding of(ByteView start);

  size_t unit_size() const { return form == Form::kUtf8 ? 1 : 2; }
  uint16_t unit_at(const uint8_t* bytes) const;

  Form form = Form::kUtf8;
  size_t mark_size = 0;
};

// Drops a byte order mark and turns UTF-16 into UTF-8. Gives nothing for broken UTF-16; other bytes
// pass unchecked.
std::optional<SecretBytes> decode_text(ByteView bytes);

// Lower-case digits. Not for secrets.
std::string to_hex(ByteView bytes);
// Gives nothing unless `text` is pairs of digits, in either case. Constant-time.
std::optional<SecretBytes> from_hex(std::string_view text);

// Text pasted from the web brings no-break and zero-width spaces; joined files, byte order marks.
inline constexpr std::string_view kBlanks[] = {" ",        "\t",           "\r",          "\n",
                                               "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

std::string_view trim(std::string_view text);

}  // namespace gcmcrypt
