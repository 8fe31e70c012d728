#include "cmd/readers/rewrite.h"

#include "base/text.h"
#include "cmd/batch/summary.h"
#include "cmd/console.h"
#include "cmd/keys/audience.h"
#include "keys/kinds/plugin.h"

namespace gcmcrypt::cmd {
namespace {

using format::FileReader;
using format::SlotType;

constexpr const char* kNameTheNewSet = "name the whole new set, with `gcmcrypt rekey --new-...`";

bool is_bare_plugin(const FileReader& reader) { return reader.key && keys::is_bare_plugin_name(*reader.key); }

bool opens_slot(const format::Keyring& keyring, const format::UnlockedHeader& file, size_t slot) try {
  return keyring.open_slot(file.header(), slot, file.name()).has_value();
} catch (const Error&) {
  return false;  // a passphrase that costs too much to try
}

void warn_of_own_loss(const std::string& name, const keys::AnyKey& key, const Names& names) {
  warn_once(name, "the key that opened it loses access: " + names.in_brief(key.public_half()));
}

// A name stands for every key that has it, since one person may have several.
std::set<keys::AnyKey> keys_named(const Words& words, const NamedKeys& listed) {
  std::set<keys::AnyKey> found;
  for (const std::string& word : words) {
    bool is_name = false;
    for (const auto& entry : listed) {
      if (entry.name.empty() || entry.name != trim(word)) continue;
      found.insert(entry.key);
      is_name = true;
    }
    try {
      if (!is_name) found.insert(keys::parse_listed_key(word, "--drop"));
    } catch (const Error& error) {
      if (error.reason() != Reason::kNotAKey) throw;
      throw Error(Failure::kUsage, "--drop: not a key, nor a name that -R gives: " + printable(word),
                  "give a public key, or all that follows it in the file of -R");
    }
  }
  return found;
}

// A header must never choose a program for us to run, so a plugin must be one that the user has a key of.
bool may_run_plugin_of(const keys::AnyKey& recipient, const format::Keyring& keyring) {
  const std::string name = keys::plugin_name(recipient);
  const auto identity = keys::parse_bare_plugin_name(std::string(keys::kPluginRecipientStart) + name);
  return keys::is_tag_helper(name) || (identity && keyring.owns(*identity));
}

}  // namespace

Dropped parse_dropped(const Words& words) {
  Dropped dropped;
  for (const std::string& word : words) {
    if (word == "sender") {
      dropped.sender = true;
    } else if (word == "unknown") {
      dropped.unknown = true;
    } else {
      dropped.keys.push_back(word);
    }
  }
  return dropped;
}

Rewrite::Rewrite(KeyLoader& loader, const format::Keyring& keyring, format::Audience added, Dropped dropped)
    : keyring_(keyring),
      added_(std::move(added)),
      dropped_(std::move(dropped)),
      dropped_keys_(keys_named(dropped_.keys, loader.public_keys(loader.options().list))),
      names_(loader.public_keys(loader.options().list)),
      has_reader_list_(!loader.options().list.recipient_files.empty()) {
  const CommandLine& command = loader.command();
  if (added_.has_sender() && !keyring.senders) {
    throw Error(
        Failure::kUsage, "--sender would vouch for a file that nobody has checked",
        "say whom it must come from with --from, or admit files with no sender with --trust-unsigned");
  }
  if (loader.options().trust.unsigned_files && !added_.has_sender()) {
    throw command.usage_error("--trust-unsigned goes with --sender");
  }
  if (added_.has_sender() && dropped_.sender)
    throw command.usage_error("give either --sender or --drop sender");
  for (const keys::AnyKey& key : dropped_keys_) {
    // A plugin's bare name stands for the old token, while the new key may be another token of that plugin.
    if (!added_.contains(key) || keys::is_bare_plugin_name(key)) continue;
    throw Error(Failure::kUsage, names_.in_brief(key) + " is dropped, yet is among the new keys",
                "take it out of the new set");
  }
  if (!keyring.senders)
    expected_ = loader.public_keys(KeyList{.recipients = loader.options().list.recipients});
}

void Rewrite::refuse_unasked_losses(const format::UnlockedHeader& file) const {
  const format::Header& header = file.header();
  if (header.find(SlotType::kSender) != nullptr && !added_.has_sender() && !dropped_.sender) {
    throw Refusal(file.name(), "it would lose its sender",
                  "vouch for it again with --from and --sender, or give --drop sender");
  }
  const auto is_unknown = [](const format::Slot& slot) { return !format::is_known(slot.type); };
  if (!dropped_.unknown && std::ranges::any_of(header.slots(), is_unknown)) {
    throw Refusal(file.name(), "it has a slot of an unknown type, whose reader would lose access",
                  "a newer gcmcrypt may know it; or give --drop unknown");
  }
}

bool Rewrite::drops(const FileReader& reader, const std::string& name) {
  if (!format::is_known(reader.type)) return true;
  if (!reader.key || !dropped_keys_.contains(*reader.key)) return false;
  if (reader.opened && !added_.contains(*reader.key)) warn_of_own_loss(name, *reader.key, names_);
  const std::lock_guard lock(mutex_);
  seen_dropped_.insert(*reader.key);
  return true;
}

const keys::AnyKey& Rewrite::key_to_keep(const FileReader& reader, const format::UnlockedHeader& file) const {
  const std::string& name = file.name();
  if (reader.type == SlotType::kPlugin && reader.opened && (reader.is_hidden || is_bare_plugin(reader))) {
    return *file.opened_with();
  }
  if (!reader.key && reader.type == SlotType::kShared) {
    throw Refusal(name, "it has a shared key that was not given, and would lose access",
                  std::string("give that too with -k, or ") + kNameTheNewSet);
  }
  if (!reader.key || is_bare_plugin(reader)) {
    throw Refusal(name, "it has a hidden recipient, which cannot be kept", kNameTheNewSet);
  }
  const keys::AnyKey& key = *reader.key;
  if (reader.opened && !key.is(keys::kPluginKey) && key != file.opened_with()->public_half()) {
    throw Refusal(name,
                  "its list of recipients is false: another key stands in place of the one that opened it",
                  kNameTheNewSet);
  }
  const bool is_named = names_.contains(key) || added_.contains(key);
  if (key.is(keys::kPluginKey) && !is_named && !may_run_plugin_of(key, keyring_)) {
    throw Refusal(name,
                  "it lists a plugin's recipient, which is kept only if you name it: " + names_.in_brief(key),
                  "if you trust age-plugin-" + keys::plugin_name(key) + ", give that recipient with -r");
  }
  if (has_reader_list_ && !is_named && !keyring_.owns(key)) {
    throw Refusal(name, "it lists a reader that -R lacks: " + names_.in_brief(key),
                  "if that reader is right, add it to the list; if not, use `gcmcrypt rekey --drop`");
  }
  return key;
}

// One Argon2 for each cost, however many files have it.
format::Audience Rewrite::with_passphrase_of(const format::UnlockedHeader& file) {
  const keys::Argon2Cost cost = format::argon2_parameters_of(*file.header().find(SlotType::kPassphrase)).cost;
  const std::lock_guard lock(mutex_);
  for (const auto& [known, audience] : with_passphrase_) {
    if (known == cost) return audience;
  }
  format::Audience audience = added_;
  audience.set_passphrase(keyring_.passphrase(), cost);
  return with_passphrase_.emplace_back(cost, std::move(audience)).second;
}

format::Audience Rewrite::for_present_readers(const format::UnlockedHeader& file) {
  refuse_unasked_losses(file);
  Keys kept;
  bool keeps_passphrase = false;
  bool is_hidden = false;
  for (const FileReader& reader : file.identify_readers(true)) {
    is_hidden |= reader.is_hidden;
    if (drops(reader, file.name())) continue;
    if (reader.type != SlotType::kPassphrase) {
      kept.push_back(key_to_keep(reader, file));
    } else if (reader.is_own) {
      keeps_passphrase = true;
    } else {
      throw Refusal(file.name(), "it has a passphrase that was not given, and would lose access",
                    std::string("give that too with -p, or ") + kNameTheNewSet);
    }
  }
  format::Audience audience = keeps_passphrase ? with_passphrase_of(file) : added_;
  for (const keys::AnyKey& key : kept) audience.add(key);
  audience.hide_recipients |= is_hidden;
  for (const auto& entry : expected_) {
    if (audience.contains(entry.key)) continue;
    warn_once(file.name(),
              "-r adds no reader here: use `gcmcrypt rekey --add` for " + names_.in_brief(entry.key));
  }
  try {
    check_audience(audience);
  } catch (const Error& error) {
    throw Refusal(file.name(), error.what(), hint_for(error));
  }
  return audience;
}

// For a reader that the file does not list, and that --drop therefore cannot name.
void Rewrite::warn_unless_kept(const FileReader& reader, const format::UnlockedHeader& file,
                               const format::Keyring& new_secrets) {
  const auto warn_of = [&](const char* which) {
    warn_once(file.name(),
              std::string("a shared key, passphrase or hidden recipient loses access to it: ") + which);
  };
  if (reader.type == SlotType::kPassphrase) {
    // Each salt costs an Argon2, and after one warning there is nothing to learn.
    const std::lock_guard lock(mutex_);
    has_lost_passphrase_ = has_lost_passphrase_ || !opens_slot(new_secrets, file, reader.slot);
    if (has_lost_passphrase_) warn_of("its old passphrase");
    return;
  }
  if (reader.opened) {
    const keys::AnyKey& key = *file.opened_with();
    const keys::AnyKey* new_secret = new_secrets.find(key.public_half());
    const bool is_kept =
        key.is(keys::kPluginKey) ? new_secret != nullptr && *new_secret == key : added_.contains(key);
    if (is_kept) return;
  } else if ((reader.key && !is_bare_plugin(reader) && added_.contains(*reader.key)) ||
             opens_slot(new_secrets, file, reader.slot)) {
    return;
  }
  if (reader.type == SlotType::kShared) {
    warn_of(reader.opened ? "the shared key that opened it" : "a shared key");
  } else {
    warn_of(reader.opened && reader.type != SlotType::kPlugin
                ? "the key that opened it"
                : "each hidden recipient who is not among the new keys");
  }
}

format::Audience Rewrite::for_new_readers(const format::UnlockedHeader& file,
                                          const format::Keyring& new_secrets) {
  refuse_unasked_losses(file);
  const std::vector<FileReader> readers = file.identify_readers(false);
  std::string losers;
  for (const FileReader& reader : readers) {
    if (!reader.is_listed || reader.opened || added_.contains(*reader.key) ||
        dropped_keys_.contains(*reader.key))
      continue;
    losers += (losers.empty() ? "" : ", ") + names_.in_brief(*reader.key);
  }
  if (!losers.empty()) {
    throw Refusal(file.name(), "these recipients would lose access: " + losers,
                  "keep each with --new-recipient, or name it with --drop");
  }

  format::Audience audience = added_;
  for (const FileReader& reader : readers) {
    audience.hide_recipients |= reader.is_hidden;
    if (drops(reader, file.name())) continue;
    if (!reader.is_listed || is_bare_plugin(reader)) {
      warn_unless_kept(reader, file, new_secrets);
    } else if (!added_.contains(*reader.key)) {
      warn_of_own_loss(file.name(), *reader.key, names_);
    }
  }
  return audience;
}

void Rewrite::warn_of_idle_drops() const {
  for (const keys::AnyKey& key : dropped_keys_) {
    if (!seen_dropped_.contains(key)) warn("--drop: no file listed " + names_.in_brief(key));
  }
}

}  // namespace gcmcrypt::cmd
