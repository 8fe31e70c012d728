#include "cmd/process/command_source.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

// Returns an error number. The child gets back the signals that this program ignores or blocks.
int spawn(pid_t& child, char* const* arguments, int output, const sigset_t& mask) {
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);

  int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (failure == 0) failure = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return failure;
}

}  // namespace

CommandSource::CommandSource(std::vector<std::string> command, io::Meter* meter)
    : io::Source(printable(command.at(0))) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw file_error(name(), "cannot make a pipe");
  const Descriptor write_end(ends[1]);
  output_.emplace(File(Descriptor(ends[0]), name()), meter);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be lost

  int failure = 0;
  stop_child_.emplace(
      [this] {
        if (child_ > 0) kill(child_, SIGTERM);
      },
      [&] { failure = spawn(child_, arguments.data(), write_end.get(), mask); });
  if (failure != 0) throw system_error(name() + ": cannot run the command", failure);
}

CommandSource::~CommandSource() {
  // Not waited for: a command that ignores the signal must not hold up the error.
  if (stop_child_) kill(child_, SIGTERM);
}

size_t CommandSource::fetch(MutableBytes buffer) {
  const size_t count = output_.value().read_some(buffer);
  if (count == 0) wait_for_success();
  return count;
}

void CommandSource::wait_for_success() {
  // The child is reaped only after the cleanup is gone, so that its id cannot be another's by then.
  siginfo_t end{};
  if (uninterrupted([&] { return waitid(P_PID, static_cast<id_t>(child_), &end, WEXITED | WNOWAIT); }) != 0) {
    throw file_error(name(), "cannot learn how the command ended");
  }
  stop_child_.reset();
  waitpid(child_, nullptr, 0);
  if (end.si_code == CLD_EXITED && end.si_status == 0) return;
  const std::string how = end.si_code == CLD_EXITED ? "exited with status " : "was killed by signal ";
  throw Error(Failure::kSystem, name() + ": the command " + how + std::to_string(end.si_status),
              "its output may be incomplete, so no valid file was made of it");
}

}  // namespace gcmcrypt::cmd
