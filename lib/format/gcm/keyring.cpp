#include "format/gcm/keyring.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "base/text.h"
#include "format/gcm/slots/passphrase.h"

namespace gcmcrypt::format {
namespace {

// With more keys than this to search, threads take turns: most likely they are all after the same one.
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

}  // namespace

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

const keys::AnyKey* Keyring::find(const keys::AnyKey& listed) const {
  const auto found = by_public_half_.find(listed);
  return found == by_public_half_.end() ? nullptr : &found->second->key;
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
  const auto unwrapped = passphrase_identity(passphrase())->unwrap(header, {slot, 1});
  return unwrapped ? std::optional(opened_by(nullptr, *unwrapped, header)) : std::nullopt;
}

Keyring::Opened Keyring::open(const Header& header, const std::string& name) const {
  const bool has_sender = header.find(SlotType::kSender) != nullptr;
  for (const bool is_first_round : {true, false}) {
    const auto is_due = [&](const SlotKind& kind) {
      return !kind.is_interactive && (kind.has_proof() || !has_sender) == is_first_round;
    };
    if (auto opened = try_keys(header, header.slots(), entries_for(header, is_due))) return *opened;
  }

  // A token that is not plugged in must not keep another one, or the passphrase, from being tried.
  std::optional<Error> failure;
  for (const Entry* entry : entries_for(header, &SlotKind::is_interactive)) {
    try {
      if (auto opened = try_entry(*entry, header, header.slots())) return *opened;
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
  }
  if (auto opened = try_passphrase(header, name)) return *opened;
  throw failure ? Error(*failure) : nothing_fits(header, name);
}

std::optional<Keyring::Opened> Keyring::open_slot(const Header& header, size_t slot,
                                                  const std::string& name) const {
  const SlotType type = header.slots()[slot].type;
  if (type == SlotType::kPassphrase) return try_passphrase(header, name);
  const auto is_wanted = [&](const SlotKind& kind) { return kind.type == type && !kind.is_interactive; };
  return try_keys(header, std::span(header.slots()).subspan(slot, 1), entries_for(header, is_wanted));
}

Error Keyring::nothing_fits(const Header& header, const std::string& name) const {
  std::string readers;
  for (const SlotKind* kind : slot_kinds()) {
    const size_t count = header.count(kind->type);
    if (count == 0 || kind->opened_by.empty()) continue;
    readers += (readers.empty() ? "it was encrypted for " : ", ") + counted(count, kind->opened_by);
  }
  if (readers.empty()) readers = "its kinds of key are unknown: a newer gcmcrypt may know them";

  const bool has_passphrase = header.find(SlotType::kPassphrase) != nullptr;
  const char* cause = has_keys()       ? "none of the given keys opens it"
                      : has_passphrase ? "wrong passphrase"
                                       : "it has no passphrase, and no key was given";
  return {Failure::kWrongKey, name + ": " + cause,
          has_passphrase && !passphrase ? Reason::kPassphraseNotTried : Reason::kOther, readers};
}

}  // namespace gcmcrypt::format
