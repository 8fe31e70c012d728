#include "cmd/edit/rescue.h"

#include <cstdio>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/staged_output.h"
#include "cmd/console.h"
#include "cmd/process/environment.h"
#include "format/gcm/reader.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

// Leaves room for the suffix within a name's 255 bytes.
constexpr size_t kLongestStem = 220;

// A file that has gone, or is not one of ours, has shut nobody out.
bool is_shut_out(const std::string& path, const format::Keyring& keyring) try {
  io::FileSource file(File::open(path, O_RDONLY | O_NONBLOCK));
  const format::Reader reader(file);
  keyring.open(reader.header(), file.name());
  return false;
} catch (const Error& error) {
  return error.failure() != Failure::kDamaged && error.system_errno() != ENOENT;
}

// Returns the name that it took.
std::string write_beside(const std::string& path, ByteView content, const std::string& suffix) {
  const std::string name = name_of(path);
  const std::string stem =
      path.substr(0, path.size() - name.size()) + name.substr(0, kLongestStem) + ".edit-";
  for (unsigned number = 1;; ++number) {
    std::string target = stem + std::to_string(number);
    target += suffix;
    try {
      FileOutput output = FileOutput::create(target, Content::kPlaintext);  // for its mode, 0600
      output.sink().write(content);
      output.commit();
      return target;
    } catch (const Error& error) {
      if (error.system_errno() != EEXIST) throw;
    }
  }
}

std::optional<std::string> write_somewhere(std::span<const std::string> places, ByteView content,
                                           const std::string& suffix) {
  for (const std::string& path : places) {
    try {
      return printable(write_beside(path, content, suffix));
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  return std::nullopt;
}

SecretBytes armored(ByteView sealed) {
  io::MemorySink text;
  io::ArmorSink armor(text);
  armor.write(sealed);
  armor.finish();
  return std::move(text.content);
}

}  // namespace

std::optional<format::Audience> own_audience(const std::string& path, const format::UnlockedHeader& opened,
                                             const format::Keyring& keyring,
                                             const std::shared_ptr<format::Plugins>& plugins) try {
  format::Audience audience(plugins);
  format::Keyring shared_secret;
  if (const keys::AnyKey* key = opened.opened_with()) {
    audience.add(*key);
    if (!key->is(keys::kSharedKey)) return audience;
    shared_secret.add(*key);
  } else {
    const format::Slot& slot = *opened.header().find(format::SlotType::kPassphrase);
    audience.set_passphrase(keyring.passphrase(), format::argon2_parameters_of(slot).cost);
    shared_secret.passphrase = keyring.passphrase;
    shared_secret.allow_costly_kdf = keyring.allow_costly_kdf;
  }
  return is_shut_out(path, shared_secret) ? std::nullopt : std::optional(std::move(audience));
} catch (const Error&) {
  return std::nullopt;
}

Rescue::Rescue(std::string path, const format::Audience& audience, bool armor)
    : path_(std::move(path)), audience_(audience), armor_(armor) {
  encryptor_.emplace(sealed_, audience, format::WriteOptions{}, printable(path_));
}

void Rescue::change_audience(std::optional<format::Audience> audience) {
  audience_ = std::move(audience);
  encryptor_.reset();
}

// The first is beside the file.
std::vector<std::string> Rescue::places(const std::string& memory_directory) const {
  const std::string temporary = variable_or("TMPDIR", "/var/tmp");
  return {path_, join_path(temporary, name_of(path_)), join_path(memory_directory, name_of(path_))};
}

void Rescue::start_file(const std::string& memory_directory) {
  const auto start = [&] {
    sealed_.content.clear();
    encryptor_.emplace(sealed_, *audience_, format::WriteOptions{}, printable(path_));
  };
  try {
    if (audience_) return start();
  } catch (const Error& error) {
    warn(error.what());
  }
  const keys::AnyKey key = keys::AnyKey::generate(keys::kSharedKey);
  SecretBytes text = keys::to_text(key);
  text.push_back('\n');
  const std::vector<std::string> all = places(memory_directory);
  key_place_ = write_somewhere(std::span(all).subspan(1), text, ".key");
  if (!key_place_) {
    std::fwrite(text.data(), 1, text.size(), stderr);
    key_place_ = "the line above";
  }
  audience_.emplace().add(key);
  start();
}

std::string Rescue::save(io::Source& text, const std::string& extension,
                         const std::string& memory_directory) {
  if (!encryptor_) start_file(memory_directory);
  text.seek(0);
  for (ByteView part; !(part = text.peek(1)).empty(); text.consume(part.size())) encryptor_->update(part);
  encryptor_->finish();
  encryptor_.reset();

  const SecretBytes content = armor_ ? armored(sealed_.content) : sealed_.content;
  if (const auto place = write_somewhere(places(memory_directory), content, extension + ".gcm"))
    return *place;
  write_message(std::string(as_text(armored(sealed_.content))));
  return "the armored block above";
}

}  // namespace gcmcrypt::cmd
