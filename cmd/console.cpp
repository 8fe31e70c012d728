#include "cmd/console.h"

#include <unistd.h>

#include <cstdio>
#include <set>

#include "base/descriptor.h"
#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

std::mutex console_mutex;
bool status_shown = false;
bool quiet = false;

// A failure here has nowhere to be reported.
void write_to_stderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

std::unique_lock<std::mutex> hold_console() {
  std::unique_lock lock(console_mutex);
  if (std::exchange(status_shown, false)) write_to_stderr("\r\x1b[K");
  return lock;
}

void print(std::string_view text) {
  const auto lock = hold_console();
  File::duplicate(STDOUT_FILENO, "standard output").write(as_bytes(text));
}

void write_message(const std::string& line) {
  const auto lock = hold_console();
  write_to_stderr(line + "\n");
}

void report(const Error& error) {
  const std::string hint = printable(hint_for(error));
  write_message("gcmcrypt: " + printable(error.what()) + (hint.empty() ? "" : "\nhint: " + hint));
}

void inform(const std::string& message) {
  if (!quiet) write_message("gcmcrypt: " + message);
}

void warn(const std::string& message) { inform("warning: " + message); }

void warn_once(const std::string& file, const std::string& cause) {
  static std::mutex mutex;
  static std::set<std::string> causes;
  const std::lock_guard lock(mutex);
  if (causes.insert(cause).second) warn(file + ": " + cause);
}

void be_quiet() { quiet = true; }

void show_status(const std::string& line) {
  const std::lock_guard lock(console_mutex);
  if (status_shown || !line.empty()) write_to_stderr("\r" + line + "\x1b[K");
  status_shown = !line.empty();
}

}  // namespace gcmcrypt::cmd
