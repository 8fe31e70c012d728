// JSON for scripts and logs. Include it in sources only: it is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

namespace gcmcrypt {

// Objects keep their fields in the order given.
using Json = nlohmann::ordered_json;

// One line, without its newline, that is safe on a terminal: whatever printable() would escape is written
// as \uXXXX. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

}  // namespace gcmcrypt
