// The program that an upgrade executes: how it is asked, and how it answers. gcmcryptd(8) specifies the
// exchange, since its two sides belong to different releases.
#pragma once

#include <sys/types.h>

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// How this daemon was started, and how each new program will be.
struct Invocation {
  // `arguments` begin with the program's name.
  static Invocation of_this_process(std::vector<std::string> arguments);

  std::string program;  // absolute, with its links unresolved: one of them may be what an installer changes
  std::vector<std::string> arguments;
};

inline constexpr const char* kUpgradeCheckOption = "--upgrade-check";

class NewProgram {
 public:
  struct Listener {
    std::optional<gid_t> group;
    bool local_only = false;
  };

  struct Needs {
    std::map<std::string, Listener> listeners;  // by address
    size_t threads = 0;
  };

  // Opens the program, and starts it with the question. Throws Failure::kUsage if there is none.
  NewProgram(Invocation invocation, unsigned state_version);
  NewProgram(const NewProgram&) = delete;
  NewProgram& operator=(const NewProgram&) = delete;
  // Kills it if it has not ended. The owner reaps it.
  ~NewProgram();

  pid_t child() const { return child_; }
  // Given the child's status. Throws the program's refusal.
  Needs conclude(int wait_status);

  // What the program needs besides the state. It must close both.
  int program_descriptor() const { return program_.get(); }
  int checked_files_descriptor() const { return checked_files_.number(); }

  // Becomes the program that was asked, telling it where the state is. Returns only by throwing.
  [[noreturn]] void execute(int state) const;

 private:
  [[noreturn]] void refuse(const std::string& cause, const std::string& hint = {}) const;

  Invocation invocation_;
  Descriptor program_;
  struct stat program_status_ {};
  File answer_;
  File complaint_;
  File checked_files_;
  pid_t child_ = -1;
};

// The other side. `question` is the value of kUpgradeCheckOption. Returns the answer to print, or throws.
std::string answer_upgrade_check(std::string_view question, const ConfigSource& source,
                                 unsigned state_version);
// Where the old program left the state, if this program has one. Call it once, before starting a thread.
Descriptor take_state_descriptor();
// What answer_upgrade_check() read.
Files take_checked_files(Descriptor descriptor);

}  // namespace gcmcrypt::daemon
