// The key and counter of one direction, and the expanded keys that directions borrow.
#pragma once

#include <deque>

#include "cipher/record_cipher.h"
#include "tunnel/archive.h"
#include "tunnel/noise.h"

namespace gcmcrypt::tunnel {

inline constexpr uint64_t kRekeyInterval = 65536;

// One thread's expanded keys. They take some KiB each, so only recently active directions have one.
class CipherCache {
 public:
  // Two for each connection that is busy at once. With more than that, every record pays for an expansion.
  static constexpr size_t kSlots = 256;

  explicit CipherCache(size_t slots = kSlots) : most_slots_(slots) {}

 private:
  friend class RecordKey;

  struct Slot {
    uint64_t loan = 0;  // never repeats, so a borrower can tell that the slot is still its own
    std::optional<cipher::RecordCipher> cipher;
    Slot* next_free = nullptr;
  };
  Slot& lend();
  void take_back(Slot& slot);

  size_t most_slots_;
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;
  uint64_t loans_ = 0;
};

class RecordKey {
 public:
  RecordKey(const Key& key, CipherCache& cache) : key_(key), cache_(cache) {}
  RecordKey(const RecordKey&) = delete;
  RecordKey& operator=(const RecordKey&) = delete;
  ~RecordKey() { give_back(); }

  // Both work in place on the next record: its plaintext, then room for the tag.
  void seal(MutableBytes message);
  [[nodiscard]] bool open(MutableBytes message);
  // Numbers the records from 0 again, under another key.
  void replace(const Key& key);
  // Loads only into a new one.
  void archive(Archive& archive);

 private:
  cipher::RecordCipher& cipher();
  void count_record();
  bool has_slot() const { return slot_ != nullptr && slot_->loan == loan_; }
  void give_back();

  Key key_;  // of record number_: a rekey is never left due
  uint64_t number_ = 0;
  CipherCache& cache_;
  CipherCache::Slot* slot_ = nullptr;
  uint64_t loan_ = 0;
};

}  // namespace gcmcrypt::tunnel
