// What a mistyped name was meant to be.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace gcmcrypt {

// The name that is fewest edits from `typed`, if that is few, or else the first that starts with it.
std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names);

}  // namespace gcmcrypt
