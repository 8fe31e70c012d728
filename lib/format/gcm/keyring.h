// What a reader can try, and whose files it accepts.
#pragma once

#include <atomic>
#include <functional>

#include "format/gcm/sender.h"

namespace gcmcrypt::format {

// A keyring and its copies share what they have learnt: decapsulations, plugins' answers, and which keys
// fit. It is wiped with the last of them. Threads may share one that is filled.
class Keyring {
 public:
  // Without `plugins`, a plugin's identity is Failure::kUsage.
  explicit Keyring(std::shared_ptr<Plugins> plugins = nullptr);

  // A secret or shared key of any kind. A public one is passed over.
  void add(const keys::AnyKey& key);
  bool has_keys() const { return !entries_.empty(); }
  // The key that opens what is encrypted to `listed`, or null. It knows a plugin's only by "age1NAME".
  const keys::AnyKey* find(const keys::AnyKey& listed) const;

  struct Entry;
  struct Opened {
    FileKey file_key;
    size_t slot;
    const Entry* entry;  // null for the passphrase
  };
  // Tries its keys, then plugins, then the passphrase; if the file has a sender, the keys that can check a
  // proof come first. If nothing fits, that is Failure::kWrongKey. Errors start with `name`.
  Opened open(const Header& header, const std::string& name) const;
  // The same for one slot, except that it runs no plugin, and is empty if nothing fits.
  std::optional<Opened> open_slot(const Header& header, size_t slot, const std::string& name) const;

  // May prompt, so it is called only when no key fits. Empty if there is no passphrase.
  std::function<keys::Passphrase&()> passphrase;
  bool allow_costly_kdf = false;
  // If set, unlocking refuses any file that it does not admit.
  std::optional<SenderPolicy> senders;

 private:
  using Entries = std::vector<const Entry*>;

  Entries entries_for(const Header& header, const std::function<bool(const SlotKind&)>& is_wanted) const;
  std::optional<Opened> try_keys(const Header& header, std::span<const Slot> slots, Entries untried) const;
  std::optional<Opened> try_passphrase(const Header& header, const std::string& name) const;
  Error nothing_fits(const Header& header, const std::string& name) const;

  std::shared_ptr<Plugins> plugins_;
  std::vector<std::shared_ptr<const Entry>> entries_;
  std::map<keys::AnyKey, const Entry*> by_public_half_;
  std::shared_ptr<std::mutex> searching_;
};

struct Keyring::Entry {
  keys::AnyKey key;
  keys::AnyKey public_half;
  const SlotKind* kind;
  std::unique_ptr<const Identity> identity;
  std::unique_ptr<const Prover> prover;  // null if the kind has no proofs
  mutable std::atomic<bool> has_fitted = false;
};

}  // namespace gcmcrypt::format
