#include "api/fork.h"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>

#include "base/bytes.h"

namespace gcmcrypt::api {
namespace {

// Calls hold it for reading, and fork() for writing. New calls queue behind a fork, so they cannot starve it.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpenGate;

// Aligned for any page size, so that a child of fork() can find it zeroed.
struct alignas(64 * kKiB) {
  std::atomic<uint64_t> generation;
} uninherited;
std::atomic<uint64_t> latest_generation;

[[gnu::constructor]] void watch_for_forks() {
  // This also catches _Fork() and clone(), which run no handler. Emulators may ignore it.
  madvise(&uninherited, sizeof uninherited, MADV_WIPEONFORK);
  const auto in_child = [] {
    uninherited.generation = 0;
    gate = kOpenGate;  // only the parent's thread could unlock it
  };
  pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); }, in_child);
}

}  // namespace

uint64_t process_generation() {
  uint64_t generation = uninherited.generation;
  if (generation == 0) uninherited.generation.compare_exchange_strong(generation, ++latest_generation);
  return uninherited.generation;
}

ForksWait::ForksWait() { pthread_rwlock_rdlock(&gate); }
ForksWait::~ForksWait() { pthread_rwlock_unlock(&gate); }

ForksProceed::ForksProceed() { pthread_rwlock_unlock(&gate); }
ForksProceed::~ForksProceed() { pthread_rwlock_rdlock(&gate); }

}  // namespace gcmcrypt::api
