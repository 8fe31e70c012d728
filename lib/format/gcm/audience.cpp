#include "format/gcm/audience.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "format/gcm/slots/lists.h"
#include "format/gcm/slots/passphrase.h"

namespace gcmcrypt::format {
namespace {

// The body that brings a header of `size` bytes to `min_size`. Empty if none is needed, or none can.
std::optional<size_t> filler_size(size_t size, size_t min_size, size_t slot_count) {
  if (size >= min_size || slot_count == kMaxSlots) return std::nullopt;
  const size_t body_size = min_size - std::min(min_size, size + kSlotHeadSize);
  if (body_size > kMaxSlotBodySize || size + kSlotHeadSize + body_size > kMaxHeaderSize) return std::nullopt;
  return body_size;
}

}  // namespace

struct Audience::Run {
  std::shared_ptr<Plugins> plugins;
  Cache<keys::AnyKey, std::shared_ptr<const Recipient>> recipients{4 * kMaxSlots};
};

// Each file's slots in their order, but for the filler.
struct Audience::Plan {
  struct Reader {
    SlotType type;
    const Recipient* recipient;
    const keys::AnyKey* key;  // null for the passphrase
  };

  std::vector<Reader> readers;
  std::vector<Listing> listings;
  std::vector<keys::PublicKey> proved_to;
  size_t slot_count = 0;
};

Audience::Audience(std::shared_ptr<Plugins> plugins) : run_(std::make_shared<Run>()) {
  run_->plugins = std::move(plugins);
}

void Audience::add(const keys::AnyKey& key) {
  keys::AnyKey half = key.public_half();
  // Only its plugin can tell whom an identity stands for.
  const keys::AnyKey& target = key.is(keys::kPluginKey) ? key : half;
  if (added_.contains(target)) return;
  recipients_.push_back(run_->recipients.get(target, [&]() -> std::shared_ptr<const Recipient> {
    return kind_for(target).recipient(target, run_->plugins);
  }));
  added_.insert({target, half});
  keys_.push_back(std::move(half));
}

void Audience::set_passphrase(keys::Passphrase& passphrase, keys::Argon2Cost cost) {
  passphrase_ = passphrase_recipient(passphrase, cost);
}

void Audience::set_sender(const keys::AnyKey& key) {
  const auto secret = key.x25519_secret();
  if (!secret) {
    throw Error(Failure::kUsage,
                "a " + std::string(key.is_public() ? "public" : key.kind().name) + " key cannot be a sender",
                "a sender is a secret X25519, SSH or post-quantum key");
  }
  sender_ = std::make_shared<Prover>(*secret, secret->public_key());
}

size_t Audience::count(SlotType type) const {
  if (type == SlotType::kPassphrase) return has_passphrase() ? 1 : 0;
  return static_cast<size_t>(
      std::ranges::count_if(keys_, [&](const keys::AnyKey& key) { return kind_for(key).type == type; }));
}

Audience::Plan Audience::plan() const {
  Plan plan;
  for (size_t i = 0; i < keys_.size(); ++i)
    plan.readers.push_back({kind_for(keys_[i]).type, recipients_[i].get(), &keys_[i]});
  if (passphrase_) plan.readers.push_back({SlotType::kPassphrase, passphrase_.get(), nullptr});
  std::ranges::stable_sort(plan.readers, {}, &Plan::Reader::type);

  std::vector<const keys::AnyKey*> listed;
  for (const Plan::Reader& reader : plan.readers) {
    if (reader.key == nullptr) continue;
    if (!hide_recipients) listed.push_back(reader.key);
    if (const auto x25519 = reader.key->x25519_public()) plan.proved_to.push_back(*x25519);
  }
  plan.listings = list_readers(listed);

  plan.slot_count = plan.readers.size() + plan.listings.size() + (sender_ ? 1 : 0);
  if (plan.slot_count == 0 || plan.slot_count > kMaxSlots) {
    throw Error(Failure::kUsage,
                "these keys need " + counted(plan.slot_count, "slot") + ", and a file has 1 to 1024",
                plan.slot_count == 0 ? Reason::kOther : Reason::kTooManySlots);
  }
  if (sender_ && plan.proved_to.empty()) {
    throw Error(Failure::kUsage,
                "no reader could check the sender: shared keys, passphrases and plugins get no proof",
                "add an X25519, SSH or post-quantum recipient");
  }
  return plan;
}

void Audience::check() const { plan(); }

Header Audience::seal(const FileKey& file_key, size_t min_size) const {
  const Plan slots = plan();
  std::vector<Wrapping> wrappings;
  wrappings.reserve(slots.readers.size());
  size_t size = kPrefixSize + slots.slot_count * kSlotHeadSize;
  for (const Plan::Reader& reader : slots.readers) {
    wrappings.push_back(
        reader.recipient->wrap(hide_recipients ? Encapsulation::kFresh : Encapsulation::kShared));
    size += wrappings.back().body.size() + kSealedKeySize;
  }
  for (const Listing& listing : slots.listings) {
    if (listing.body_size() > kMaxSlotBodySize)
      throw Error(Failure::kUsage, "a recipient is too long to be listed");
    size += listing.body_size();
  }
  if (sender_) size += sender_slot_size(slots.proved_to.size());
  if (size > kMaxHeaderSize)
    throw Error(Failure::kUsage, "these keys take the header past its limit of 2 MiB");
  const std::optional<size_t> filler = filler_size(size, min_size, slots.slot_count);

  Header header(slots.slot_count + (filler ? 1 : 0));
  for (size_t i = 0; i < wrappings.size(); ++i) {
    wrappings[i].key.seal_onto(wrappings[i].body, file_key, header);
    header.add({slots.readers[i].type, std::move(wrappings[i].body)});
  }
  for (const Listing& listing : slots.listings) add_listing(header, listing, file_key);
  if (filler) header.add({SlotType::kFiller, Bytes(*filler)});
  if (sender_) {
    add_sender_slot(header, file_key, *sender_, sent.value_or(static_cast<uint64_t>(std::time(nullptr))),
                    slots.proved_to);
  }
  return header;
}

}  // namespace gcmcrypt::format
