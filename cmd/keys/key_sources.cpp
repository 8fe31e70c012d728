#include "cmd/keys/key_sources.h"

#include <cstdlib>

#include "base/text.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {

keys::KeyFile KeySources::read(const std::string& path) try {
  keys::KeyFile file =
      descriptor_named(path) ? keys::KeyFile::read(open_named(path)) : keys::KeyFile::read(path);
  add(file.status);
  const bool is_stream = S_ISFIFO(file.status.st_mode) || S_ISSOCK(file.status.st_mode);
  if (path == "-" || is_stream) drained_.emplace(file.status);
  return file;
} catch (const Error& error) {
  throw error.restated(Failure::kUsage, error.what());
}

keys::KeyFile read_key_variable(const std::string& name, const std::string& option) {
  const char* value = std::getenv(name.c_str());
  // The error leaves out the name, since people often give the key itself by mistake.
  if (value == nullptr) {
    throw Error(Failure::kUsage, option + ": no environment variable has that name",
                "give the variable's name, without $");
  }
  const ByteView text = as_bytes(value);
  return {"$" + printable(name), {}, {text.begin(), text.end()}};
}

void warn_if_exposed(const keys::KeyFile& file) {
  if (file.is_readable_by_anyone()) warn(file.name + ": any user can read this secret; `chmod 600` it");
}

}  // namespace gcmcrypt::cmd
