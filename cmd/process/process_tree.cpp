#include "cmd/process/process_tree.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

// 0 if the process is gone.
pid_t parent_of(const std::filesystem::path& process) {
  std::string line;
  std::getline(std::ifstream(process / "stat"), line, '\0');
  // "id (name) state parent", where the name may hold anything.
  char state = 0;
  pid_t parent = 0;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
  return parent;
}

}  // namespace

void kill_process_tree(pid_t root) {
  std::vector<pid_t> tree{root};
  const auto is_in_tree = [&](pid_t id) { return std::ranges::count(tree, id) != 0; };
  bool are_all_stopped = kill(root, SIGSTOP) == 0;
  // Until a pass finds no more, since one may have forked just before it stopped.
  for (size_t known = 0; known != tree.size();) {
    known = tree.size();
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
      const auto id = parse_integer<pid_t>(entry.path().filename().native());
      if (!id || is_in_tree(*id) || !is_in_tree(parent_of(entry.path()))) continue;
      tree.push_back(*id);
      if (kill(*id, SIGSTOP) != 0 && errno == EPERM) are_all_stopped = false;
    }
  }
  // Readers come after their writers, and go first.
  std::ranges::reverse(tree);
  for (const pid_t id : tree) kill(id, are_all_stopped ? SIGKILL : SIGTERM);
  for (const pid_t id : tree) kill(id, SIGCONT);
}

}  // namespace gcmcrypt::cmd
