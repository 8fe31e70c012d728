#include "cmd/readers/lockout.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/commit/file_system.h"
#include "cmd/console.h"
#include "format/gcm/own_key.h"

namespace gcmcrypt::cmd {
namespace {

using format::SlotType;

size_t count_readers(const format::Header& header) {
  return static_cast<size_t>(std::ranges::count_if(
      header.slots(), [](const format::Slot& slot) { return holds_file_key(slot.type); }));
}

size_t count_readers(const format::Audience& audience) {
  return audience.keys().size() + (audience.has_passphrase() ? 1 : 0);
}

bool has_same_slots(const format::Header& header, const format::Audience& audience) {
  const auto is_as_often = [&](const format::Slot& slot) {
    return !holds_file_key(slot.type) || header.count(slot.type) == audience.count(slot.type);
  };
  return count_readers(header) == count_readers(audience) &&
         std::ranges::all_of(header.slots(), is_as_often) &&
         (header.find(SlotType::kSender) != nullptr) == audience.has_sender();
}

}  // namespace

void refuse_to_remove_key(io::Source& input, const format::Audience& audience, bool force) {
  const format::KeyHeld held = format::key_held_in(input, audience);
  if (held == format::KeyHeld::kRecipientsKey) {
    throw Error(Failure::kUsage,
                input.name() + ": it holds a key that opens this run's outputs, so it is never removed",
                "keep it outside the files that you encrypt");
  }
  const bool has_another_way_in = audience.has_passphrase() || audience.count(SlotType::kShared) != 0;
  if (held == format::KeyHeld::kNone || force || has_another_way_in) return;
  const std::string what =
      held == format::KeyHeld::kLockedKey ? "may be a locked key file" : "holds a plugin's identity";
  throw Error(
      Failure::kUsage,
      input.name() + ": it " + what + ", perhaps the only key to this run's outputs, so it is not removed",
      "if the outputs open without it, use -f");
}

void refuse_to_lose_readers(const KeyLoader& loader) {
  if (!loader.has_passed_over()) return;
  throw Error(
      Failure::kUsage,
      "a listed key was passed over, and its owner could not read the outputs, so --remove does nothing",
      "correct that line, or put # before it");
}

void warn_of_fewer_readers(const std::string& path, const format::Audience& audience) try {
  io::FileSource old(File::open(path, O_RDONLY | O_NONBLOCK));
  const size_t before = count_readers(format::Reader(old).header());
  if (before <= count_readers(audience)) return;
  warn_once(old.name(), "it had " + counted(before, "reader") + ", and its replacement has " +
                            std::to_string(count_readers(audience)) + "; `gcmcrypt edit` keeps them all");
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  // What is not ours, or cannot be read, has no readers to count.
}

SkippedOutputs::SkippedOutputs(KeyLoader& loader, const format::Audience& audience)
    : loader_(loader), audience_(audience) {
  for (const keys::AnyKey& key : loader.secret_keys(loader.options().list)) {
    if (key.is(keys::kPluginKey)) continue;  // it could ask for a touch
    keyring_.add(key);
    own_.insert(key.public_half());
  }
}

bool SkippedOutputs::is_up_to_date(const std::string& path, uint64_t size) try {
  io::FileSource source(File::open(path, O_RDONLY | O_NONBLOCK));
  format::Reader reader(source);
  if (reader.measure_data() != size) return false;
  if (has_warned_) return true;
  if (const auto sign = sign_of_other_readers(reader, path, source.status());
      sign && !has_warned_.exchange(true)) {
    warn(source.name() + ": it and others that --update skips may have other readers, since " + *sign +
         "; `gcmcrypt rekey` changes them");
  }
  return true;
} catch (const Error&) {
  return false;
}

std::optional<std::string> SkippedOutputs::sign_of_other_readers(format::Reader& reader,
                                                                 const std::string& path,
                                                                 const struct stat& status) {
  if (!has_same_slots(reader.header(), audience_)) return "its slots differ in kind or number";
  if (!keys_fit(reader)) return "it was not written for the given keys";
  if (!passphrase_fits(reader.header(), reader.records().name())) return "the passphrase does not open it";
  // An output takes its input's mtime, so only the ctime says when it was written.
  if (!FileSystem::of(directory_of(path)).keeps_ctime) return std::nullopt;
  // A file system that keeps whole seconds has rounded it down.
  const std::pair written(status.st_ctim.tv_sec + (status.st_ctim.tv_nsec == 0 ? 1 : 0),
                          status.st_ctim.tv_nsec);
  if (const auto& newest = loader_.newest_file(); newest && written < newest->mtime) {
    return newest->name + " is newer";
  }
  return std::nullopt;
}

bool SkippedOutputs::keys_fit(format::Reader& reader) const try {
  if (own_.empty()) return true;
  const format::UnlockedFile file(reader, keyring_);
  std::set<keys::AnyKey> found;
  for (const format::FileReader& other : file.identify_readers(false)) {
    if (!other.key) continue;
    if (!audience_.contains(*other.key)) return false;
    found.insert(*other.key);
  }
  return std::ranges::includes(found, own_, std::less<>());
} catch (const Error&) {
  return false;
}

// Only one file is tried, since the files of each earlier run would cost another Argon2.
bool SkippedOutputs::passphrase_fits(const format::Header& header, const std::string& name) try {
  if (!audience_.has_passphrase() || has_tried_passphrase_.test_and_set()) return true;
  format::Keyring keyring;
  keyring.allow_costly_kdf = loader_.options().allow_costly_kdf;
  keyring.passphrase = [this]() -> keys::Passphrase& { return loader_.passphrase().get(Ask::kOnce); };
  keyring.open(header, name);
  return true;
} catch (const Error& error) {
  return error.failure() != Failure::kWrongKey;
}

}  // namespace gcmcrypt::cmd
