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
  // Keys that cost a passphrase. `unlock` is called at most once, and only when no other key will do.
  void add_locked(std::function<std::vector<keys::AnyKey>()> unlock);
  bool has_keys() const { return !entries_.empty() || !locked_.empty(); }
  // The key that opens what is encrypted to `listed`, or null. It knows a plugin's only by "age1NAME".
  const keys::AnyKey* find(const keys::AnyKey& listed) const;
  // Whether there is such a key, even if that takes unlocking it.
  bool owns(const keys::AnyKey& listed) const;

  struct Entry;
  struct Opened {
    FileKey file_key;
    size_t slot;
    const Entry* entry;  // null for the passphrase
  };
  // Tries its open keys, plugins, locked keys, and then the passphrase. If the file has a sender, the keys
  // that can check a proof come first. If nothing fits, that is Failure::kWrongKey. Errors start with `name`.
  Opened open(const Header& header, const std::string& name) const;
  // The same for one slot, except that it runs no plugin, and is empty if nothing fits.
  std::optional<Opened> open_slot(const Header& header, size_t slot, const std::string& name) const;

  // May prompt, so it is called only when no key fits. Empty if there is no passphrase.
  std::function<keys::Passphrase&()> passphrase;
  bool allow_costly_kdf = false;
  std::string description = "the given keys";  // for errors
  // If set, unlocking refuses any file that it does not admit.
  std::optional<SenderPolicy> senders;

 private:
  class Locked;
  using Entries = std::vector<const Entry*>;

  Entries entries_for(const Header& header, const std::function<bool(const SlotKind&)>& is_wanted) const;
  std::optional<Opened> try_keys(const Header& header, std::span<const Slot> slots, Entries untried) const;
  std::optional<Opened> try_open_keys(const Header& header, bool needs_proof,
                                      std::optional<Error>& failure) const;
  std::optional<Opened> try_passphrase(const Header& header, const std::string& name) const;
  Error nothing_fits(const Header& header, const std::string& name) const;

  std::shared_ptr<Plugins> plugins_;
  std::vector<std::shared_ptr<const Entry>> entries_;
  std::map<keys::AnyKey, const Entry*> by_public_half_;
  std::vector<std::shared_ptr<Locked>> locked_;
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
