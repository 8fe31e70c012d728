// One piece of work. It names nothing of gcmcrypt's, since code built against release 1.1.0 shares it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace workload {

enum class Mode { kSeal, kOpen, kCtr, kCbcEncrypt, kCbcDecrypt };

struct Shape {
  Mode mode;
  size_t size;  // of each stream
  size_t streams = 1;
  size_t key_size = 32;
  size_t aad_size = 0;
  size_t alignment = 64;  // of each stream; on pages, they all compete for the same sets of the cache
  bool any_iv = false;    // GCM through Gcm, not RecordCipher
  size_t iv_size = 12;
};

// All contenders share these buffers, and so their alignment.
class Work : public Shape {
 public:
  using Block = std::array<uint8_t, 16>;
  using View = std::span<const uint8_t>;

  // GCM's IV is the record's number, which counts up to this and starts again.
  static constexpr uint64_t kRecords = 512;

  explicit Work(const Shape& shape);
  Work(const Work&) = delete;

  View key(size_t stream = 0) const { return View(keys_).subspan(32 * stream, key_size); }
  View aad() const { return aad_; }
  // For CTR and CBC; it ends as GCM's first counter does.
  static constexpr Block kIv = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 0, 0, 0, 2};
  const uint8_t* gcm_iv(uint64_t number) const { return ivs_[number].data(); }
  // The tag that makes the input a valid record of this number.
  const Block& tag(uint64_t number) const { return tags_[number]; }

  // Each has room for a tag after it. The output lies before the input, in the same array.
  uint8_t* in(size_t stream = 0) const { return in_ + stream * stride_; }
  uint8_t* out(size_t stream = 0) const { return out_ + stream * stride_; }
  std::span<uint8_t> all_output() const { return {out_, streams * stride_}; }

  // Moves the output within its page. A store delays later loads from the same offset in any page, so at one
  // fixed place it can halve a short message's speed for whichever contender keeps a constant there.
  void start_round(size_t round);
  size_t round() const { return round_; }

 private:
  std::vector<uint8_t> keys_, aad_, memory_;
  std::vector<Block> ivs_, tags_;
  size_t stride_;
  size_t round_ = 0;
  uint8_t *in_, *out_page_, *out_;
};

// Does the work once, as the record of this number.
using Run = std::function<void(uint64_t number)>;

// Throws unless a library's call succeeded.
void require(bool succeeded, const char* what);

}  // namespace workload
