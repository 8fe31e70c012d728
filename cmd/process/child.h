// A program that we start: a command, an editor, a plugin or ssh-keygen.
#pragma once

#include <csignal>
#include <optional>

#include "app/signals.h"
#include "base/descriptor.h"
#include "cmd/process/environment.h"

namespace gcmcrypt::cmd {

// It gets its stop signal if a signal kills us, or if this is destroyed before it has been waited for.
class Child {
 public:
  // Applied in order.
  struct Redirect {
    int ours;
    int its;
  };
  struct Setup {
    ChildRole role = ChildRole::kCommand;  // a helper keeps no descriptor above 2 but those redirected
    std::vector<Redirect> redirects{};
    bool without_terminal = false;
    int stop_signal = SIGTERM;  // 0 for none
    std::string variable{};     // NAME=VALUE, which overrides ours
  };
  struct Ending {
    bool succeeded() const { return !was_killed && code == 0; }
    // "exited with status 1", or "was killed by signal 9".
    std::string text() const;

    bool was_killed = false;
    int code = 0;  // the exit status, or the signal
  };

  // Looks in PATH unless the first word has a slash. If it cannot start, that is Failure::kSystem.
  Child(std::vector<std::string> command, const Setup& setup);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Its own until it has been waited for.
  pid_t id() const { return id_; }
  // Does nothing once it has been waited for.
  void signal(int number) const;
  // Does not wait.
  bool has_ended() const;
  // Call it once.
  Ending wait();

 private:
  std::string name_;
  int stop_signal_;
  pid_t id_ = 0;
  std::optional<SignalCleanup> cleanup_;  // set while the id is the child's
};

// Replaces this program with a ChildRole::kConsumer. Each of `variables` is NAME=VALUE and a zero byte, and
// overrides ours and those before it.
[[noreturn]] void become(std::vector<std::string> command, std::vector<SecretBytes> variables);

// Searches the absolute entries of PATH. A relative one would let the current directory choose the program.
std::optional<std::string> find_helper(const std::string& program);

// Both ends are closed on exec. An error names `name`.
struct Pipe {
  explicit Pipe(std::string_view name);

  Descriptor read_end;
  Descriptor write_end;
};

// Two Unix sockets that keep messages apart, under the same terms.
struct SocketPair {
  explicit SocketPair(std::string_view name);

  Descriptor first;
  Descriptor second;
};

}  // namespace gcmcrypt::cmd
