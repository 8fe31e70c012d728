// The process that stands between us and a command that we feed.
#pragma once

#include <set>

#include "cmd/process/child.h"

namespace gcmcrypt::cmd {

// The guard starts the command, and is the ancestor of all that the command starts. Unless the command has
// succeeded, they are all killed when this object or this program ends, even by SIGKILL.
//
// The guard also holds the command's input open, until let_input_end() or until no reader is left.
class Guard {
 public:
  // Forks, so make it before there are threads or keys. `name` is for errors. The command will inherit
  // `inherited`, and have `input` as its standard input.
  Guard(const std::vector<std::string>& command, std::string name, ChildRole role, const Pipe& input,
        const Descriptor& inherited);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  // Returns when the killing is done.
  ~Guard();

  void start_command();
  void let_input_end();
  // Throws unless the command exits 0. Call it once.
  void wait_for_success();
  // Does not wait.
  bool has_command_ended() const;
  // Ends the guard without killing what the command has left running.
  void dismiss();

 private:
  std::string name_;
  std::set<pid_t> earlier_children_;  // such as the tee of `2> >(tee log)`
  Descriptor socket_;
  pid_t id_ = 0;
  bool is_guarding_ = false;
};

}  // namespace gcmcrypt::cmd
