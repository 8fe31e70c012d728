// Data moves through one buffer for each thread. A connection has memory of its own only while a frame
// is half received or a write is half done.
#pragma once

#include "tunnel/channel.h"
#include "tunnel/stream.h"

namespace gcmcrypt::tunnel {

// What the sessions of one thread share. It must outlive them.
class Workspace {
 public:
  // Fewer cost throughput, and more cost memory for each stalled reader.
  static constexpr size_t kFramesAtOnce = 16;

  MutableBytes scratch() { return scratch_; }
  CipherCache& ciphers() { return ciphers_; }

  // Empty buffers that keep their capacity, so that a busy connection does not allocate.
  Bytes borrow();
  void give_back(Bytes& buffer);
  // Takes over a buffer, and keeps its contents until the next call.
  MutableBytes hold(Bytes& buffer);

 private:
  Bytes scratch_ = Bytes(kFramesAtOnce * kMaxFrame);
  CipherCache ciphers_;
  std::vector<Bytes> spare_;
  Bytes held_;
};

// Cuts the wire's bytes into messages.
class FrameReader {
 public:
  // Consumes the front of `input`; gives nothing once all of it is consumed. The messages of one input
  // stay valid until any reader is given another.
  std::optional<MutableBytes> next(MutableBytes& input, Workspace& workspace);

 private:
  std::array<uint8_t, kLengthSize> length_{};
  size_t length_size_ = 0;
  Bytes partial_;
};

// Bytes that a stream has not taken yet.
class Outbox {
 public:
  explicit Outbox(Workspace& workspace) : workspace_(workspace) {}

  bool empty() const { return bytes_.empty(); }
  // Writes what it can, if there is a stream and nothing waits, and keeps the rest. Returns 0 or an errno.
  int write(Stream* stream, std::span<const ByteView> pieces);
  Transfer flush(Stream& stream);
  // Only before anything is written.
  void prepend(ByteView bytes) { bytes_.insert(bytes_.begin(), bytes.begin(), bytes.end()); }
  void clear();

 private:
  Workspace& workspace_;
  Bytes bytes_;
  size_t written_ = 0;
};

}  // namespace gcmcrypt::tunnel
