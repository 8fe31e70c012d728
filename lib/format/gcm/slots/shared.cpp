// Type 1: a shared key.
#include "format/gcm/slots/kind.h"

namespace gcmcrypt::format {
namespace {

class Shared : public Recipient, public Identity {
 public:
  explicit Shared(keys::AnyKey key) : key_(std::move(key)) {}

  Wrapping wrap(Encapsulation) const override { return wrap_salted(SlotType::kShared, {}, key_.bytes()); }

  std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const override {
    for (const Slot& slot : slots) {
      if (slot.type != SlotType::kShared) continue;
      if (auto unwrapped = unwrap_salted(header, slot, key_.bytes())) return unwrapped;
    }
    return std::nullopt;
  }

 private:
  keys::AnyKey key_;
};

}  // namespace

constexpr SlotKind kSharedSlot{
    .type = SlotType::kShared,
    .name = "shared",
    .has_valid_size = [](size_t size) { return size == kSaltedEndSize; },
    .opened_by = "shared key",
    .key_kind = &keys::kSharedKey,
    .recipient = make_from_key<Recipient, Shared>,
    .identity = make_from_key<Identity, Shared>,
};

}  // namespace gcmcrypt::format
