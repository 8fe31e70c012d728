#include "daemon/process/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"

namespace gcmcrypt::daemon {
namespace {

sigset_t block(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return set;
}

Descriptor open_signals() {
  const sigset_t set = block({SIGHUP, SIGUSR2, SIGCHLD, SIGTERM, SIGINT});
  Descriptor descriptor(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor) throw system_error("cannot watch for signals");
  return descriptor;
}

}  // namespace

void defer_reload_signals() {
  block({SIGHUP, SIGUSR2, SIGCHLD});
  // Inherited as ignored, it would discard a child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
}

Signals::Signals(net::Loop& loop, std::function<void(int)> on_signal)
    : descriptor_(open_signals()),
      on_signal_(std::move(on_signal)),
      poller_(loop, descriptor_.get(), [this](net::Readiness) {
        signalfd_siginfo info{};
        if (read(descriptor_.get(), &info, sizeof info) > 0) on_signal_(static_cast<int>(info.ssi_signo));
      }) {
  hold(false);
}

}  // namespace gcmcrypt::daemon
