#include "daemon/config/files.h"

#include <glob.h>

#include <cstring>

#include "base/path.h"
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

constexpr size_t kMostIncluded = 8 * kMiB;
constexpr std::string_view kWildcards = "*?[";
// Marks a key of versions_ as a pattern. No path contains it, and glob() stops before it.
constexpr char kPatternMark = '\0';

// Each ends with a zero byte. A directory that cannot be read must not pass for one without tunnels.
std::optional<std::string> names_matching(const std::string& pattern) {
  glob_t found{};
  const auto is_fatal = [](const char*, int error) { return error == ENOENT || error == ENOTDIR ? 0 : 1; };
  const int result = glob(pattern.c_str(), 0, is_fatal, &found);
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (result != 0 && result != GLOB_NOMATCH) return std::nullopt;
  std::string names;
  for (const char* name : std::span(found.gl_pathv, found.gl_pathc)) names.append(name).push_back('\0');
  return names;
}

FileVersion version_of(const std::string& path) {
  if (path.ends_with(kPatternMark)) return names_matching(path).value_or("unreadable");
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  const std::array<int64_t, 7> fields = {static_cast<int64_t>(status.st_dev),
                                         static_cast<int64_t>(status.st_ino),
                                         status.st_size,
                                         status.st_ctim.tv_sec,
                                         status.st_ctim.tv_nsec,
                                         status.st_mtim.tv_sec,
                                         status.st_mtim.tv_nsec};
  return {reinterpret_cast<const char*>(fields.data()), sizeof fields};
}

}  // namespace

FileVersions look_again(FileVersions versions) {
  for (auto& [path, version] : versions) version = version_of(path);
  return versions;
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

ByteView Files::read_config(const std::string& path) {
  if (!read_.contains(path)) {
    const File file = open(path);
    read_[path] = {file.name(), file.status(), file.read_past(kMaxConfigSize)};
  }
  return read_[path].content;
}

ByteView Files::config(const std::string& path) try { return read_config(path); } catch (const Error& error) {
  throw Error(Failure::kUsage, error.what(), "name the configuration with -c FILE");
}

std::map<std::string, ByteView> Files::configs(const std::string& directory, const std::string& pattern) {
  const auto inside = [&](const std::string& base) {
    return pattern.starts_with('/') ? pattern : join_path(base, pattern);
  };
  std::map<std::string, ByteView> found;
  const auto add = [&](const std::string& path) {
    included_ += path.size() + (found[path] = read_config(path)).size();
    if (included_ > kMostIncluded)
      throw Error(Failure::kUsage, printable(path) + ": the included files have over 8 MiB together",
                  "a long list of peers belongs in a peers_file");
  };
  if (pattern.find_first_of(kWildcards) == std::string::npos) {
    add(inside(directory));
    return found;
  }
  std::string escaped;
  for (const char c : directory)
    escaped += c == '\\' || kWildcards.find(c) != kWildcards.npos ? std::string{'\\', c} : std::string{c};
  const std::string whole = inside(escaped) + kPatternMark;
  if (!versions_.contains(whole)) {
    const auto names = names_matching(whole);
    versions_[whole] = names.value_or("unreadable");
    if (!names)
      throw Error(Failure::kUsage, printable(inside(directory)) + ": cannot read a directory on that path");
  }
  for (std::string_view names = versions_[whole]; !names.empty();) add(std::string(take_until(names, '\0')));
  return found;
}

const keys::KeyFile& Files::key_file(const std::string& path) {
  if (!read_.contains(path)) read_.emplace(path, keys::KeyFile::read(open(path)));
  return read_.at(path);
}

void Files::assume(const std::string& path, ByteView content) {
  read_[path] = {.name = printable(path), .content = {content.begin(), content.end()}};
}

// Only the program that saved it restores it, so the layout need not last.
SecretBytes Files::save() const {
  SecretBytes saved;
  for (const auto& [path, version] : versions_) {
    const keys::KeyFile file = read_.contains(path) ? read_.at(path) : keys::KeyFile();
    const ByteView status(reinterpret_cast<const uint8_t*>(&file.status), sizeof file.status);
    for (const ByteView field : {as_bytes(path), as_bytes(version), status, ByteView(file.content)})
      put_field(saved, field);
  }
  return saved;
}

Files Files::restore(ByteView saved) {
  Files files(Kinds::kRegular);
  while (!saved.empty()) {
    const std::string path(as_text(take_field(saved)));
    files.versions_[path] = as_text(take_field(saved));
    keys::KeyFile& file = files.read_[path];
    file.name = printable(path);
    const ByteView status = take_field(saved);
    std::memcpy(&file.status, status.data(), std::min(status.size(), sizeof file.status));
    append(file.content, take_field(saved));
  }
  return files;
}

}  // namespace gcmcrypt::daemon
