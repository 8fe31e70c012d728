// Cutting a key file's text into lines and words. Private to this folder.
#pragma once

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt::keys {

// Any line ending will do. The line comes without the blanks around it.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
  return trim(line);
}

// A word ends at a blank, a "#", or anything outside ASCII, such as a no-break space. It is empty only if
// `text` is.
inline std::string_view take_word(std::string_view& text) {
  const auto ends_word = [](uint8_t byte) { return byte <= ' ' || byte >= 0x80 || byte == '#'; };
  const auto size = static_cast<size_t>(std::ranges::find_if(text, ends_word) - text.begin());
  const std::string_view word = text.substr(0, std::max<size_t>(size, 1));
  text = trim(text.substr(word.size()));
  return word;
}

// A secret key may have blanks within it only in a small text file. find_secrets() must see every key that
// works, and would be slow if it looked for such keys in all that --remove takes.
inline bool may_be_typed(std::string_view file) {
  return file.size() <= 16 * kKiB && file.find('\0') == std::string_view::npos;
}

inline std::string_view without_comment(std::string_view text) {
  return trim(text.substr(0, text.find('#')));
}

}  // namespace gcmcrypt::keys
