// The listening sockets, which a reload changes all at once or not at all.
#pragma once

#include "daemon/systemd.h"
#include "daemon/upgrade/saved_state.h"
#include "net/socket.h"

namespace gcmcrypt::daemon {

struct ListenerSpec {
  Located<net::Endpoint> endpoint;
  // For UDP, each replace() calls it once, with a copy of the socket itself.
  std::function<void(Descriptor, const net::Address&)> on_accept;
  // While this is false, newcomers wait in the backlog.
  std::function<bool()> has_room = [] { return true; };
  net::Carries carries = net::Carries::kRecords;
  bool local_only = false;
  mode_t mode = 0600;  // of a Unix socket
  std::optional<gid_t> group = {};
  bool outlasts_drain = false;
};

class Listener;

class Listeners {
 public:
  // `on_exhausted` may free a descriptor.
  Listeners(net::Loop& loop, std::vector<ActivatedSocket> activated, net::Task on_exhausted);
  ~Listeners();

  // A socket that is still wanted stays open. If this throws, nothing has changed.
  void replace(const std::vector<ListenerSpec>& specs);
  // Closes the tunnels' sockets, but first accepts whoever already waits there.
  void drain();
  // The names of sockets from systemd that nothing listens on.
  std::vector<std::string> unused_activated() const;

  // For an upgrade. Throws as replace() would if it could not listen on these, and changes nothing.
  void try_out(std::vector<ListenerSpec> specs);
  // While it is set, newcomers wait in the backlog.
  void set_paused(bool paused);
  void save(SavedState& state) const;
  // Takes over the saved sockets, for the first replace() to keep or close.
  void inherit(const SavedState& state);

 private:
  using List = std::vector<std::shared_ptr<Listener>>;
  using Plan = std::vector<std::pair<std::shared_ptr<Listener>, const ListenerSpec*>>;

  // Finds or opens a socket for each, and gives it its permissions.
  Plan prepare(const std::vector<ListenerSpec>& specs);
  List find_or_open(const ListenerSpec& spec, bool shares_port);
  List adopt(const ListenerSpec& spec);

  net::Loop& loop_;
  std::vector<ActivatedSocket> activated_;
  net::Task on_exhausted_;
  std::multimap<std::string, std::shared_ptr<Listener>> listeners_;  // by exact_text()
};

}  // namespace gcmcrypt::daemon
