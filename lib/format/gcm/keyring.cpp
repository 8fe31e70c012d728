#include "format/gcm/keyring.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "base/text.h"
#include "format/gcm/slots/passphrase.h"

namespace gcmcrypt::format {
namespace {

// With more keys than this to search, threads take turns, since the key that the first finds will
// most likely open the others' files too.
constexpr size_t kLongSearch = 16;

Keyring::Opened opened_by(const Keyring::Entry* entry, const Unwrapped& unwrapped, const Header& header) {
  if (entry != nullptr && !entry->has_fitted) entry->has_fitted = true;
  return {unwrapped.file_key, static_cast<size_t>(unwrapped.slot - header.slots().data()), entry};
}

std::optional<Keyring::Opened> try_entry(const Keyring::Entry& entry, const Header& header,
                                         std::span<const Slot> slots) {
  const auto unwrapped = entry.identity->unwrap(header, slots);
  return unwrapped ? std::optional(opened_by(&entry, *unwrapped, header)) : std::nullopt;
}

// Tries those that have opened an earlier file, and takes them out of `untried`.
std::optional<Keyring::Opened> try_familiar(std::vector<const Keyring::Entry*>& untried, const Header& header,
                                            std::span<const Slot> slots) {
  for (const Keyring::Entry*& entry : untried) {
    if (!entry->has_fitted) continue;
    if (auto opened = try_entry(*std::exchange(entry, nullptr), header, slots)) return opened;
  }
  std::erase(untried, nullptr);
  return std::nullopt;
}

bool has_slot_for_a_key(const Header& header) {
  return std::ranges::any_of(header.slots(), [](const Slot& slot) {
    return is_known(slot.type) && kind_of(slot.type)->key_kind != nullptr;
  });
}

}  // namespace

class Keyring::Locked {
 public:
  Locked(std::function<std::vector<keys::AnyKey>()> unlock, std::shared_ptr<Plugins> plugins)
      : unlock_(std::move(unlock)), keys_(std::move(plugins)) {}

  // Null until it is unlocked.
  const Keyring* keys() const { return is_open_ ? &keys_ : nullptr; }

  // Returns the failure, if any, which is also the answer to every later call.
  std::optional<Error> unlock() {
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    if (is_open_ || failure_) return failure_;
    try {
      for (const keys::AnyKey& key : unlock_()) keys_.add(key);
      is_open_ = true;
    } catch (const Error& error) {
      failure_ = error;
    }
    return failure_;
  }

