// What a connection needs from the wire and from the application.
#pragma once

#include "base/bytes.h"

namespace gcmcrypt::tunnel {

// The result of one read or write. If nothing is set, the stream was not ready.
struct Transfer {
  size_t size = 0;
  bool end = false;
  int error = 0;  // an errno value
};

struct Readiness {
  bool read = false;
  bool write = false;

  bool operator==(const Readiness&) const = default;
};

// No call blocks.
class Stream {
 public:
  static constexpr size_t kMaxPieces = 64;

  virtual ~Stream() = default;

  virtual Transfer read(std::span<const MutableBytes> pieces) = 0;
  virtual Transfer write(std::span<const ByteView> pieces) = 0;
  // Ends the sending side. Returns 0 or an errno value.
  virtual int shut_down() = 0;
  // Bytes that wait to be read.
  virtual size_t unread() = 0;
  // Whether a reset now would destroy bytes that were written and can still arrive.
  virtual bool is_sending() = 0;
  // Bytes that were written, and for which the far side has yet to make room.
  virtual size_t unsent() = 0;
  // About how much a write would take now, for a stream that can tell.
  virtual size_t room() { return SIZE_MAX; }
  // Whether a reset waits to be found. Asking does not consume it.
  virtual bool was_reset() = 0;
  // Until this call an application's stream ends in a reset, where it has such a thing.
  virtual void mark_whole() = 0;
  virtual void close() = 0;
};

}  // namespace gcmcrypt::tunnel
