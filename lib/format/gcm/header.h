// The header's layout: a prefix, then slots. docs/file-format.md specifies it.
#pragma once

#include "io/source.h"
#include "keys/passphrase.h"

namespace gcmcrypt::format {

inline constexpr std::string_view kMagic = "\x89GCM\r\n\x1a\n";
inline constexpr uint8_t kVersion = 1;
inline constexpr size_t kMaxSlots = 1024;
inline constexpr size_t kMaxHeaderSize = 2 * kMiB;

inline constexpr size_t kSaltSize = 32;
inline constexpr size_t kSealedKeySize = 48;
inline constexpr size_t kArgon2ParametersSize = 24;

// A slot may hold any other value too.
enum class SlotType : uint8_t { kShared = 1, kPassphrase = 2, kX25519 = 3, kRecipients = 4 };

struct Slot {
  SlotType type;
  Bytes body;
};

class Header {
 public:
  // A header that will have `slot_count` slots added.
  explicit Header(size_t slot_count);
  // Refuses a malformed one.
  static Header read(io::Source& source);

  void add(Slot slot);

  ByteView bytes() const { return bytes_; }
  // Magic, version and slot count: the associated data of every slot.
  ByteView prefix() const { return bytes().first(kPrefixSize); }

  const std::vector<Slot>& slots() const { return slots_; }
  size_t count(SlotType type) const;
  // The first slot of this type, or null.
  const Slot* find(SlotType type) const;

 private:
  static constexpr size_t kPrefixSize = kMagic.size() + 3;

  Bytes bytes_;
  std::vector<Slot> slots_;
};

// The start of a passphrase slot's body.
Bytes encode(const keys::Argon2Parameters& parameters);
keys::Argon2Parameters argon2_parameters_of(const Slot& slot);

// Reads a part of the header or of what follows it; an early end is Failure::kDamaged.
Bytes read_field(io::Source& source, size_t size);

}  // namespace gcmcrypt::format
