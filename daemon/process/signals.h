// The daemon's signals stay blocked in every thread, and are read from a descriptor. So none is lost across
// an upgrade's exec, and they reach a container's process 1.
#pragma once

#include <functional>

#include "base/descriptor.h"
#include "net/loop.h"

namespace gcmcrypt::daemon {

// SIGHUP, SIGUSR2 and SIGCHLD, which from now on wait for a Signals. Call it before starting any thread.
void defer_reload_signals();

// Those, and SIGTERM and SIGINT. Make it before any thread that does not block all signals itself.
class Signals {
 public:
  Signals(net::Loop& loop, std::function<void(int)> on_signal);

  // While it is set they stay pending, for this program or the next.
  void hold(bool held) { poller_.watch({.read = !held}); }

 private:
  Descriptor descriptor_;
  std::function<void(int)> on_signal_;
  net::Poller poller_;
};

}  // namespace gcmcrypt::daemon
