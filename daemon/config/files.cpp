#include "daemon/config/files.h"

#include <cstring>

#include "base/text.h"
#include "daemon/config/config.h"

namespace gcmcrypt::daemon {
namespace {

void put_field(SecretBytes& to, ByteView field) {
  append(to, big_endian(static_cast<uint32_t>(field.size())));
  append(to, field);
}

ByteView take_field(ByteView& from) {
  const size_t size = from.size() < 4 ? 0 : load_big_endian<uint32_t>(from.data());
  if (from.size() < 4 + size) throw Error(Failure::kSystem, "the checked configuration is cut short");
  const ByteView field = from.subspan(4, size);
  from = from.subspan(4 + size);
  return field;
}

FileVersion version_of(const struct stat& status) {
  return {static_cast<int64_t>(status.st_dev),
          static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

}  // namespace

FileVersion version_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? version_of(status) : FileVersion();
}

File Files::open(const std::string& path) try {
  versions_[path] = version_of(path);
  if (kinds_ == Kinds::kAny) return File::open(path);
  File file = File::open(path, O_RDONLY | O_NONBLOCK);
  if (S_ISREG(file.status().st_mode) || path == "/dev/null") return file;
  throw Error(Failure::kUsage, file.name() + ": not a regular file, which a running daemon needs");
} catch (const Error& error) {
  throw error.restated(Failure::kUsage, error.what());
}

ByteView Files::config(const std::string& path) try {
  if (!read_.contains(path)) {
    const File file = open(path);
    read_[path] = {file.name(), file.status(), file.read_past(kMaxConfigSize)};
  }
  return read_[path].content;
} catch (const Error& error) {
  throw Error(Failure::kUsage, error.what(), "name the configuration with -c FILE");
}

const keys::KeyFile& Files::key_file(const std::string& path) {
  if (!read_.contains(path)) read_.emplace(path, keys::KeyFile::read(open(path)));
  return read_.at(path);
}

// Only the program that saved it restores it, so the layout need not last.
SecretBytes Files::save() const {
  SecretBytes saved;
  for (const auto& [path, file] : read_) {
    put_field(saved, as_bytes(path));
    put_field(saved, {reinterpret_cast<const uint8_t*>(&file.status), sizeof file.status});
    put_field(saved, file.content);
  }
  return saved;
}

Files Files::restore(ByteView saved) {
  Files files(Kinds::kRegular);
  while (!saved.empty()) {
    const std::string path(as_text(take_field(saved)));
    keys::KeyFile& file = files.read_[path];
    file.name = printable(path);
    const ByteView status = take_field(saved);
    std::memcpy(&file.status, status.data(), std::min(status.size(), sizeof file.status));
    append(file.content, take_field(saved));
    files.versions_[path] = version_of(file.status);
  }
  return files;
}

}  // namespace gcmcrypt::daemon
