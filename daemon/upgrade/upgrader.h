// Both sides of an upgrade on the main thread: the program that hands over, and the one that takes over.
#pragma once

#include <csignal>

#include "daemon/process/change_queue.h"
#include "daemon/process/signals.h"
#include "daemon/upgrade/new_program.h"
#include "daemon/upgrade/note.h"
#include "daemon/workers/dispatcher.h"

namespace gcmcrypt::daemon {

class Upgrader final : public Change {
 public:
  // What it stops, and passes on.
  struct Parts {
    Signals& signals;
    Listeners& listeners;
    Dispatcher& dispatcher;
    RequestServer& control;
    RequestServer& http;
  };

  // `config_name` is for messages.
  Upgrader(ChangeQueue& changes, Parts parts, Invocation invocation, std::string config_name);
  ~Upgrader() override;

  int signal() const override { return SIGUSR2; }
  void begin() override;
  std::string abandon() override;
  bool can_be_cancelled() const override { return !pause_; }
  // On SIGCHLD. As a container's process 1, we inherit orphans too.
  void reap_children();

  // In the new program: the first before anything is applied, and the second once all is restored.
  void take_over(const Note& note);
  void answer_callers(const Note& note, const std::string& text);

  // Of the process, in seconds since 1970.
  int64_t start_time() const { return start_time_; }
  uint64_t upgrades() const { return upgrades_; }

 private:
  class Pause;

  void try_out(const NewProgram::Needs& needs);
  [[noreturn]] void hand_over();
  Note write_note() const;

  ChangeQueue& changes_;
  Parts parts_;
  Invocation invocation_;
  std::string config_name_;
  std::optional<NewProgram> program_;
  std::unique_ptr<Pause> pause_;
  int64_t start_time_ = time(nullptr);
  uint64_t upgrades_ = 0;
};

}  // namespace gcmcrypt::daemon
