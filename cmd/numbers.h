// Numbers as users write and read them. Errors are Failure::kUsage and name `option`.
#pragma once

#include <string>

#include "format/gcm/range.h"

namespace gcmcrypt::cmd {

// Decimal digits only.
uint64_t parse_count(std::string_view text, std::string_view option, uint64_t least, uint64_t most);
// Bytes, or with K, M, G or T (also KiB, MiB, ...), which are powers of 1024.
uint64_t parse_size(std::string_view text, std::string_view option);
// START[:LENGTH], both sizes; START may be negative.
format::Range parse_range(std::string_view text);

// "1.5 GiB".
std::string format_size(double bytes);

}  // namespace gcmcrypt::cmd
