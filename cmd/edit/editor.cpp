#include "cmd/edit/editor.h"

#include <chrono>
#include <csignal>
#include <cstdlib>

#include "base/text.h"
#include "cmd/process/child.h"

namespace gcmcrypt::cmd {
namespace {

// For an editor that has been told to stop. Many first write a rescue file, which must not outlast the
// folder.
constexpr std::chrono::seconds kGrace{5};

std::string chosen_editor() {
  for (const char* name : {"VISUAL", "EDITOR"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && !trim(value).empty()) return std::string(trim(value));
  }
  return "vi";
}

// The editor takes the shell's place where it can, so that it gets our signals. Otherwise the shell must not
// die of a Ctrl-C that the editor survives.
std::string script_for(const std::string& editor) {
  const bool is_one_program = editor.find_first_of(";&|(\n") == std::string::npos &&
                              editor.substr(0, editor.find(' ')).find_first_of("=:") == std::string::npos;
  return (is_one_program ? "exec " : "trap : INT QUIT; ") + editor + " \"$@\"";
}

// Blocks SIGCHLD and the signals that would end us, and returns them.
sigset_t hold_signals() {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGCHLD);
  for (const int number : kEndingSignals) {
    // What nohup ignores stays ignored.
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held, number);
  }
  pthread_sigmask(SIG_BLOCK, &held, nullptr);
  return held;
}

bool asks_to_stop(int number) {
  return number > 0 && number != SIGCHLD && number != SIGINT && number != SIGQUIT;
}

// Returns when the editor has ended, or with the first signal that asks us to stop.
std::optional<int> wait_for_end_or_stop(const Child& editor, const sigset_t& held) {
  while (!editor.has_ended()) {
    if (const int number = sigwaitinfo(&held, nullptr); asks_to_stop(number)) return number;
  }
  // A hang-up reaches the editor too, which may be the quicker.
  const timespec no_wait{};
  for (int number = 0; (number = sigtimedwait(&held, nullptr, &no_wait)) > 0;) {
    if (asks_to_stop(number)) return number;
  }
  return std::nullopt;
}

void stop(const Child& editor, int number, const sigset_t& held) {
  editor.signal(number == SIGHUP ? SIGHUP : SIGTERM);
  const auto deadline = std::chrono::steady_clock::now() + kGrace;
  const timespec step{1, 0};
  while (!editor.has_ended() && std::chrono::steady_clock::now() < deadline)
    sigtimedwait(&held, nullptr, &step);
  editor.signal(SIGKILL);
}

}  // namespace

std::optional<std::string> run_editor(const std::string& path) {
  const std::string name = chosen_editor();
  const sigset_t held = hold_signals();
  Child editor({"/bin/sh", "-c", script_for(name), "sh", path}, {.role = ChildRole::kHelper});
  const std::optional<int> number = wait_for_end_or_stop(editor, held);
  if (number) stop(editor, *number, held);
  const Child::Ending ending = editor.wait();
  if (number)
    return number == SIGHUP ? "the terminal hung up"
                            : "signal " + std::to_string(*number) + " ended the edit";
  if (!ending.succeeded()) return "the editor (" + printable(name) + ") " + ending.text();
  return std::nullopt;
}

}  // namespace gcmcrypt::cmd
