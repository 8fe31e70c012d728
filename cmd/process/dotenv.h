// Files of NAME=VALUE lines.
#pragma once

#include <string>

#include "base/secret.h"

namespace gcmcrypt::cmd {

// Each entry is NAME=VALUE and then a zero byte, in the file's order. gcmcrypt(1) has the syntax. What cannot
// be read is Failure::kUsage, which gives `name` and the line's number, and none of the text.
std::vector<SecretBytes> parse_dotenv(ByteView content, const std::string& name);

}  // namespace gcmcrypt::cmd
