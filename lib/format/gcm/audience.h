// Everyone who will be able to open a file, and who vouches for it.
#pragma once

#include <set>

#include "format/gcm/slots/sender.h"

namespace gcmcrypt::format {

// An audience and its copies are one run: they share one Argon2 for the passphrase, one encapsulation for
// each post-quantum or plugin key, and one X25519 for each proof. Threads may share one that is filled.
class Audience {
 public:
  // Without `plugins`, a plugin's key is Failure::kUsage.
  explicit Audience(std::shared_ptr<Plugins> plugins = nullptr);

  // A key of any kind; a secret one stands for its public half. One that is there already is passed over.
  void add(const keys::AnyKey& key);
  // Runs Argon2, under a fresh salt.
  void set_passphrase(keys::Passphrase& passphrase, keys::Argon2Cost cost);
  // `key` does not become a reader. One that is not a secret X25519, SSH or X-Wing key is Failure::kUsage.
  void set_sender(const keys::AnyKey& key);

  // Public halves and shared keys, in the order given.
  const std::vector<keys::AnyKey>& keys() const { return keys_; }
  bool contains(const keys::AnyKey& key) const { return added_.contains(key.public_half()); }
  bool has_passphrase() const { return passphrase_ != nullptr; }
  bool has_sender() const { return sender_ != nullptr; }
  // How many slots of a type that holds the file key each file will get.
  size_t count(SlotType type) const;

  // Failure::kUsage for no reader, too many, or a sender that no reader can check. seal() checks this too.
  void check() const;
  // A header that gives `file_key` to each reader. A filler slot brings it to `min_size` bytes, if one can.
  Header seal(const FileKey& file_key, size_t min_size = 0) const;

  // Files then list no readers, and share no encapsulation.
  bool hide_recipients = false;
  // The time that the sender vouches for, in Unix seconds. If empty, that at which each file is sealed.
  std::optional<uint64_t> sent;

 private:
  struct Run;
  struct Plan;

  Plan plan() const;

  std::shared_ptr<Run> run_;
  std::vector<keys::AnyKey> keys_;
  std::vector<std::shared_ptr<const Recipient>> recipients_;  // of keys_
  std::set<keys::AnyKey> added_;                              // keys_, and plugins' identities
  std::shared_ptr<const Recipient> passphrase_;
  std::shared_ptr<const Prover> sender_;
};

}  // namespace gcmcrypt::format
