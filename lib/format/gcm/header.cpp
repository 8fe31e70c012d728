#include "format/gcm/header.h"

#include <algorithm>

#include "cipher/gcm.h"

namespace gcmcrypt::format {
namespace {

constexpr size_t kSlotHeadSize = 3;

bool has_valid_size(const Slot& slot) {
  const size_t size = slot.body.size();
  switch (slot.type) {
    case SlotType::kShared:
      return size == kSaltSize + kSealedKeySize;
    case SlotType::kPassphrase:
      return size == kArgon2ParametersSize + kSaltSize + kSealedKeySize;
    case SlotType::kX25519:
      return size == keys::kKeySize + kSealedKeySize;
    case SlotType::kRecipients:
      return size % keys::kKeySize == cipher::kTagSize;
  }
  return true;
}

// Empty if `slot` may follow those in `header`.
std::string_view fault_of(const Slot& slot, const Header& header) {
  if (header.bytes().size() + kSlotHeadSize + slot.body.size() > kMaxHeaderSize) {
    return "takes the header past its limit of 2 MiB";
  }
  if (!has_valid_size(slot)) return "has the wrong length for its type";
  const bool is_passphrase = slot.type == SlotType::kPassphrase;
  if ((is_passphrase || slot.type == SlotType::kRecipients) && header.find(slot.type) != nullptr) {
    return "repeats a type that may occur only once";
  }
  if (is_passphrase && !argon2_parameters_of(slot).cost.is_valid()) return "has an invalid Argon2 cost";
  return {};
}

}  // namespace

Header::Header(size_t slot_count) {
  append(bytes_, as_bytes(kMagic));
  bytes_.push_back(kVersion);
  append(bytes_, big_endian(static_cast<uint16_t>(slot_count)));
}

void Header::add(Slot slot) {
  bytes_.push_back(static_cast<uint8_t>(slot.type));
  append(bytes_, big_endian(static_cast<uint16_t>(slot.body.size())));
  append(bytes_, slot.body);
  slots_.push_back(std::move(slot));
}

Header Header::read(io::Source& source) {
  const Bytes prefix = read_field(source, kPrefixSize);
  if (!as_text(prefix).starts_with(kMagic))
    throw source.damaged("damaged: the magic number at byte 0 is wrong");
  if (const uint8_t version = prefix[kMagic.size()]; version != kVersion) {
    throw source.damaged("format version " + std::to_string(version) + " (at byte 8) is unknown",
                         "the file is damaged, or needs a newer gcmcrypt");
  }
  const size_t slot_count = load_big_endian<uint16_t>(&prefix[kMagic.size() + 1]);
  if (slot_count == 0 || slot_count > kMaxSlots) {
    throw source.damaged("damaged header: it claims " + std::to_string(slot_count) +
                         " slots at byte 9, and may have 1 to 1024");
  }

  Header header(slot_count);
  while (header.slots_.size() < slot_count) {
    const Bytes head = read_field(source, kSlotHeadSize);
    Slot slot{SlotType{head[0]}, read_field(source, load_big_endian<uint16_t>(&head[1]))};
    if (const std::string_view fault = fault_of(slot, header); !fault.empty()) {
      throw source.damaged("damaged header: the slot at byte " + std::to_string(header.bytes_.size()) + " " +
                           std::string(fault));
    }
    header.add(std::move(slot));
  }
  return header;
}

size_t Header::count(SlotType type) const {
  return static_cast<size_t>(std::ranges::count(slots_, type, &Slot::type));
}

const Slot* Header::find(SlotType type) const {
  const auto slot = std::ranges::find(slots_, type, &Slot::type);
  return slot == slots_.end() ? nullptr : &*slot;
}

Bytes encode(const keys::Argon2Parameters& parameters) {
  Bytes bytes;
  append(bytes, big_endian(parameters.cost.passes));
  append(bytes, big_endian(parameters.cost.memory_kib));
  append(bytes, parameters.salt);
  return bytes;
}

keys::Argon2Parameters argon2_parameters_of(const Slot& slot) {
  keys::Argon2Parameters parameters;
  parameters.cost = {load_big_endian<uint32_t>(&slot.body[0]), load_big_endian<uint32_t>(&slot.body[4])};
  std::copy_n(&slot.body[8], parameters.salt.size(), parameters.salt.begin());
  return parameters;
}

Bytes read_field(io::Source& source, size_t size) {
  const ByteView available = source.peek(size);
  if (available.size() < size) {
    throw source.damaged("truncated: it ends at byte " +
                             std::to_string(source.position() + available.size()) + ", within the header",
                         "get a complete copy");
  }
  Bytes field(available.begin(), available.begin() + static_cast<ptrdiff_t>(size));
  source.consume(size);
  return field;
}

}  // namespace gcmcrypt::format
