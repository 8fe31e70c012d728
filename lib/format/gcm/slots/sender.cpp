#include "format/gcm/slots/sender.h"

#include <algorithm>

#include "keys/derive.h"
#include "keys/key_text.h"

namespace gcmcrypt::format {
namespace {

constexpr size_t kProofSize = 16;
// The sender's key and the time.
constexpr size_t kClaimSize = keys::kKeySize + sizeof(uint64_t);

using Proof = Secret<kProofSize>;

// `digest` is that of the header before the sender slot.
Proof prove(ByteView agreed, const FileKey& file_key, const Provenance& claim, const keys::PublicKey& reader,
            ByteView digest) {
  const auto time = big_endian(claim.time);
  Bytes info;
  for (const ByteView part : {as_bytes("gcmcrypt/v1/proof"), ByteView(claim.sender.bytes),
                              ByteView(reader.bytes), ByteView(time), digest}) {
    append(info, part);
  }
  Proof proof;
  keys::hkdf_sha256(agreed, file_key, info, proof);
  return proof;
}

}  // namespace

constexpr SlotKind kSenderSlot{
    .type = SlotType::kSender,
    .name = "sender",
    // Its exact size depends on the other slots, and the header's parser checks that.
    .has_valid_size = [](size_t size) { return size >= kClaimSize + cipher::kTagSize; },
    .may_repeat = false,
};

std::optional<Secret<keys::kKeySize>> Prover::agree(const keys::PublicKey& peer) const {
  return agreed_.get(peer, [&] { return secret_.kind().x25519_secret(secret_.bytes()).agree(peer); });
}

size_t sender_slot_size(size_t proof_count) {
  return kClaimSize + proof_count * kProofSize + cipher::kTagSize;
}

size_t count_proofs(std::span<const Slot> slots) {
  return static_cast<size_t>(std::ranges::count_if(
      slots, [](const Slot& slot) { return is_known(slot.type) && kind_of(slot.type)->has_proof(); }));
}

void add_sender_slot(Header& header, const FileKey& file_key, const Prover& sender, uint64_t time,
                     const std::vector<keys::PublicKey>& readers) {
  const Provenance claim{sender.public_key(), time};
  const auto digest = keys::sha256({header.bytes()});
  SecretBytes content;
  append(content, claim.sender.bytes);
  append(content, big_endian(claim.time));
  for (const keys::PublicKey& reader : readers) {
    const auto agreed = sender.agree(reader);
    if (!agreed) throw weak_public_key(keys::to_text(reader));
    append(content, prove(*agreed, file_key, claim, reader, digest));
  }
  Slot slot{SlotType::kSender, {}};
  SlotKey(slot.type, file_key, {}).seal_onto(slot.body, content, header);
  header.add(std::move(slot));
}

Provenance check_proof(const Header& header, const FileKey& file_key, size_t slot, const Prover& reader,
                       const std::string& name) {
  const Slot& sender_slot = header.slots().back();
  SecretBytes content(sender_slot.body.size() - cipher::kTagSize);
  if (!SlotKey(SlotType::kSender, file_key, {}).open(sender_slot, content, header))
    throw Error(Failure::kSender, name + ": its sender slot does not open");
  const Provenance claim{keys::kX25519Key.x25519_public(ByteView(content).first(keys::kKeySize)),
                         load_big_endian<uint64_t>(&content[keys::kKeySize])};

  const size_t place = count_proofs(std::span(header.slots()).first(slot));
  const ByteView given = ByteView(content).subspan(kClaimSize + place * kProofSize, kProofSize);
  const ByteView before =
      header.bytes().first(header.bytes().size() - kSlotHeadSize - sender_slot.body.size());
  const auto agreed = reader.agree(claim.sender);
  if (!agreed || !equal_in_constant_time(
                     given, prove(*agreed, file_key, claim, reader.public_key(), keys::sha256({before})))) {
    throw Error(Failure::kSender, name + ": the proof of its sender is wrong",
                "someone other than the sender that it names has made or changed it");
  }
  return claim;
}

}  // namespace gcmcrypt::format
