// Cleaning up when a signal kills the program.
#pragma once

#include <csignal>
#include <functional>

namespace gcmcrypt {

// Those that end a program by default, and that come from outside it.
inline constexpr int kEndingSignals[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGTERM, SIGALRM, SIGUSR1,
                                         SIGUSR2, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR};

// Ignores SIGPIPE and SIGXFSZ, so that a write fails instead. Any other signal that would end the program
// first runs every live SignalCleanup.
void install_signal_cleanup();

class SignalCleanup {
 public:
  // `action` may use only what is safe in a signal handler. No signal can come between `setup` and the
  // registration; `setup` must not throw.
  explicit SignalCleanup(std::function<void()> action, const std::function<void()>& setup = {});
  SignalCleanup(const SignalCleanup&) = delete;
  SignalCleanup& operator=(const SignalCleanup&) = delete;
  ~SignalCleanup();

 private:
  friend void install_signal_cleanup();
  static void handle(int signal);

  std::function<void()> action_;
  SignalCleanup* next_ = nullptr;
};

// While one lives, on any thread, a signal that would end the program waits for it to go.
class SignalDeferral {
 public:
  SignalDeferral();
  SignalDeferral(const SignalDeferral&) = delete;
  SignalDeferral& operator=(const SignalDeferral&) = delete;
  ~SignalDeferral();
};

}  // namespace gcmcrypt
