// The reload: it reads the settings again in the background, when asked to or when a watched file changes.
#pragma once

#include <csignal>

#include "daemon/config/changes.h"
#include "daemon/process/change_queue.h"
#include "daemon/process/file_watcher.h"

namespace gcmcrypt::daemon {

class Reloader final : public Change {
 public:
  // Puts settings to use and returns what that aborted, or throws and changes nothing.
  using Apply = std::function<Aborted(Settings&)>;

  // `source` and `tunnels`, which are those in use, must outlive it.
  Reloader(net::Loop& loop, Background& background, ChangeQueue& changes, const ConfigSource& source,
           const Tunnels& tunnels, Apply apply);

  void request(const std::optional<ChangeQueue::Caller>& caller = {});
  // With none, it stops watching.
  void watch(FileVersions versions) { watcher_.watch(std::move(versions)); }
  bool last_succeeded() const { return last_succeeded_; }

  int signal() const override { return SIGHUP; }
  void begin() override;
  std::string abandon() override;

 private:
  struct Loaded;

  std::string conclude(Loaded loaded);

  Background& background_;
  ChangeQueue& changes_;
  const ConfigSource& source_;
  const Tunnels& tunnels_;
  Apply apply_;
  FileWatcher watcher_;
  uint64_t abandoned_ = 0;
  bool is_requested_ = false;  // and not by the watcher alone
  bool last_succeeded_ = true;
};

// The lines with which `reload` and `upgrade` begin their answers.
std::string text_of_warnings(const Settings& settings);

}  // namespace gcmcrypt::daemon
