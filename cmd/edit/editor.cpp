#include "cmd/edit/editor.h"

#include <chrono>
#include <csignal>
#include <filesystem>

#include "base/path.h"
#include "base/text.h"
#include "cmd/process/child.h"

namespace gcmcrypt::cmd {
namespace {

// How long an editor gets once it is told to stop. Many first write a rescue file, which must not outlast the
// folder.
constexpr std::chrono::seconds kGrace{5};

constexpr std::chrono::seconds kTimeToRecover{30};
// An editor that returns sooner than this has probably not waited for the user.
constexpr std::chrono::seconds kAtOnce{2};

// For a known editor: shell commands to run first, and options to put before the user's own. They leave the
// rest of the user's settings in force. $TMPDIR is the private folder.
struct Precautions {
  const char* commands = "";
  const char* options = "";
};

// A -c runs after the vimrc, and "." is the file's own directory. A swap file moves only if it is made again.
// -f keeps gvim in the foreground.
constexpr Precautions kForVim{
    .options = " -f -i NONE -c 'set noswapfile directory=. backupdir=. undodir=. viminfo= swapfile'"};

constexpr Precautions kForNvi{.commands = R"(
export NEXINIT="${NEXINIT:-${EXINIT:-$(cat ~/.nexrc 2>/dev/null || cat ~/.exrc 2>/dev/null)}}
set recdir=$TMPDIR"
)"};

// No option turns off what a nanorc has turned on, so nano gets a copy of those files with more lines.
// Like nano, this does not trust $HOME as root.
constexpr Precautions kForNano{.commands = R"(
own=$(mktemp -d) || exit
if [ $(id -u) = 0 ]; then home=~root; else home=~; fi
{
  cat /etc/nanorc; echo
  cat "$home/.nanorc" || cat "${XDG_CONFIG_HOME:-$home/.config}/nano/nanorc"; echo
  printf '%s\n' 'unset historylog' 'unset positionlog' 'unset backup'
} >"$own/nanorc" 2>/dev/null
export XDG_DATA_HOME="$own"
)",
                               .options = R"( --rcfile="$own/nanorc" --backupdir="$own")"};

std::string chosen_editor() {
  for (const char* name : {"VISUAL", "EDITOR"}) {
    if (std::string value(trim(variable_or(name))); !value.empty()) return value;
  }
  return "vi";
}

// The first word of `command` that is neither `env` nor an assignment.
std::string_view program_word(std::string_view command) {
  for (;;) {
    size_t end = 0;
    for (char quote = 0; end < command.size() && (quote != 0 || command[end] != ' '); ++end) {
      if (quote == 0 && (command[end] == '"' || command[end] == '\'')) {
        quote = command[end];
      } else if (command[end] == quote) {
        quote = 0;
      }
    }
    const std::string_view word = command.substr(0, end);
    const bool is_prefix = word.empty() || word == "env" || word.find('=') != std::string_view::npos;
    if (!is_prefix || end == command.size()) return word;
    command.remove_prefix(end + 1);
  }
}

Child::Setup as_helper() { return {.role = ChildRole::kHelper}; }

// On some systems `vi` is a script that starts vim.
bool says_it_is_vim(const std::string& program) {
  const char* script = R"("$0" --version </dev/null 2>/dev/null | grep -q '^VIM')";
  return Child({"/bin/sh", "-c", script, program}, as_helper()).wait().succeeded();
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
  // A hang-up reaches the editor too, which may end before we have taken our own signal.
  const timespec no_wait{};
  for (int number = 0; (number = sigtimedwait(&held, nullptr, &no_wait)) > 0;) {
    if (asks_to_stop(number)) return number;
  }
  return std::nullopt;
}

void wait_or_kill(const Child& child, std::chrono::seconds patience) {
  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const timespec step{1, 0};
  while (!child.has_ended() && std::chrono::steady_clock::now() < deadline)
    sigtimedwait(&ended, nullptr, &step);
  child.signal(SIGKILL);
}

}  // namespace

Editor::Editor() : command_(chosen_editor()) {
  const std::string_view word = program_word(command_);
  program_.assign(command_.c_str(), word.data() + word.size());
  std::string program(word);
  std::erase_if(program, [](char letter) { return letter == '"' || letter == '\''; });
  kind_ = kind_of(program);
}

// Judges by the name behind any link, since `vi` and `editor` may be any of them, or else by the name as it
// was typed.
Editor::Kind Editor::kind_of(const std::string& program) {
  const std::string path =
      program.find('/') == std::string::npos ? find_helper(program).value_or("") : program;
  std::error_code ignored;
  const std::string real_name = std::filesystem::canonical(path, ignored).filename();
  for (const std::string& name : {real_name, name_of(program)}) {
    const std::string stem = name.substr(0, name.find_first_of(".-"));  // as in vim.tiny
    if (stem == "vim" || stem == "gvim" || stem == "nvim" || stem == "vimx") return Kind::kVim;
    if (stem == "nvi") return Kind::kNvi;
    if (stem == "nano") return Kind::kNano;
  }
  return real_name == "vi" && says_it_is_vim(path) ? Kind::kVim : Kind::kOther;
}

std::string Editor::name() const { return printable(command_); }

std::string Editor::script() const {
  std::string script = "umask 077\n";
  if (kind_ != Kind::kOther) script += "export TMPDIR=\"${1%/*}\"\n";
  const auto [commands, options] = kind_ == Kind::kVim    ? kForVim
                                   : kind_ == Kind::kNvi  ? kForNvi
                                   : kind_ == Kind::kNano ? kForNano
                                                          : Precautions{};
  // The editor takes the shell's place where it can, so that it gets our signals. Otherwise the shell must
  // not die of a Ctrl-C that the editor survives.
  const bool is_one_program = command_.find_first_of(";&|(\n") == std::string::npos &&
                              command_.substr(0, command_.find(' ')).find_first_of("=:") == std::string::npos;
  return script + commands + (is_one_program ? "exec " : "trap : INT QUIT; ") + program_ + options +
         command_.substr(program_.size()) + " \"$@\"";
}

std::optional<std::string> Editor::run(const PrivateFolder& folder) {
  const sigset_t held = hold_signals();
  const auto start = std::chrono::steady_clock::now();
  Child editor({"/bin/sh", "-c", script(), "sh", folder.file_path()}, as_helper());
  const std::optional<int> number = wait_for_end_or_stop(editor, held);
  if (number) {
    editor.signal(number == SIGHUP ? SIGHUP : SIGTERM);
    wait_or_kill(editor, kGrace);
  }
  const Child::Ending ending = editor.wait();
  has_returned_at_once_ = kind_ == Kind::kOther && std::chrono::steady_clock::now() - start < kAtOnce;
  if (number)
    return number == SIGHUP ? "the terminal hung up"
                            : "signal " + std::to_string(*number) + " ended the edit";
  if (!ending.succeeded()) return "the editor (" + name() + ") " + ending.text();
  return std::nullopt;
}

// A swap file holds only the changes, so it must be turned into text while the file still exists.
void Editor::recover_unsaved_text(const PrivateFolder& folder) const {
  if (kind_ != Kind::kVim || folder.other_files().empty()) return;
  const std::string script = "umask 077; exec </dev/null >/dev/null 2>&1; " + program_ +
                             R"( -u NONE -i NONE -N -es -r -c 'w! %.save' -c 'qa!' "$1")";
  Child vim({"/bin/sh", "-c", script, "sh", folder.file_path()}, as_helper());
  wait_or_kill(vim, kTimeToRecover);
  vim.wait();
}

}  // namespace gcmcrypt::cmd
