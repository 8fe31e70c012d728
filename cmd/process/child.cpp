#include "cmd/process/child.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "app/command_line.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

// Those that install_signal_cleanup() ignores.
constexpr int kIgnoredSignals[] = {SIGPIPE, SIGXFSZ};

// Returns an error number. The child gets back the signals that this program ignores or blocks.
int spawn(pid_t& child, char* const* arguments, char* const* environment, const Child::Setup& setup) {
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signals);
  for (const int number : kIgnoredSignals) sigaddset(&signals, number);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(setup.without_terminal ? flags | POSIX_SPAWN_SETSID : flags));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);

  int failure = 0;
  int highest = STDERR_FILENO;
  for (const auto& [ours, its] : setup.redirects) {
    if (failure == 0) failure = posix_spawn_file_actions_adddup2(&actions, ours, its);
    highest = std::max(highest, its);
  }
  // Keys and passphrases may have come through descriptors that the shell opened.
  if (failure == 0 && setup.role == ChildRole::kHelper) {
    failure = posix_spawn_file_actions_addclosefrom_np(&actions, highest + 1);
  }
  if (failure == 0)
    failure = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environment);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return failure;
}

// The child is not reaped, so that its id cannot become another's yet.
siginfo_t examine(pid_t child, int flags, const std::string& name) {
  siginfo_t end{};
  const auto id = static_cast<id_t>(child);
  if (uninterrupted([&] { return waitid(P_PID, id, &end, WEXITED | WNOWAIT | flags); }) != 0) {
    throw file_error(name, "cannot learn how the command ended");
  }
  return end;
}

}  // namespace

std::string Child::Ending::text() const {
  return (was_killed ? "was killed by signal " : "exited with status ") + std::to_string(code);
}

Child::Child(std::vector<std::string> command, const Setup& setup)
    : name_(printable(command.at(0))), stop_signal_(setup.stop_signal) {
  const std::vector<char*> arguments = pointers_to(command);
  std::vector<char*> environment = child_environment(setup.role);
  std::string variable = setup.variable;
  if (!variable.empty()) environment.insert(environment.begin(), variable.data());
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be lost

  int failure = 0;
  cleanup_.emplace(
      [this] {
        if (id_ > 0) kill(id_, stop_signal_);
      },
      [&] { failure = spawn(id_, arguments.data(), environment.data(), setup); });
  if (failure != 0) throw system_error(name_ + ": cannot run the command", failure);
}

// Not waited for: a child that ignores the signal must not hold up an error.
Child::~Child() { signal(stop_signal_); }

void Child::signal(int number) const {
  if (cleanup_) kill(id_, number);
}

bool Child::has_ended() const { return examine(id_, WNOHANG, name_).si_pid != 0; }

Child::Ending Child::wait() {
  const siginfo_t end = examine(id_, 0, name_);
  cleanup_.reset();
  waitpid(id_, nullptr, 0);
  return {end.si_code != CLD_EXITED, end.si_status};
}

void become(std::vector<std::string> command, std::vector<SecretBytes> variables) {
  std::map<std::string_view, char*> by_name;
  const auto set = [&](char* entry) {
    std::string_view text = entry;
    by_name[take_until(text, '=')] = entry;
  };
  for (char* entry : child_environment(ChildRole::kConsumer)) {
    if (entry != nullptr) set(entry);
  }
  for (SecretBytes& entry : variables) set(reinterpret_cast<char*>(entry.data()));
  std::vector<char*> environment;
  environment.reserve(by_name.size() + 1);
  for (const auto& [name, entry] : by_name) environment.push_back(entry);
  environment.push_back(nullptr);

  for (const int number : kIgnoredSignals) std::signal(number, SIG_DFL);
  const std::vector<char*> arguments = pointers_to(command);
  // As under env(1), the new PATH finds the command.
  char** const ours = std::exchange(environ, environment.data());
  execvp(arguments[0], arguments.data());
  environ = ours;
  throw file_error(command[0], "cannot run the command");
}

std::optional<std::string> find_helper(const std::string& program) {
  const char* const path = std::getenv("PATH");
  for (std::string_view rest = path != nullptr ? path : ""; !rest.empty();) {
    std::string file(take_until(rest, ':'));
    if (!file.starts_with('/')) continue;
    file.append("/").append(program);
    if (type_of(file, Links::kFollow) == S_IFREG && access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

Pipe::Pipe(std::string_view name) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw file_error(name, "cannot make a pipe");
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

SocketPair::SocketPair(std::string_view name) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw file_error(name, "cannot make a socket");
  first = Descriptor(ends[0]);
  second = Descriptor(ends[1]);
}

}  // namespace gcmcrypt::cmd
