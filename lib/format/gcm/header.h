// The header's layout: a prefix, then slots. docs/file-format.md specifies it.
#pragma once

#include <string>

#include "base/error.h"
#include "base/markers.h"
#include "keys/passphrase.h"

namespace gcmcrypt::format {

inline constexpr uint8_t kVersion = 1;
inline constexpr size_t kMaxSlots = 1024;
inline constexpr size_t kMaxHeaderSize = 2 * kMiB;
inline constexpr size_t kPrefixSize = kMagic.size() + 3;
inline constexpr size_t kSlotHeadSize = 3;
inline constexpr size_t kMaxSlotBodySize = 65535;

// A slot may hold any other value too.
enum class SlotType : uint8_t {
  kShared = 1,
  kPassphrase = 2,
  kX25519 = 3,
  kRecipients = 4,
  kXWing = 5,
  kPlugin = 6,
  kReader = 7,
  kSender = 8,
  kFiller = 9,
};

struct Slot {
  SlotType type;
  Bytes body;
};

// As `inspect` gives it: "x25519", or "unknown".
std::string_view name_of(SlotType type);
bool is_known(SlotType type);
// Whether someone can open the file with such a slot. That is assumed of an unknown type.
bool holds_file_key(SlotType type);

// `slot` is of type kPassphrase.
keys::Argon2Parameters argon2_parameters_of(const Slot& slot);

class Header {
 public:
  Header() = default;
  // A header that will have `slot_count` slots added.
  explicit Header(size_t slot_count);

  void add(Slot slot);

  ByteView bytes() const { return bytes_; }
  // Magic, version and slot count: the associated data of every slot.
  ByteView prefix() const { return bytes().first(kPrefixSize); }

  const std::vector<Slot>& slots() const { return slots_; }
  size_t count(SlotType type) const;
  // The first slot of this type, or null.
  const Slot* find(SlotType type) const;
  // Whether no slot rests on X25519 alone, on a plugin, or on something unknown.
  bool is_post_quantum() const;

 private:
  Bytes bytes_;
  std::vector<Slot> slots_;
};

inline constexpr size_t kPayloadSaltSize = 24;
inline constexpr size_t kCommitmentSize = 32;

// All that comes before record 0.
struct FileStart {
  uint64_t size() const { return header.bytes().size() + salt.size() + commitment.size(); }

  Header header;
  std::array<uint8_t, kPayloadSaltSize> salt{};
  std::array<uint8_t, kCommitmentSize> commitment{};
};

// Parses a FileStart from pieces of any size. Errors are Failure::kDamaged, and start with `name`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string name) : name_(std::move(name)) {}

  // Returns how much of `bytes` it took, which is less than all only once it is done.
  size_t update(ByteView bytes);
  bool is_done() const { return expected_ == Field::kNothing; }
  // Refuses an input that ended too soon.
  FileStart finish();

 private:
  enum class Field { kPrefix, kSlotHead, kSlotBody, kSaltAndCommitment, kNothing };

  void parse_field();
  void parse_prefix();
  void parse_slot();
  void expect(Field field, size_t size);
  Error damaged(const std::string& cause, const std::string& hint = {}) const;

  std::string name_;
  FileStart start_;
  Field expected_ = Field::kPrefix;
  size_t expected_size_ = kPrefixSize;
  Bytes field_;
  uint64_t position_ = 0;
  size_t slot_count_ = 0;
  SlotType slot_type_ = SlotType::kShared;
};

}  // namespace gcmcrypt::format
