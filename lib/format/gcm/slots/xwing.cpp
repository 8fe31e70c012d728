// Type 5: a post-quantum key.
#include "keys/pq/xwing.h"

#include "format/gcm/cache.h"
#include "format/gcm/slots/kind.h"
#include "keys/key_text.h"

namespace gcmcrypt::format {
namespace {

namespace xwing = keys::xwing;

// Each costs 1.2 KB, and serves all the files of one run of `encrypt`.
constexpr size_t kRememberedCiphertexts = 1024;

class XWingRecipient : public Recipient {
 public:
  explicit XWingRecipient(keys::AnyKey key) : key_(std::move(key)) {}

  Wrapping wrap(Encapsulation encapsulation) const override {
    if (encapsulation == Encapsulation::kFresh) return wrap_under(encapsulate());
    std::unique_lock lock(mutex_);
    const xwing::Encapsulation& shared = shared_ ? *shared_ : shared_.emplace(encapsulate());
    lock.unlock();
    return wrap_under(shared);
  }

 private:
  static Wrapping wrap_under(const xwing::Encapsulation& made) {
    return wrap_salted(SlotType::kXWing, made.ciphertext, made.secret);
  }

  xwing::Encapsulation encapsulate() const {
    const auto key = xwing::PublicKey::parse(key_.bytes().first<xwing::kPublicKeySize>());
    if (const auto made = key ? key->encapsulate() : std::nullopt) return *made;
    throw weak_public_key(keys::public_text(key_).substr(0, keys::kShortestKeyText) + "...");
  }

  keys::AnyKey key_;
  mutable std::mutex mutex_;
  mutable std::optional<xwing::Encapsulation> shared_;
};

class XWingIdentity : public Identity {
 public:
  explicit XWingIdentity(const keys::AnyKey& key)
      : key_(Secret<xwing::kSeedSize>(key.bytes().first<xwing::kSeedSize>())) {}

  // Only ciphertexts that opened a slot are remembered, so those of other readers cannot crowd them out.
  std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const override {
    for (const Slot& slot : slots) {
      const auto secret =
          slot.type == SlotType::kXWing ? known_.find(as_text(ciphertext_of(slot))) : std::nullopt;
      if (auto unwrapped = secret ? unwrap_salted(header, slot, *secret) : std::nullopt) return unwrapped;
    }
    for (const Slot& slot : slots) {
      const auto secret =
          slot.type == SlotType::kXWing ? key_.decapsulate(ciphertext_of(slot)) : std::nullopt;
      if (auto unwrapped = secret ? unwrap_salted(header, slot, *secret) : std::nullopt) {
        known_.insert(std::string(as_text(ciphertext_of(slot))), *secret);
        return unwrapped;
      }
    }
    return std::nullopt;
  }

 private:
  static std::span<const uint8_t, xwing::kCiphertextSize> ciphertext_of(const Slot& slot) {
    return ByteView(slot.body).first<xwing::kCiphertextSize>();
  }

  xwing::SecretKey key_;
  mutable Cache<std::string, xwing::SharedSecret> known_{kRememberedCiphertexts};
};

}  // namespace

constexpr SlotKind kXWingSlot{
    .type = SlotType::kXWing,
    .name = "xwing",
    .has_valid_size = [](size_t size) { return size == xwing::kCiphertextSize + kSaltedEndSize; },
    .opened_by = "post-quantum key",
    .key_kind = &keys::kXWingKey,
    .recipient = make_from_key<Recipient, XWingRecipient>,
    .identity = make_from_key<Identity, XWingIdentity>,
    .listed_as = 1,
};

}  // namespace gcmcrypt::format
