#include "cmd/edit/rescue.h"

#include <unistd.h>

#include <cstdlib>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/staged_output.h"
#include "cmd/console.h"
#include "format/gcm/whole_file.h"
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

SecretBytes encrypted(io::Source& text, const format::Audience& audience, bool armor) {
  io::MemorySink sealed;
  text.seek(0);
  format::encrypt(text, sealed, audience, 1, {.armor = armor});
  return std::move(sealed.content);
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

Rescue::Rescue(std::string path, std::optional<format::Audience> audience, bool armor,
               std::string memory_directory)
    : path_(std::move(path)),
      audience_(std::move(audience)),
      armor_(armor),
      memory_directory_(std::move(memory_directory)) {
  // Now, so that all that it saves opens with the same keys.
  try {
    if (audience_) audience_->seal({});
  } catch (const Error& error) {
    warn(error.what());
    audience_.reset();
  }
  if (!audience_) make_key();
}

void Rescue::make_key() {
  const keys::AnyKey key = keys::AnyKey::generate(keys::kSharedKey);
  audience_.emplace().add(key);
  SecretBytes text = keys::to_text(key);
  text.push_back('\n');
  key_place_ = write_somewhere(text, ".key", false);
  if (key_place_) return;
  File::duplicate(STDERR_FILENO, "standard error").write(text);
  key_place_ = "the line above";
}

std::optional<std::string> Rescue::write_somewhere(ByteView content, const std::string& suffix,
                                                   bool may_go_beside) const {
  const char* chosen = std::getenv("TMPDIR");
  const std::string temporary = chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp";
  const std::string name = name_of(path_);
  const std::string places[] = {path_, join_path(temporary, name), join_path(memory_directory_, name)};
  for (const std::string& path : std::span(places).subspan(may_go_beside ? 0 : 1)) {
    try {
      return printable(write_beside(path, content, suffix));
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  return std::nullopt;
}

std::string Rescue::save(io::Source& text, const std::string& extension) {
  if (const auto place = write_somewhere(encrypted(text, *audience_, armor_), extension + ".gcm", true))
    return *place;
  write_message(std::string(as_text(encrypted(text, *audience_, true))));
  return "the armored block above";
}

}  // namespace gcmcrypt::cmd
