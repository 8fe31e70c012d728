#include "daemon/process/reloader.h"

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt::daemon {

struct Reloader::Loaded {
  std::optional<Error> error;
  Settings settings;
  std::vector<std::string> changes;
  FileVersions versions;
  bool is_premature = false;  // the watcher has not seen all of these versions at rest
};

Reloader::Reloader(net::Loop& loop, Background& background, ChangeQueue& changes, const ConfigSource& source,
                   const Tunnels& tunnels, Apply apply)
    : background_(background),
      changes_(changes),
      source_(source),
      tunnels_(tunnels),
      apply_(std::move(apply)),
      watcher_(loop, background, [this] { changes_.request(*this); }) {}

void Reloader::request(const std::optional<ChangeQueue::Caller>& caller) {
  is_requested_ = true;
  changes_.request(*this, caller);
}

void Reloader::begin() {
  const auto at_rest = std::exchange(is_requested_, false) ? std::nullopt : std::optional(watcher_.at_rest());
  const auto load = [source = source_, before = tunnels_, at_rest] {
    Loaded loaded;
    Files files(Files::Kinds::kRegular);
    try {
      loaded.settings = load_settings(source, files);
      loaded.changes = describe_changes(before, loaded.settings.tunnels);
    } catch (const Error& error) {
      loaded.error = error;
    }
    loaded.versions = files.versions();
    loaded.is_premature = at_rest && !std::ranges::includes(*at_rest, look_again(loaded.versions));
    return loaded;
  };
  background_.run(load, [this, abandoned = abandoned_](std::future<Loaded> loaded) {
    if (abandoned != abandoned_) return;
    std::string text;
    try {
      text = conclude(loaded.get());
    } catch (const std::exception&) {
      return changes_.reject(current_error());
    }
    changes_.finish(text);
  });
}

std::string Reloader::abandon() {
  ++abandoned_;
  last_succeeded_ = false;
  return "reload rejected";
}

// Returns what the command prints.
std::string Reloader::conclude(Loaded loaded) {
  // Until a reload succeeds, a change to a file of either configuration may be what mends it.
  watcher_.watch_too(loaded.versions, loaded.is_premature);
  if (loaded.is_premature) return {};
  if (loaded.error) throw Error(*loaded.error);
  const Aborted aborted = apply_(loaded.settings);
  watcher_.watch(loaded.settings.daemon.watch ? loaded.versions : FileVersions());
  last_succeeded_ = true;

  std::string text = text_of_warnings(loaded.settings);
  std::ranges::move(describe_cut_off(aborted), std::back_inserter(loaded.changes));
  loaded.changes.push_back("reloaded; aborted " + counted(aborted.count, "connection"));
  for (const std::string& line : loaded.changes) {
    log(Level::kInfo, line);
    text += line + "\n";
  }
  return text;
}

std::string text_of_warnings(const Settings& settings) {
  return joined(settings.warnings, "",
                [](const std::string& warning) { return "warning: " + warning + "\n"; });
}

}  // namespace gcmcrypt::daemon
