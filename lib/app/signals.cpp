#include "app/signals.h"

#include <poll.h>

#include <atomic>
#include <csignal>

namespace gcmcrypt {
namespace {

std::atomic_flag list_busy;
SignalCleanup* first_cleanup = nullptr;
// The list's lock covers these too.
unsigned deferrals = 0;
int deferred_signal = 0;

void take_list() {
  while (list_busy.test_and_set(std::memory_order_acquire)) poll(nullptr, 0, 1);
}

// Signals are blocked meanwhile, so the handler never waits for the thread that it interrupted.
class ListLock {
 public:
  ListLock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
    take_list();
  }
  ~ListLock() {
    list_busy.clear(std::memory_order_release);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t before_{};
};

}  // namespace

void install_signal_cleanup() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction cleaning {};
  cleaning.sa_handler = SignalCleanup::handle;
  cleaning.sa_flags = SA_RESTART;
  sigfillset(&cleaning.sa_mask);
  for (const int signal : kEndingSignals) {
    struct sigaction inherited {};
    // What nohup ignores stays ignored.
    if (sigaction(signal, nullptr, &inherited) == 0 && inherited.sa_handler == SIG_DFL) {
      sigaction(signal, &cleaning, nullptr);
    }
  }
}

void SignalCleanup::handle(int signal) {
  take_list();
  if (deferrals != 0) {
    deferred_signal = signal;
    list_busy.clear(std::memory_order_release);
    return;
  }
  // The lock is never released, so no other thread can create anything more to clean up.
  for (const SignalCleanup* cleanup = first_cleanup; cleanup != nullptr; cleanup = cleanup->next_) {
    cleanup->action_();
  }
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(128 + signal);  // a container's first process survives its own signals
}

SignalCleanup::SignalCleanup(std::function<void()> action, const std::function<void()>& setup)
    : action_(std::move(action)) {
  const ListLock lock;
  if (setup) setup();
  next_ = first_cleanup;
  first_cleanup = this;
}

SignalCleanup::~SignalCleanup() {
  const ListLock lock;
  SignalCleanup** link = &first_cleanup;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

SignalDeferral::SignalDeferral() {
  const ListLock lock;
  ++deferrals;
}

SignalDeferral::~SignalDeferral() {
  const ListLock lock;
  // The signal is blocked for now, and arrives when the lock is released.
  if (--deferrals == 0 && deferred_signal != 0) std::raise(deferred_signal);
}

}  // namespace gcmcrypt
