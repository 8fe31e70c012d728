#include "format/gcm/slots/kind.h"

#include <algorithm>

#include "base/random.h"
#include "keys/derive.h"

namespace gcmcrypt::format {
namespace {

// clang-format off
constexpr const SlotKind* kKinds[] = {
    &kSharedSlot,
    &kX25519Slot,
    &kXWingSlot,
    &kPluginSlot,
    &kPassphraseSlot,
    &kRecipientsSlot,
    &kReaderSlot,
    &kSenderSlot,
    &kFillerSlot,
};
// clang-format on

constexpr std::array<uint8_t, 12> kZeroIv{};

Secret<32> derive(SlotType type, ByteView ikm, ByteView salt) {
  Secret<32> key;
  keys::hkdf_sha256(ikm, salt, as_bytes(std::string("gcmcrypt/v1/").append(name_of(type))), key);
  return key;
}

}  // namespace

constexpr SlotKind kFillerSlot{SlotType::kFiller, "filler", [](size_t) { return true; }};

SlotKey::SlotKey(SlotType type, ByteView ikm, ByteView salt) : gcm_(derive(type, ikm, salt)) {}

void SlotKey::seal_onto(Bytes& body, ByteView content, const Header& header) const {
  const size_t size = content.size() + cipher::kTagSize;
  body.resize(body.size() + size);
  gcm_.seal(kZeroIv, header.prefix(), content, MutableBytes(body).last(size));
}

bool SlotKey::open(const Slot& slot, MutableBytes content, const Header& header) const {
  return gcm_.open(kZeroIv, header.prefix(), ByteView(slot.body).last(content.size() + cipher::kTagSize),
                   content);
}

std::span<const SlotKind* const> slot_kinds() { return kKinds; }

const SlotKind* kind_of(SlotType type) {
  const auto* found = std::ranges::find(kKinds, type, &SlotKind::type);
  return found == std::end(kKinds) ? nullptr : *found;
}

const SlotKind& kind_for(const keys::AnyKey& key) {
  const auto* found = std::ranges::find(kKinds, &key.kind(), &SlotKind::key_kind);
  if (found != std::end(kKinds)) return **found;
  throw Error(Failure::kUsage, "files cannot be encrypted to a " + std::string(key.kind().name) + " key");
}

bool is_known(SlotType type) { return kind_of(type) != nullptr; }
std::string_view name_of(SlotType type) { return is_known(type) ? kind_of(type)->name : "unknown"; }
bool holds_file_key(SlotType type) { return !is_known(type) || !kind_of(type)->opened_by.empty(); }

Wrapping wrap_salted(SlotType type, ByteView start, ByteView ikm) {
  std::array<uint8_t, kSaltSize> salt{};
  fill_random(salt);
  Wrapping wrapping{{}, SlotKey(type, ikm, salt)};
  wrapping.body.reserve(start.size() + kSaltedEndSize);
  append(wrapping.body, start);
  append(wrapping.body, salt);
  return wrapping;
}

std::optional<Unwrapped> unwrap_salted(const Header& header, const Slot& slot, ByteView ikm) {
  const ByteView salt = ByteView(slot.body).last(kSaltedEndSize).first(kSaltSize);
  Unwrapped unwrapped{{}, &slot};
  if (!SlotKey(slot.type, ikm, salt).open(slot, unwrapped.file_key, header)) return std::nullopt;
  return unwrapped;
}

Error weak_public_key(const std::string& description) {
  return {Failure::kUsage, description + " is a weak public key: anyone could read what is sent to it",
          Reason::kWeakKey};
}

}  // namespace gcmcrypt::format
