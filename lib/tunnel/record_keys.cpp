#include "tunnel/record_keys.h"

#include <utility>

namespace gcmcrypt::tunnel {

CipherCache::Slot& CipherCache::lend() {
  Slot* slot = free_;
  if (slot != nullptr) {
    free_ = slot->next_free;
  } else {
    slot = slots_.size() < most_slots_ ? &slots_.emplace_back() : &slots_[loans_ % slots_.size()];
  }
  slot->loan = ++loans_;
  return *slot;
}

// Wipes the expansion now: it must not outlive the key.
void CipherCache::take_back(Slot& slot) {
  slot.cipher.reset();
  slot.next_free = std::exchange(free_, &slot);
}

void RecordKey::seal(MutableBytes message) {
  cipher().seal(number_, message.first(message.size() - cipher::kTagSize), message);
  count_record();
}

bool RecordKey::open(MutableBytes message) {
  const bool verified = cipher().open(number_, message, message.first(message.size() - cipher::kTagSize));
  count_record();
  return verified;
}

void RecordKey::replace(const Key& key) {
  give_back();
  key_ = key;
  number_ = 0;
}

void RecordKey::move_to(CipherCache* cache) {
  give_back();
  cache_ = cache;
}

void RecordKey::count_record() {
  if (++number_ % kRekeyInterval == 0) rekey();
}

void RecordKey::rekey() {
  key_ = next_key(key_);
  give_back();
}

cipher::RecordCipher& RecordKey::cipher() {
  if (has_slot() && slot_->cipher) return *slot_->cipher;
  slot_ = &cache_->lend();
  loan_ = slot_->loan;
  constexpr std::array<uint8_t, 12> kZeroIv{};
  return slot_->cipher.emplace(key_, kZeroIv);
}

void RecordKey::give_back() {
  if (has_slot()) cache_->take_back(*slot_);
  slot_ = nullptr;
}

}  // namespace gcmcrypt::tunnel
