// Types 4 and 7, which tell a file's readers who the others are. They are only the writer's claim.
#pragma once

#include "format/gcm/slots/kind.h"

namespace gcmcrypt::format {

// What one such slot says, before it is sealed.
struct Listing {
  size_t body_size() const { return content.size() + cipher::kTagSize; }

  SlotType type;
  Bytes content;
};

// `keys` are the readers' public halves, in the order of their slots. Shared keys are not listed.
std::vector<Listing> list_readers(const std::vector<const keys::AnyKey*>& keys);
void add_listing(Header& header, const Listing& listing, const FileKey& file_key);

// For each slot of the header, the key that is listed for it, if one is. Empty if a list does not open, or
// does not match the slots.
using ListedKeys = std::vector<std::optional<keys::AnyKey>>;
std::optional<ListedKeys> open_lists(const Header& header, const FileKey& file_key);

}  // namespace gcmcrypt::format
