#pragma once

#include "base/descriptor.h"
#include "net/loop.h"

namespace gcmcrypt::net {

// A stream that can tell when it is ready.
class PolledStream : public tunnel::Stream {
 public:
  class Watcher {
   public:
    // May destroy the stream.
    virtual void on_ready(PolledStream& stream, Readiness ready) = 0;

   protected:
    ~Watcher() = default;
  };

  // Does nothing once the stream is closed.
  virtual void watch(Readiness wanted, Watcher& watcher) = 0;
  // The socket that this stream is, or -1. It stays the stream's.
  virtual int number() const { return -1; }
  // Gives up that socket, unharmed. The stream is then closed.
  virtual Descriptor release() { return {}; }
};

}  // namespace gcmcrypt::net