 private:
  std::function<std::vector<keys::AnyKey>()> unlock_;
  Keyring keys_;
  std::atomic<bool> is_open_ = false;
  std::optional<Error> failure_;
};

Keyring::Keyring(std::shared_ptr<Plugins> plugins)
    : plugins_(std::move(plugins)), searching_(std::make_shared<std::mutex>()) {}

void Keyring::add(const keys::AnyKey& key) {
  if (key.is_public()) return;
  const SlotKind& kind = kind_for(key);
  keys::AnyKey half = key.public_half();
  if (const keys::AnyKey* known = find(half); known != nullptr && *known == key) return;
  const auto x25519 = half.x25519_public();
  entries_.push_back(
      std::shared_ptr<Entry>(new Entry{key, half, &kind, kind.identity(key, plugins_),
                                       x25519 ? std::make_unique<Prover>(key, *x25519) : nullptr}));
  by_public_half_.emplace(std::move(half), entries_.back().get());
}

void Keyring::add_locked(std::function<std::vector<keys::AnyKey>()> unlock) {
  locked_.push_back(std::make_shared<Locked>(std::move(unlock), plugins_));
}

const keys::AnyKey* Keyring::find(const keys::AnyKey& listed) const {
  if (const auto found = by_public_half_.find(listed); found != by_public_half_.end())
    return &found->second->key;
  for (const auto& locked : locked_) {
    if (const keys::AnyKey* key = locked->keys() != nullptr ? locked->keys()->find(listed) : nullptr)
      return key;
  }
  return nullptr;
}

bool Keyring::owns(const keys::AnyKey& listed) const {
  for (const auto& locked : locked_) {
    if (find(listed) == nullptr) locked->unlock();
  }
  return find(listed) != nullptr;
}

Keyring::Entries Keyring::entries_for(const Header& header,
                                      const std::function<bool(const SlotKind&)>& is_wanted) const {
  std::bitset<256> types;
  for (const SlotKind* kind : slot_kinds())
    types[static_cast<size_t>(kind->type)] = is_wanted(*kind) && header.find(kind->type) != nullptr;
  Entries chosen;
  for (const auto& entry : entries_) {
    if (types[static_cast<size_t>(entry->kind->type)]) chosen.push_back(entry.get());
  }
  for (const auto& locked : locked_) {
    if (const Keyring* unlocked = locked->keys())
      std::ranges::copy(unlocked->entries_for(header, is_wanted), std::back_inserter(chosen));
  }
  return chosen;
}

// Keys that have fitted go first, so that a tree does not pay for every key on every file.
std::optional<Keyring::Opened> Keyring::try_keys(const Header& header, std::span<const Slot> slots,
                                                 Entries untried) const {
  if (auto opened = try_familiar(untried, header, slots)) return opened;
  std::unique_lock turn(*searching_, std::defer_lock);
  if (untried.size() > kLongSearch) {
    turn.lock();
    if (auto opened = try_familiar(untried, header, slots)) return opened;
  }
  for (const Slot& slot : slots) {
    for (const Entry* entry : untried) {
      if (auto opened = try_entry(*entry, header, {&slot, 1})) return opened;
    }
  }
  return std::nullopt;
}

std::optional<Keyring::Opened> Keyring::try_passphrase(const Header& header, const std::string& name) const {
  const Slot* slot = header.find(SlotType::kPassphrase);
  if (slot == nullptr || !passphrase) return std::nullopt;
  if (const keys::Argon2Cost cost = argon2_parameters_of(*slot).cost; cost.is_costly() && !allow_costly_kdf) {
    throw Error(Failure::kUsage,
                name + ": its passphrase costs too much to try unasked (Argon2 with " +
                    std::to_string(cost.memory_kib) + " KiB, passes: " + std::to_string(cost.passes) + ")",
                Reason::kCostlyKdf);
  }
  const auto unwrapped = unwrap_with_passphrase(header, *slot, passphrase());
  return unwrapped ? std::optional(opened_by(nullptr, *unwrapped, header)) : std::nullopt;
}

std::optional<Keyring::Opened> Keyring::try_open_keys(const Header& header, bool needs_proof,
                                                      std::optional<Error>& failure) const {
  const bool has_sender = header.find(SlotType::kSender) != nullptr;
  for (const bool is_first_round : {true, false}) {
    const auto is_due = [&](const SlotKind& kind) {
      return !kind.is_interactive && (kind.has_proof() || !has_sender) == is_first_round;
    };
    if (auto opened = try_keys(header, header.slots(), entries_for(header, is_due))) return opened;
    if (needs_proof) return std::nullopt;
  }

  // A token that is not plugged in must not keep another one, or the passphrase, from being tried.
  for (const Entry* entry : entries_for(header, &SlotKind::is_interactive)) {
    try {
      if (auto opened = try_entry(*entry, header, header.slots())) return opened;
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
  }
  return std::nullopt;
}

Keyring::Opened Keyring::open(const Header& header, const std::string& name) const {
  std::optional<Error> failure;
  if (!locked_.empty() && has_slot_for_a_key(header)) {
    // A key that cannot check the sender would open the file only for the policy to refuse it.
    const bool needs_proof = senders && header.find(SlotType::kSender) != nullptr;
    for (const auto& locked : locked_) {
      if (auto opened = try_open_keys(header, needs_proof, failure)) return *opened;
      if (auto error = locked->unlock(); error && !failure) failure = error;
    }
  }
  if (auto opened = try_open_keys(header, false, failure)) return *opened;
  if (auto opened = try_passphrase(header, name)) return *opened;
  throw failure ? Error(*failure) : nothing_fits(header, name);
}

std::optional<Keyring::Opened> Keyring::open_slot(const Header& header, size_t slot,
                                                  const std::string& name) const {
  const SlotType type = header.slots()[slot].type;
  if (type == SlotType::kPassphrase) return try_passphrase(header, name);
  const auto is_wanted = [&](const SlotKind& kind) { return kind.type == type && !kind.is_interactive; };
  for (size_t next = 0;; locked_[next++]->unlock()) {
    auto opened =
        try_keys(header, std::span(header.slots()).subspan(slot, 1), entries_for(header, is_wanted));
    if (opened || next == locked_.size() || !is_known(type) || kind_of(type)->is_interactive) return opened;
  }
}

Error Keyring::nothing_fits(const Header& header, const std::string& name) const {
  std::string readers;
  for (const SlotKind* kind : slot_kinds()) {
    const size_t count = header.count(kind->type);
    if (count == 0 || kind->opened_by.empty()) continue;
    readers += (readers.empty() ? "it was encrypted for " : ", ") + counted(count, kind->opened_by);
  }
  if (readers.empty()) readers = "its kinds of key are unknown: a newer gcmcrypt may know them";

  const auto is_plugins = [](const auto& entry) { return entry->key.is(keys::kPluginKey); };
  if (std::ranges::any_of(entries_, is_plugins) &&
      header.count(SlotType::kX25519) + header.count(SlotType::kXWing) != 0) {
    readers +=
        "; a plugin's identity cannot open what was encrypted to a plain age1... or age1pq1... recipient, "
        "even its token's own";
  }

  const bool has_passphrase = header.find(SlotType::kPassphrase) != nullptr;
  std::string cause = has_keys() ? "none of " + description + " opens it" : "wrong passphrase";
  if (has_keys() && has_passphrase && passphrase) cause += ", nor does the passphrase";
  // A damaged slot looks just like another key's.
  cause += " (or its header is damaged)";
  if (!has_keys() && !has_passphrase) cause = "it has no passphrase, and no key was given";
  return {Failure::kWrongKey, name + ": " + cause,
          has_passphrase && !passphrase ? Reason::kPassphraseNotTried : Reason::kOther, readers};
}

}  // namespace gcmcrypt::format
