#include "format/gcm/slots/lists.h"

#include <algorithm>

#include "keys/kinds/plugin.h"

namespace gcmcrypt::format {
namespace {

// There can be many slots of type 7 under one file key, so each is salted with its index.
SlotKey listing_key(SlotType type, size_t index, const FileKey& file_key) {
  const auto salt = big_endian(static_cast<uint16_t>(index));
  return {type, file_key, type == SlotType::kReader ? ByteView(salt) : ByteView()};
}

std::optional<Bytes> open_listing(const Header& header, size_t index, const FileKey& file_key) {
  const Slot& slot = header.slots()[index];
  Bytes content(slot.body.size() - cipher::kTagSize);
  if (!listing_key(slot.type, index, file_key).open(slot, content, header)) return std::nullopt;
  return content;
}

template <class Predicate>
std::vector<size_t> slots_where(const Header& header, Predicate holds) {
  std::vector<size_t> indices;
  for (size_t index = 0; index < header.slots().size(); ++index) {
    const SlotKind* kind = kind_of(header.slots()[index].type);
    if (kind != nullptr && holds(*kind)) indices.push_back(index);
  }
  return indices;
}

std::vector<size_t> slots_of(const Header& header, SlotType type) {
  return slots_where(header, [&](const SlotKind& kind) { return kind.type == type; });
}

bool open_x25519_list(const Header& header, const FileKey& file_key, ListedKeys& listed) {
  const std::vector<size_t> list = slots_of(header, SlotType::kRecipients);
  if (list.empty()) return true;
  const std::vector<size_t> readers = slots_of(header, SlotType::kX25519);
  const auto content = open_listing(header, list.front(), file_key);
  if (!content || content->size() != readers.size() * keys::kKeySize) return false;
  for (size_t k = 0; k < readers.size(); ++k) {
    listed[readers[k]].emplace(keys::kX25519Key, keys::Secrecy::kPublic,
                               ByteView(*content).subspan(k * keys::kKeySize, keys::kKeySize));
  }
  return true;
}

// A listed key is printed, and may be encrypted to again, so it must have the form of one.
std::optional<keys::AnyKey> listed_key(const keys::KeyKind& kind, ByteView bytes) {
  if (&kind == &keys::kPluginKey) {
    auto key = keys::decode_plugin_key(as_text(bytes));
    if (!key) return keys::parse_bare_plugin_name(as_text(bytes));
    return key->is_public() ? key : std::nullopt;
  }
  const auto spelling = std::ranges::find(kind.spellings, keys::Secrecy::kPublic, &keys::Spelling::secrecy);
  if (bytes.size() != spelling->size) return std::nullopt;
  return keys::AnyKey(kind, keys::Secrecy::kPublic, bytes);
}

bool open_reader_slots(const Header& header, const FileKey& file_key, ListedKeys& listed) {
  const std::vector<size_t> lists = slots_of(header, SlotType::kReader);
  if (lists.empty()) return true;
  const auto readers = slots_where(header, [](const SlotKind& kind) { return kind.listed_as != 0; });
  size_t k = 0;
  for (const size_t index : lists) {
    const auto content = open_listing(header, index, file_key);
    if (!content) return false;
    // A later release wrote it, for a type of slot that we do not know either.
    if (content->front() != 0 &&
        std::ranges::count(slot_kinds(), content->front(), &SlotKind::listed_as) == 0)
      continue;
    if (k == readers.size()) return false;
    const SlotKind& kind = *kind_of(header.slots()[readers[k]].type);
    if (content->front() != kind.listed_as) return false;
    listed[readers[k]] = listed_key(*kind.key_kind, ByteView(*content).subspan(1));
    if (!listed[readers[k++]]) return false;
  }
  return k == readers.size();
}

}  // namespace

constexpr SlotKind kRecipientsSlot{
    .type = SlotType::kRecipients,
    .name = "recipients",
    .has_valid_size = [](size_t size) { return size % keys::kKeySize == cipher::kTagSize; },
    .may_repeat = false,
};

constexpr SlotKind kReaderSlot{
    .type = SlotType::kReader,
    .name = "reader",
    .has_valid_size = [](size_t size) { return size > 1 + cipher::kTagSize; },
};

std::vector<Listing> list_readers(const std::vector<const keys::AnyKey*>& keys) {
  std::vector<Listing> listings{{SlotType::kRecipients, {}}};
  for (const keys::AnyKey* key : keys) {
    if (key->is(keys::kX25519Key)) append(listings.front().content, key->bytes());
    if (const uint8_t tag = kind_for(*key).listed_as; tag != 0) {
      listings.push_back({SlotType::kReader, {tag}});
      append(listings.back().content, key->bytes());
    }
  }
  if (listings.front().content.empty()) listings.erase(listings.begin());
  return listings;
}

void add_listing(Header& header, const Listing& listing, const FileKey& file_key) {
  Slot slot{listing.type, {}};
  listing_key(listing.type, header.slots().size(), file_key).seal_onto(slot.body, listing.content, header);
  header.add(std::move(slot));
}

std::optional<ListedKeys> open_lists(const Header& header, const FileKey& file_key) {
  ListedKeys listed(header.slots().size());
  if (!open_x25519_list(header, file_key, listed) || !open_reader_slots(header, file_key, listed))
    return std::nullopt;
  return listed;
}

}  // namespace gcmcrypt::format
