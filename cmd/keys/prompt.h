#pragma once

#include <string>

#include "base/secret.h"

namespace gcmcrypt::cmd {

// Reads a line from the terminal itself, without echo, so that standard input stays free for data.
// With no terminal it is Failure::kUsage at once.
SecretBytes prompt_for_secret(const std::string& question);

}  // namespace gcmcrypt::cmd
