// Type 3: an X25519 or SSH key. Each slot has an ephemeral key of its own.
#include "format/gcm/slots/kind.h"
#include "keys/key_text.h"

namespace gcmcrypt::format {
namespace {

using keys::kX25519Key;

SlotKey slot_key(ByteView agreed, const keys::PublicKey& ephemeral, const keys::PublicKey& recipient) {
  Bytes salt;
  append(salt, ephemeral.bytes);
  append(salt, recipient.bytes);
  return {SlotType::kX25519, agreed, salt};
}

class X25519Recipient : public Recipient {
 public:
  explicit X25519Recipient(const keys::AnyKey& key) : key_(kX25519Key.x25519_public(key.bytes())) {}

  Wrapping wrap(Encapsulation) const override {
    const auto secret = keys::SecretKey::generate();
    const auto agreed = secret.agree(key_);
    if (!agreed) throw weak_public_key(keys::to_text(key_));
    const keys::PublicKey& ephemeral = secret.public_key();
    return {{ephemeral.bytes.begin(), ephemeral.bytes.end()}, slot_key(*agreed, ephemeral, key_)};
  }

 private:
  keys::PublicKey key_;
};

class X25519Identity : public Identity {
 public:
  explicit X25519Identity(const keys::AnyKey& key) : key_(kX25519Key.x25519_secret(key.bytes())) {}

  std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const override {
    for (const Slot& slot : slots) {
      if (slot.type != SlotType::kX25519) continue;
      const keys::PublicKey ephemeral = kX25519Key.x25519_public(ByteView(slot.body).first(keys::kKeySize));
      const auto agreed = key_.agree(ephemeral);
      Unwrapped unwrapped{{}, &slot};
      if (agreed && slot_key(*agreed, ephemeral, key_.public_key()).open(slot, unwrapped.file_key, header))
        return unwrapped;
    }
    return std::nullopt;
  }

 private:
  keys::SecretKey key_;
};

}  // namespace

constexpr SlotKind kX25519Slot{
    .type = SlotType::kX25519,
    .name = "x25519",
    .has_valid_size = [](size_t size) { return size == keys::kKeySize + kSealedKeySize; },
    .is_post_quantum = false,
    .opened_by = "public key",
    .key_kind = &kX25519Key,
    .recipient = make_from_key<Recipient, X25519Recipient>,
    .identity = make_from_key<Identity, X25519Identity>,
};

}  // namespace gcmcrypt::format
