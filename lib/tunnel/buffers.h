// Data moves through one buffer for each thread. A connection has memory of its own only while a frame
// is half received or a write is half done, and then about as much as it has to hold.
#pragma once

#include "tunnel/channel.h"
#include "tunnel/stream.h"

namespace gcmcrypt::tunnel {

// What the connections of one thread share. It must outlive them.
class Workspace {
 public:
  static constexpr size_t kMostFrames = 16;
  static constexpr size_t kLongestTurn = kMostFrames * kMaxFrame;

  MutableBytes scratch() { return {scratch_.get(), kLongestTurn}; }
  // Where the bodies lie when `size` bytes are cut into frames that fill the scratch from its start.
  std::span<const MutableBytes> bodies(size_t size);
  CipherCache& ciphers() { return ciphers_; }

  // The memory that all backlogs hold.
  size_t held() const { return held_; }
  // How much of `wanted` to read for `sink`, which may be null. What a sink does not take must be held, so
  // once much is, it is asked first. It may then be 0.
  size_t affordable(size_t wanted, Stream* sink) const;

 private:
  friend class Backlog;

  std::unique_ptr<uint8_t[]> scratch_{new uint8_t[kLongestTurn]};
  std::array<MutableBytes, kMostFrames> bodies_;
  CipherCache ciphers_;
  size_t held_ = 0;
};

// A queue of bytes that holds no memory while it is empty.
class Backlog {
 public:
  explicit Backlog(Workspace& workspace) : workspace_(workspace) {}
  ~Backlog() { clear(); }

  bool empty() const { return begin_ == end_; }
  size_t size() const { return end_ - begin_; }
  ByteView view() const { return {bytes_.get() + begin_, size()}; }

  // Makes room to append so much.
  void reserve(size_t more);
  void append(ByteView bytes);
  void prepend(ByteView bytes);
  void remove_front(size_t size);
  void clear();
  void archive(Archive& archive, size_t most);

 private:
  void reallocate(size_t capacity, size_t room_in_front);

  Workspace& workspace_;
  std::unique_ptr<uint8_t[]> bytes_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

// Bytes that a stream has not taken yet.
class Outbox : public Backlog {
 public:
  using Backlog::Backlog;

  // Writes what it can, if there is a stream and nothing waits, and keeps the rest. Returns 0 or an errno.
  int write(Stream* stream, std::span<const ByteView> pieces);
  Transfer flush(Stream& stream);
};

}  // namespace gcmcrypt::tunnel
