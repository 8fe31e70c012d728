// File names as plain bytes, and what is at them.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

namespace gcmcrypt {

// "." for a name without a slash.
std::string directory_of(const std::string& path);
std::string name_of(const std::string& path);
std::string join_path(const std::string& directory, const std::string& name);

// Absolute and free of links. The file must exist.
std::string real_path(const std::string& path);

enum class Links { kFollow, kKeep };
// Gives nothing if there is no such file, and throws if that cannot be known.
std::optional<struct stat> status_of(const std::string& path, Links links);
// The same, but any failure gives nothing.
std::optional<struct stat> try_status_of(const std::string& path, Links links);
// S_IFREG, S_IFDIR and so on, or 0 if it cannot be examined.
mode_t type_of(const std::string& path, Links links);

}  // namespace gcmcrypt
