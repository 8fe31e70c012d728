#include "cmd/process/guard.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "cmd/process/process_tree.h"

namespace gcmcrypt::cmd {
namespace {

enum class Order : char { kStart, kLetInputEnd, kDismiss };

// The guard answers kStart with an error number, and from then on sends these.
struct Report {
  bool has_killed_all = false;
  Child::Ending ending{};  // otherwise
};

// In the guard, once the command runs. It keeps nothing else open, or others would wait for it.
constexpr int kSocket = STDIN_FILENO;
constexpr int kWriteEnd = STDOUT_FILENO;

// Out of the way of scripts, which use 3 to 9 as they like.
constexpr int kLowestInherited = 10;

template <class Message>
bool tell(int socket, const Message& message) {
  return uninterrupted([&] { return send(socket, &message, sizeof message, MSG_NOSIGNAL); }) > 0;
}

// Gives nothing if the other side has gone.
template <class Message>
std::optional<Message> hear(int socket) {
  Message message{};
  if (uninterrupted([&] { return recv(socket, &message, sizeof message, 0); }) <= 0) return std::nullopt;
  return message;
}

void reap_children(pid_t command) {
  int status = 0;
  for (pid_t id = 0; (id = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (id != command) continue;
    const Child::Ending ending{WIFSIGNALED(status),
                               WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)};
    // Processes that the command left behind may hold the pipe and never read it.
    if (!ending.succeeded()) kill_descendants();
    tell(kSocket, Report{.ending = ending});
  }
}

// Returns whether the guard was dismissed.
bool follow_orders(pid_t command, const sigset_t& signals) {
  const int arrivals = signalfd(-1, &signals, 0);
  pollfd events[] = {{kSocket, POLLIN, 0}, {arrivals, POLLIN, 0}};
  while (arrivals >= 0 && uninterrupted([&] { return poll(events, std::size(events), -1); }) > 0) {
    if (signalfd_siginfo arrived{}; events[1].revents != 0 && read(arrivals, &arrived, sizeof arrived) > 0)
      reap_children(command);
    if (events[0].revents == 0) continue;
    const auto order = hear<Order>(kSocket);
    if (order != Order::kLetInputEnd) return order == Order::kDismiss;
    close(kWriteEnd);
  }
  return false;
}

[[noreturn]] void stand_guard(int socket, const std::vector<std::string>& command, ChildRole role,
                              const Pipe& input, const Descriptor& inherited) noexcept try {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // With a name and a process group of its own, it outlives most ways of killing the program.
  prctl(PR_SET_NAME, "input-guard");
  adopt_orphans();
  if (hear<Order>(socket) != Order::kStart) _exit(0);
  if (fcntl(inherited.get(), F_DUPFD, kLowestInherited) < 0) throw system_error("dup");
  const Child child(command, {.role = role, .redirects = {{input.read_end.get(), STDIN_FILENO}}});
  setpgid(0, 0);  // only now: the command stays in the group that has the terminal
  dup2(socket, kSocket);
  dup2(input.write_end.get(), kWriteEnd);
  closefrom(STDERR_FILENO);
  tell(kSocket, 0);

  if (follow_orders(child.id(), all)) _exit(0);
  kill_descendants();
  // Where there is no /proc, at least the command itself.
  if (waitpid(child.id(), nullptr, WNOHANG) == 0) child.signal(SIGKILL);
  tell(kSocket, Report{.has_killed_all = true});
  pollfd no_reader{kWriteEnd, 0, 0};
  uninterrupted([&] { return poll(&no_reader, 1, -1); });
  _exit(0);
} catch (const Error& error) {
  tell(socket, error.system_errno());
  _exit(0);
}

Error guard_lost(const std::string& name) {
  return {Failure::kSystem, name + ": the process that guards the command was killed"};
}

}  // namespace

Guard::Guard(const std::vector<std::string>& command, std::string name, ChildRole role, const Pipe& input,
             const Descriptor& inherited)
    : name_(std::move(name)), earlier_children_(adopt_orphans()) {
  SocketPair sockets(name_);
  const pid_t forked = fork();
  if (forked < 0) throw file_error(name_, "cannot start a process");
  if (forked == 0) {
    close(sockets.first.release());
    stand_guard(sockets.second.get(), command, role, input, inherited);
  }
  socket_ = std::move(sockets.first);
  id_ = forked;
}

Guard::~Guard() {
  if (!is_guarding_) return;
  shutdown(socket_.get(), SHUT_WR);
  while (const auto report = hear<Report>(socket_.get())) {
    if (report->has_killed_all) return;
  }
  // The guard was killed. Once it has gone, the command's processes are our children.
  uninterrupted([&] { return waitpid(id_, nullptr, 0); });
  kill_descendants(earlier_children_);
}

void Guard::start_command() {
  is_guarding_ = true;
  tell(socket_.get(), Order::kStart);
  const auto failure = hear<int>(socket_.get());
  if (!failure) throw guard_lost(name_);
  is_guarding_ = *failure == 0;
  if (!is_guarding_) throw system_error(name_ + ": cannot run the command", *failure);
}

void Guard::let_input_end() {
  if (!tell(socket_.get(), Order::kLetInputEnd)) throw guard_lost(name_);
}

bool Guard::has_command_ended() const {
  pollfd news{socket_.get(), POLLIN, 0};
  return poll(&news, 1, 0) > 0;
}

void Guard::wait_for_success() {
  const auto report = hear<Report>(socket_.get());
  if (!report) throw guard_lost(name_);
  if (!report->ending.succeeded())
    throw Error(Failure::kSystem, name_ + ": the command " + report->ending.text());
}

void Guard::dismiss() {
  tell(socket_.get(), Order::kDismiss);
  is_guarding_ = false;
}

}  // namespace gcmcrypt::cmd
