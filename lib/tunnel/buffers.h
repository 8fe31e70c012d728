// Data moves through one buffer for each thread. A connection has memory of its own only while a frame
// is half received or a write is half done, and then about as much as it has to hold.
#pragma once

#include <list>

#include "tunnel/channel.h"
#include "tunnel/stream.h"
#include "tunnel/timing.h"

namespace gcmcrypt::tunnel {

// What a thread's resumable flows may grant, or keep, beyond the least window of each.
class Budget {
 public:
  static constexpr size_t kSize = 128 * kMiB;

  size_t used() const { return used_; }
  bool is_tight() const { return used_ > kSize / 4; }
  // How large a window may be that now has `share` of the budget. It gets an eighth of what others leave.
  size_t allowance(size_t share) const;
  // Sets `share` to what a window of `size` takes.
  void charge(size_t& share, uint64_t size);

 private:
  size_t used_ = 0;
};

// What the connections of one thread share. It must outlive them.
class ThreadMemory {
 public:
  static constexpr size_t kMostFrames = 16;
  static constexpr size_t kLongestTurn = kMostFrames * kMaxFrame;

  MutableBytes scratch() { return {scratch_.get(), kLongestTurn}; }
  // Where the bodies lie when `size` bytes are cut into frames that fill the scratch from its start.
  std::span<const MutableBytes> bodies(size_t size);
  CipherCache& ciphers() { return ciphers_; }

  // The memory that all backlogs hold.
  size_t held() const { return held_; }
  void hold(size_t size) { held_ += size; }
  void release(size_t size) { held_ -= size; }
  // How much of `wanted` to read for `sink`, which may be null. What a sink does not take must be held, so
  // once much is, it is asked first. It may then be 0.
  size_t affordable(size_t wanted, Stream* sink) const;

  // Memory for backlogs. Some of the largest blocks are kept for the next taker, until trim(): malloc would
  // return them to the system and fault them in again, many times a second.
  std::unique_ptr<uint8_t[]> take_block(size_t capacity);
  void return_block(std::unique_ptr<uint8_t[]> block, size_t capacity);
  void trim();

  // Two, since an idle flow's grant stays charged.
  Budget& grants() { return grants_; }
  Budget& kept() { return kept_; }
  // Whether this flow may grant beyond the budget, which flows that have gone idle may have used up. Only a
  // few at a time may, and none while much is held.
  bool may_overdraw(const void* flow, Time now);

 private:
  Budget grants_;
  Budget kept_;
  std::array<std::pair<const void*, Time>, 4> overdrafts_{};  // whose each is, and until when
  std::array<std::unique_ptr<uint8_t[]>, 64> free_blocks_;
  size_t free_count_ = 0;
  std::unique_ptr<uint8_t[]> scratch_{new uint8_t[kLongestTurn]};
  std::array<MutableBytes, kMostFrames> bodies_;
  CipherCache ciphers_;
  size_t held_ = 0;
};

// A queue of bytes. It holds no memory while it is empty, and never moves what it has.
class Backlog {
 public:
  explicit Backlog(ThreadMemory& memory) : memory_(&memory) {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() { clear(); }

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  // Fills `out` with the bytes from `offset` on, of which there must be enough.
  void copy(size_t offset, MutableBytes out) const;
  SecretBytes bytes() const;

  void append(ByteView bytes);
  void prepend(ByteView bytes);
  void remove_front(size_t size);
  void clear() { remove_front(size_); }

  // Writes what it can, if there is a stream and nothing waits, and keeps the rest. Returns 0 or an errno.
  int write(Stream* stream, std::span<const ByteView> pieces);
  Transfer flush(Stream& stream);

  // Null while it is between two threads, when it can only be moved or destroyed.
  void move_to(ThreadMemory* memory);

 private:
  struct Block {
    ByteView view() const { return {bytes.get() + begin, end - begin}; }

    std::unique_ptr<uint8_t[]> bytes;
    size_t capacity = 0;
    size_t begin = 0;
    size_t end = 0;
  };

  ThreadMemory* memory_;
  std::list<Block> blocks_;
  size_t size_ = 0;
};

}  // namespace gcmcrypt::tunnel
