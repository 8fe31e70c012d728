#include "cmd/keys/prompt.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "app/signals.h"
#include "base/descriptor.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

constexpr int kTurnPollMilliseconds = 20;

// Gives the terminal back as it was, also when a signal kills the program.
class HiddenInput {
 public:
  explicit HiddenInput(const File& terminal) : number_(terminal.number()), saved_(settings_of(terminal)) {
    termios hidden = saved_;
    hidden.c_lflag = (hidden.c_lflag | ICANON | ISIG) & ~tcflag_t{ECHO | ECHONL};
    hidden.c_iflag |= ICRNL;
    hidden.c_cc[VSUSP] = _POSIX_VDISABLE;  // the shell would resume us with echo on
    if (tcsetattr(number_, TCSANOW, &hidden) != 0) throw file_error(terminal.name(), "cannot turn echo off");
  }
  ~HiddenInput() { restore(); }

 private:
  static termios settings_of(const File& terminal) {
    termios settings{};
    if (tcgetattr(terminal.number(), &settings) != 0) throw file_error(terminal.name(), "cannot examine");
    return settings;
  }

  void restore() const { tcsetattr(number_, TCSANOW, &saved_); }

  int number_;
  termios saved_;
  // Flushing keeps half a passphrase from reaching the shell.
  SignalCleanup on_signal_{[this] {
    tcflush(number_, TCIFLUSH);
    restore();
  }};
};

File open_terminal(const std::string& what, const std::string& hint) try {
  return File::open("/dev/tty", O_RDWR);
} catch (const Error&) {
  throw Error(Failure::kUsage, what + " is needed, but there is no terminal to ask on", hint);
}

// The commands of a pipeline take turns by locking the byte of /dev/tty whose offset is their process group's
// id. Any user can lock that file, so a holder from outside the group is not waited for.
void wait_for_turn(const File& terminal) {
  tcdrain(terminal.number());  // stops a background job before it sees another program's settings
  const pid_t group = getpgrp();
  for (;;) {
    struct flock byte {};
    byte.l_type = F_WRLCK;
    byte.l_start = group;
    byte.l_len = 1;
    if (fcntl(terminal.number(), F_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES)) return;
    if (fcntl(terminal.number(), F_GETLK, &byte) != 0) return;
    if (byte.l_type != F_UNLCK) {
      const pid_t holders_group = byte.l_pid > 0 ? getpgid(byte.l_pid) : 0;
      const bool holder_is_gone = holders_group < 0 && errno == ESRCH;
      if (holders_group != group && !holder_is_gone) return;
    }
    poll(nullptr, 0, kTurnPollMilliseconds);
  }
}

}  // namespace

Prompt::Prompt(const std::string& what, const std::string& hint)
    : console_(hold_console()), terminal_(open_terminal(what, hint)) {
  wait_for_turn(terminal_);
}

SecretBytes Prompt::read_answer(const std::string& question) const {
  terminal_.write(as_bytes(question));
  SecretBytes line;
  for (Secret<1> next; terminal_.read_some(next) != 0 && next[0] != '\n';) line.push_back(next[0]);
  return line;
}

SecretBytes Prompt::ask_secret(const std::string& question) const {
  const HiddenInput hidden(terminal_);
  SecretBytes line = read_answer(question);
  terminal_.write(as_bytes("\n"));
  return line;
}

std::string Prompt::ask(const std::string& question) const {
  return std::string(as_text(read_answer(question)));
}

Prompt passphrase_prompt() {
  return {"a passphrase", "use --passphrase-file, --passphrase-env or --passphrase-fd"};
}

}  // namespace gcmcrypt::cmd
