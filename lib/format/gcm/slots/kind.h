// What carries every kind of key: Recipient, Identity, and a table of slot kinds. Each kind has a file in
// this folder and a row in kind.cpp.
#pragma once

#include <memory>

#include "cipher/gcm.h"
#include "format/gcm/header.h"
#include "format/gcm/plugins.h"

namespace gcmcrypt::format {

using FileKey = Secret<32>;

inline constexpr size_t kSaltSize = 32;
inline constexpr size_t kSealedKeySize = sizeof(FileKey) + cipher::kTagSize;

// A slot's key seals one message, which is why its IV can be fixed.
class SlotKey {
 public:
  SlotKey(SlotType type, ByteView ikm, ByteView salt);

  void seal_onto(Bytes& body, ByteView content, const Header& header) const;
  // Opens what ends the slot's body.
  [[nodiscard]] bool open(const Slot& slot, MutableBytes content, const Header& header) const;

 private:
  cipher::Gcm gcm_;
};

// A reader's slot, lacking only the file key. That is sealed onto `body` once the header's prefix is fixed.
struct Wrapping {
  Bytes body;
  SlotKey key;
};

// Whether a run's files share the result of a costly key operation. Sharing shows that they are related.
enum class Encapsulation { kShared, kFresh };

// Threads may share recipients and identities.
class Recipient {
 public:
  virtual ~Recipient() = default;
  // No two calls give the same slot key.
  virtual Wrapping wrap(Encapsulation encapsulation) const = 0;
};

struct Unwrapped {
  FileKey file_key;
  const Slot* slot;
};

class Identity {
 public:
  virtual ~Identity() = default;
  // `slots` are some of the header's, of any types. Empty if it opens none of them.
  virtual std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const = 0;
};

struct SlotKind {
  SlotType type;
  std::string_view name;  // in JSON, and in the slot key's `info`
  bool (*has_valid_size)(size_t body_size);
  bool may_repeat = true;
  bool is_post_quantum = true;

  // The rest is for a kind that holds the file key.
  std::string_view opened_by{};  // as in "2 shared keys"
  const keys::KeyKind* key_kind = nullptr;
  // `key` is public or shared, or a plugin's identity.
  std::unique_ptr<Recipient> (*recipient)(const keys::AnyKey& key, const std::shared_ptr<Plugins>&) = nullptr;
  std::unique_ptr<Identity> (*identity)(const keys::AnyKey& key, const std::shared_ptr<Plugins>&) = nullptr;
  // Its first byte in a slot of type 7, or 0 if those do not list it.
  uint8_t listed_as = 0;
  // It may ask the user for something, so it is tried late, and on all slots at once.
  bool is_interactive = false;

  bool has_proof() const { return key_kind != nullptr && key_kind->x25519_public != nullptr; }
};

extern const SlotKind kSharedSlot;
extern const SlotKind kPassphraseSlot;
extern const SlotKind kX25519Slot;
extern const SlotKind kRecipientsSlot;
extern const SlotKind kXWingSlot;
extern const SlotKind kPluginSlot;
extern const SlotKind kReaderSlot;
extern const SlotKind kSenderSlot;
extern const SlotKind kFillerSlot;

std::span<const SlotKind* const> slot_kinds();
// Null for an unknown type.
const SlotKind* kind_of(SlotType type);
const SlotKind& kind_for(const keys::AnyKey& key);

// For the `recipient` and `identity` of a kind that is made from its key alone.
template <class Interface, class Implementation>
std::unique_ptr<Interface> make_from_key(const keys::AnyKey& key, const std::shared_ptr<Plugins>&) {
  return std::make_unique<Implementation>(key);
}

// Most kinds end with a fresh salt and the sealed file key, after a start of their own.
inline constexpr size_t kSaltedEndSize = kSaltSize + kSealedKeySize;
Wrapping wrap_salted(SlotType type, ByteView start, ByteView ikm);
std::optional<Unwrapped> unwrap_salted(const Header& header, const Slot& slot, ByteView ikm);

// `description` is safe to print.
Error weak_public_key(const std::string& description);

}  // namespace gcmcrypt::format
