// A header that a key has opened: who else can read the file, and who sent it.
#pragma once

#include "format/gcm/keyring.h"
#include "format/gcm/payload.h"

namespace gcmcrypt::format {

// One slot that holds the file key, or is of an unknown type and may.
struct FileReader {
  SlotType type;
  // The public key that the file lists for it, which is only the writer's claim. Failing that, the public
  // half of our own key that opens it, or that shared key. Empty if neither is known.
  std::optional<keys::AnyKey> key{};
  size_t slot = 0;
  bool opened = false;  // this slot opened the file
  bool is_listed = false;
  bool is_hidden = false;  // it is a public key's, yet is not listed
  bool is_own = false;     // the keyring has its key or passphrase, as far as was tried
};

// The records' key derives from the whole header, so a record that verifies vouches for the header too. Only
// salvage() relies on that, in place of the commitment.
enum class Commitment { kMustVerify, kMayBeDamaged };

// Proof that a key fits, that the header is authentic, and that the keyring's sender policy admits it.
class UnlockedHeader {
 public:
  // Failure::kWrongKey, kDamaged or kSender, starting with `name`. The references must outlive it.
  UnlockedHeader(const FileStart& start, const Keyring& keyring, const std::string& name,
                 Commitment commitment = Commitment::kMustVerify);

  const Header& header() const { return start_.header; }
  const std::string& name() const { return name_; }
  // Why the commitment does not verify, if it does not.
  std::optional<Error> damage() const;
  RecordOpener opener() const { return {key_, name_, start_.size()}; }

  // The keyring's key that opened it, or null for the passphrase.
  const keys::AnyKey* opened_with() const { return opened_.entry != nullptr ? &opened_.entry->key : nullptr; }

  // In the header's order. A list that does not open, or does not match the slots, is Failure::kDamaged.
  std::vector<FileReader> readers() const { return describe_readers(false, false); }
  // The same, after trying the keyring on each slot that is not listed. With `try_passphrase` that may
  // prompt, and costs an Argon2.
  std::vector<FileReader> identify_readers(bool try_passphrase) const {
    return describe_readers(true, try_passphrase);
  }

  // Empty if there is no sender slot, or the key that opened the file has no proof. A slot that does not
  // open, or a wrong proof, is Failure::kSender.
  std::optional<Provenance> sender() const;

 private:
  std::vector<FileReader> describe_readers(bool try_keys, bool try_passphrase) const;

  const FileStart& start_;
  const Keyring& keyring_;
  const std::string& name_;
  Keyring::Opened opened_;
  PayloadKey key_;
};

}  // namespace gcmcrypt::format
