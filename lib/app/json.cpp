#include "app/json.h"

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt {

// JSON escapes only the codes below a space, but terminals also act on others, so those are escaped too.
std::string json_text(const Json& value) {
  // Escaped too, so that a name with stray bytes stays ASCII.
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  const std::string json = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::string text;
  for (auto next = json.begin(); next != json.end();) {
    const auto first = next;
    next = std::find_if(first + 1, json.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
    const std::string_view character(first, next);
    if (static_cast<uint8_t>(*first) < 0x7f ||
        (printable(character) == character && character != kReplacement)) {
      text += character;
    } else {
      const std::string escaped = Json(character).dump(-1, ' ', true);
      text.append(escaped, 1, escaped.size() - 2);
    }
  }
  return text;
}

}  // namespace gcmcrypt
