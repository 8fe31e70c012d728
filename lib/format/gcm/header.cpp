#include "format/gcm/header.h"

#include <algorithm>
#include <utility>

#include "format/gcm/slots/sender.h"

namespace gcmcrypt::format {
namespace {

// Empty if `slot` may follow those in `header`.
std::string_view fault_of(const Slot& slot, const Header& header, size_t slot_count) {
  if (header.bytes().size() + kSlotHeadSize + slot.body.size() > kMaxHeaderSize) {
    return "takes the header past its limit of 2 MiB";
  }
  const SlotKind* kind = kind_of(slot.type);
  if (kind == nullptr) return {};
  if (slot.type == SlotType::kSender && header.slots().size() + 1 != slot_count)
    return "names a sender, yet is not the last";
  if (!kind->has_valid_size(slot.body.size()) ||
      (slot.type == SlotType::kSender &&
       slot.body.size() != sender_slot_size(count_proofs(header.slots())))) {
    return "has the wrong length for its type";
  }
  if (!kind->may_repeat && header.find(slot.type) != nullptr)
    return "repeats a type that may occur only once";
  if (slot.type == SlotType::kPassphrase && !argon2_parameters_of(slot).cost.is_valid())
    return "has an invalid Argon2 cost";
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

size_t Header::count(SlotType type) const {
  return static_cast<size_t>(std::ranges::count(slots_, type, &Slot::type));
}

const Slot* Header::find(SlotType type) const {
  const auto slot = std::ranges::find(slots_, type, &Slot::type);
  return slot == slots_.end() ? nullptr : &*slot;
}

bool Header::is_post_quantum() const {
  return std::ranges::all_of(
      slots_, [](const Slot& slot) { return is_known(slot.type) && kind_of(slot.type)->is_post_quantum; });
}

size_t HeaderParser::update(ByteView bytes) {
  size_t used = 0;
  while (!is_done()) {
    const size_t count = std::min(bytes.size() - used, expected_size_ - field_.size());
    append(field_, bytes.subspan(used, count));
    used += count;
    position_ += count;
    if (field_.size() < expected_size_) break;
    parse_field();
  }
  return used;
}

FileStart HeaderParser::finish() {
  if (is_done()) return std::move(start_);
  throw damaged("truncated: it ends at byte " + std::to_string(position_) + ", within the header",
                "get a complete copy");
}

void HeaderParser::parse_field() {
  switch (expected_) {
    case Field::kPrefix:
      return parse_prefix();
    case Field::kSlotHead:
      slot_type_ = SlotType{field_[0]};
      return expect(Field::kSlotBody, load_big_endian<uint16_t>(&field_[1]));
    case Field::kSlotBody:
      return parse_slot();
    default:
      std::copy_n(field_.begin(), kPayloadSaltSize, start_.salt.begin());
      std::copy_n(&field_[kPayloadSaltSize], kCommitmentSize, start_.commitment.begin());
      return expect(Field::kNothing, 0);
  }
}

void HeaderParser::parse_prefix() {
  if (!as_text(field_).starts_with(kMagic)) throw damaged("damaged: the magic number at byte 0 is wrong");
  if (const uint8_t version = field_[kMagic.size()]; version != kVersion) {
    throw damaged("format version " + std::to_string(version) + " (at byte 8) is unknown",
                  "the file is damaged, or needs a newer gcmcrypt");
  }
  slot_count_ = load_big_endian<uint16_t>(&field_[kMagic.size() + 1]);
  if (slot_count_ == 0 || slot_count_ > kMaxSlots) {
    throw damaged("damaged header: it claims " + std::to_string(slot_count_) +
                  " slots at byte 9, and may have 1 to 1024");
  }
  start_.header = Header(slot_count_);
  expect(Field::kSlotHead, kSlotHeadSize);
}

void HeaderParser::parse_slot() {
  Header& header = start_.header;
  Slot slot{slot_type_, std::exchange(field_, {})};
  if (const std::string_view fault = fault_of(slot, header, slot_count_); !fault.empty()) {
    throw damaged("damaged header: the slot at byte " + std::to_string(header.bytes().size()) + " " +
                  std::string(fault));
  }
  header.add(std::move(slot));
  if (header.slots().size() < slot_count_) return expect(Field::kSlotHead, kSlotHeadSize);
  expect(Field::kSaltAndCommitment, kPayloadSaltSize + kCommitmentSize);
}

void HeaderParser::expect(Field field, size_t size) {
  expected_ = field;
  expected_size_ = size;
  field_.clear();
}

Error HeaderParser::damaged(const std::string& cause, const std::string& hint) const {
  return {Failure::kDamaged, name_ + ": " + cause, hint};
}

}  // namespace gcmcrypt::format
