// Type 8, by which a key vouches for a file to each reader that has an X25519 key or half.
#pragma once

#include "format/gcm/cache.h"
#include "format/gcm/slots/kind.h"

namespace gcmcrypt::format {

struct Provenance {
  keys::PublicKey sender;
  uint64_t time;  // in Unix seconds
};

// The secret key with which a sender makes proofs, or a reader checks one. It costs one X25519 for each peer.
// Threads may share it.
class Prover {
 public:
  // `secret` has an X25519 key within, whose public half is `own`.
  Prover(keys::AnyKey secret, const keys::PublicKey& own) : secret_(std::move(secret)), own_(own) {}

  const keys::PublicKey& public_key() const { return own_; }
  // Empty where X25519 gives all zeros.
  std::optional<Secret<keys::kKeySize>> agree(const keys::PublicKey& peer) const;

 private:
  keys::AnyKey secret_;
  keys::PublicKey own_;
  mutable Cache<keys::PublicKey, std::optional<Secret<keys::kKeySize>>> agreed_{2 * kMaxSlots};
};

// The size of the body, for that many slots that have a proof.
size_t sender_slot_size(size_t proof_count);
// How many of `slots` have one.
size_t count_proofs(std::span<const Slot> slots);

// Adds the last slot. `readers` are those of the slots that have a proof, in order.
void add_sender_slot(Header& header, const FileKey& file_key, const Prover& sender, uint64_t time,
                     const std::vector<keys::PublicKey>& readers);

// The header has a sender slot, and `reader` opened slot number `slot`. A sender slot that does not open, or
// a wrong proof, is Failure::kSender, starting with `name`.
Provenance check_proof(const Header& header, const FileKey& file_key, size_t slot, const Prover& reader,
                       const std::string& name);

}  // namespace gcmcrypt::format
