// Files in memory that behave as files and pipes do, and the keys that open the corpus's files.
#pragma once

#include "format/gcm/keyring.h"
#include "io/sink.h"
#include "keys/key_text.h"
#include "support.h"

namespace gcmcrypt::fuzz {

struct Delivery {
  static Delivery choose(Choices& choices) {
    const bool can_seek = choices.flag();
    // Whole, or in pieces of up to 64 KiB.
    const size_t root = choices.below(256);
    return {can_seek, root == 0 ? SIZE_MAX : root * root};
  }

  bool can_seek = false;
  size_t piece = SIZE_MAX;
};

class PiecewiseSource : public io::Source {
 public:
  PiecewiseSource(ByteView bytes, Delivery delivery) : Source("input"), bytes_(bytes), delivery_(delivery) {}

  std::optional<uint64_t> size() const override {
    return delivery_.can_seek ? std::optional(bytes_.size()) : std::nullopt;
  }
  size_t read_at(uint64_t position, MutableBytes buffer) const override {
    require(delivery_.can_seek, "a pipe is read in order");
    return copy(position, buffer);
  }

 private:
  size_t copy(uint64_t position, MutableBytes buffer) const {
    ByteView rest = bytes_.subspan(std::min<uint64_t>(position, bytes_.size()));
    return io::move_front(rest, buffer);
  }
  size_t fetch(MutableBytes buffer) override {
    const size_t count = copy(fetched_, buffer.first(std::min(buffer.size(), delivery_.piece)));
    fetched_ += count;
    return count;
  }
  void move_to(uint64_t position) override { fetched_ = position; }

  ByteView bytes_;
  Delivery delivery_;
  uint64_t fetched_ = 0;
};

// Every encrypted file in the corpus holds this much of sample_data().
inline constexpr size_t kCorpusDataSize = 100;

// The throwaway keys of tests/samples/format-v1.
inline keys::AnyKey corpus_shared_key() {
  return keys::parse_key("GCM-SHARED-KEY-1V5M6F9XCSUKHXL4GQ4C5R88RRJ9CJ00XLJC22J8KFZMYZ3KCAAFQ7QLTG4", "");
}

inline const format::Keyring& corpus_keyring() {
  static const format::Keyring keyring = [] {
    format::Keyring known;
    known.add(corpus_shared_key());
    for (const char* secret :
         {"GCM-SECRET-KEY-1CL30QU8EF7C8Z6R46TFFNRSCF69UQJ40EKGZLHMR8QX6RPMMPVSQ5P0JCY",
          "GCM-SECRET-KEY-PQ-1DV30WPRM6Q9KV5ZVK6KQYFZ7P5JE2795F49RTV4U7XLFHKZW3AJS9X4TGM"}) {
      known.add(keys::parse_key(secret, ""));
    }
    return known;
  }();
  return keyring;
}

}  // namespace gcmcrypt::fuzz
