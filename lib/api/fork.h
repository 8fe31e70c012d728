// What makes the library safe in a process that forks.
#pragma once

#include <cstdint>

namespace gcmcrypt::api {

// Differs from all that it returned in this process's ancestors. A process id does not: ids are used again,
// and each namespace has its own.
uint64_t process_generation();

// While any thread has one, fork() waits. So a child inherits no lock from a thread that it does not have,
// whether the lock is ours, libsodium's, or that of a static's initialiser. They do not nest.
struct ForksWait {
  ForksWait();
  ~ForksWait();
  ForksWait(const ForksWait&) = delete;
};

// Suspends this thread's ForksWait, for a callback: that may fork, or wait for a thread that does.
struct ForksProceed {
  ForksProceed();
  ~ForksProceed();
  ForksProceed(const ForksProceed&) = delete;
};

}  // namespace gcmcrypt::api
