#include "cmd/keys/prompt.h"

#include <termios.h>
#include <unistd.h>

#include "app/signals.h"
#include "base/descriptor.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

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

File open_terminal() try { return File::open("/dev/tty", O_RDWR); } catch (const Error&) {
  throw Error(Failure::kUsage, "a passphrase is needed, but there is no terminal to ask on",
              "use --passphrase-file, --passphrase-env or --passphrase-fd");
}

}  // namespace

SecretBytes prompt_for_secret(const std::string& question) {
  const File terminal = open_terminal();
  const auto console = hold_console();
  const HiddenInput hidden(terminal);
  terminal.write(as_bytes(question));
  SecretBytes line;
  for (Secret<1> next; terminal.read_some(next) != 0 && next[0] != '\n';) line.push_back(next[0]);
  terminal.write(as_bytes("\n"));
  return line;
}

}  // namespace gcmcrypt::cmd
