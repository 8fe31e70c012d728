#include "cmd/keys/key_sources.h"

#include <unistd.h>

#include "cmd/console.h"

namespace gcmcrypt::cmd {

keys::KeyFile KeySources::read(const std::string& path) {
  keys::KeyFile file = path == "-" ? keys::KeyFile::read(File::duplicate(STDIN_FILENO, "standard input"))
                                   : keys::KeyFile::read(path);
  add(file.status);
  if (path == "-" || S_ISFIFO(file.status.st_mode)) drained_.emplace(file.status);
  return file;
}

void warn_if_exposed(const keys::KeyFile& file) {
  if (file.is_readable_by_anyone()) warn(file.name + ": any user can read this secret; `chmod 600` it");
}

}  // namespace gcmcrypt::cmd
