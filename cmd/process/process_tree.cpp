#include "cmd/process/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <utility>

#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr std::chrono::seconds kTimeToPassOn{3};
constexpr std::chrono::milliseconds kPause{20};

// Each process, and its parent.
using Parents = std::map<pid_t, pid_t>;

Parents all_processes() {
  Parents parents;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto id = parse_integer<pid_t>(entry.path().filename().native());
    std::string line;
    if (!id || !std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
    // "id (name) state parent", where the name may hold anything.
    char state = 0;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parents[*id];
  }
  return parents;
}

Parents descendants(const std::set<pid_t>& spared) {
  const Parents all = all_processes();
  const pid_t self = getpid();
  Parents found;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [id, parent] : all) {
      if (!spared.contains(id) && (parent == self || found.contains(parent)))
        has_grown |= found.emplace(id, parent).second;
    }
  }
  return found;
}

bool is_another_users(pid_t id) { return kill(id, 0) != 0 && errno == EPERM; }

// Looks until it finds no more, since one may have forked just before it stopped.
Parents stop_descendants(const std::set<pid_t>& spared) {
  Parents stopped;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [id, parent] : descendants(spared)) {
      if (stopped.emplace(id, parent).second) has_grown |= kill(id, SIGSTOP) == 0;
    }
  }
  return stopped;
}

// Sends SIGTERM to the parent of each process of another user. Returns whether there was any.
bool ask_other_users_to_end(const Parents& stopped) {
  std::set<pid_t> asked;
  for (const auto& [id, parent] : stopped) {
    if (!is_another_users(id) || !stopped.contains(parent) || kill(parent, SIGTERM) != 0) continue;
    kill(parent, SIGCONT);
    asked.insert(id);
  }
  const auto deadline = std::chrono::steady_clock::now() + kTimeToPassOn;
  while (std::ranges::any_of(asked, is_another_users) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kPause);
  return !asked.empty();
}

}  // namespace

std::set<pid_t> adopt_orphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::set<pid_t> ids;
  // Most processes have no child, and need not read all of /proc to learn that.
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return ids;
  for (const auto& [id, parent] : descendants({})) ids.insert(id);
  return ids;
}

void kill_descendants(const std::set<pid_t>& spared) {
  Parents stopped = stop_descendants(spared);
  if (ask_other_users_to_end(stopped)) stopped = stop_descendants(spared);
  // Readers are mostly younger than their writers, and go first.
  for (auto process = stopped.rbegin(); process != stopped.rend(); ++process) kill(process->first, SIGKILL);
}

}  // namespace gcmcrypt::cmd
