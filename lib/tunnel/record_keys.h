// The key and counter of one direction, and the expanded keys that directions borrow.
#pragma once

#include <deque>

#include "cipher/record_cipher.h"
#include "tunnel/noise.h"

namespace gcmcrypt::tunnel {

inline constexpr uint64_t kRekeyInterval = 65536;

// One thread's expanded keys. They take some KiB each, so only recently active directions have one.
class CipherCache {
 public:
  // Two for each connection that is busy at once. With more than that, every record pays for an expansion.
  static constexpr size_t kSlots = 256;

  struct Slot {
    uint64_t loan = 0;  // never repeats, so a borrower can tell that the slot is still its own
    std::optional<cipher::RecordCipher> cipher;
    Slot* next_free = nullptr;
  };

  explicit CipherCache(size_t slots = kSlots) : most_slots_(slots) {}

  // If none is free, it takes one from its borrower.
  Slot& lend();
  void take_back(Slot& slot);

 private:
  size_t most_slots_;
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;
  uint64_t loans_ = 0;
};

struct SavedKey {
  Key key;
  uint64_t number = 0;  // of the next record
};

class RecordKey {
 public:
  RecordKey(const Key& key, CipherCache& cache, uint64_t number = 0)
      : key_(key), number_(number), cache_(&cache) {}
  RecordKey(const RecordKey&) = delete;
  RecordKey& operator=(const RecordKey&) = delete;
  ~RecordKey() { give_back(); }

  // Both work in place on the next record: its plaintext, then room for the tag.
  void seal(MutableBytes message);
  [[nodiscard]] bool open(MutableBytes message);
  // Numbers the records from 0 again, under another key.
  void replace(const Key& key);
  // Noise's Rekey(). The numbers run on.
  void rekey();
  SavedKey save() const { return {key_, number_}; }
  // Null while it is between two threads, when it can only be moved or destroyed.
  void move_to(CipherCache* cache);

 private:
  cipher::RecordCipher& cipher();
  void count_record();
  bool has_slot() const { return slot_ != nullptr && slot_->loan == loan_; }
  void give_back();

  Key key_;  // of record number_: a rekey is never left due
  uint64_t number_;
  CipherCache* cache_;
  CipherCache::Slot* slot_ = nullptr;
  uint64_t loan_ = 0;
};

}  // namespace gcmcrypt::tunnel
