#include "daemon/workers/dispatcher.h"

#include <algorithm>
#include <numeric>

#include "daemon/peers/limits.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Event = net::Destination::Event;

constexpr auto kLookupInterval = 30s;
// Beyond this, newcomers wait in the kernel's backlog, where they cost no descriptor and evict nobody.
constexpr size_t kMostWaitingTasks = 64;

std::shared_ptr<net::Destination> new_destination(const std::vector<net::Endpoint>& endpoints) {
  return std::make_shared<net::Destination>(endpoints, [](Event event, const std::string& line) {
    log_limited(event == Event::kRecovered ? Level::kInfo : Level::kWarning,
                event == Event::kLookupFailed ? "lookups" : "failover", line);
  });
}

// A tunnel is the same one as long as its name and mode are. Tunnels that reach the same thing at the same
// addresses share their lookups, and what they learn of them.
void carry_over(Tunnel& tunnel, const Tunnels& others) {
  const TunnelConfig& own = tunnel.config;
  for (const auto& other : others) {
    const TunnelConfig& config = other->config;
    if (config.mode != own.mode) continue;
    if (config.name == own.name) tunnel.state = other->state;
    const bool same_service = config.name == own.name || config.service == own.service;
    if (config.connect == own.connect && (own.has_target() || same_service))
      tunnel.destination = other->destination;
    if (config.relays == own.relays && same_service) tunnel.relays = other->relays;
  }
}

}  // namespace

Dispatcher::Dispatcher(net::Loop& loop, size_t threads)
    : loop_(loop),
      mailbox_(loop),
      workers_(threads,
               [this](SpareEvent event) {
                 mailbox_.post([this, news = std::move(event)] {
                   if (const auto keeper = keepers_.find(news.state.get()); keeper != keepers_.end())
                     keeper->second.on_event(news);
                 });
               }),
      lookup_timer_(loop, [this] { refresh_names(kLookupInterval); }),
      quiet_timer_(loop, [this] { check_quiet(); }) {
  lookup_timer_.fire_every(1s);
}

Tunnels Dispatcher::prepare(Settings& settings) const {
  fit_to_descriptors(settings, raise_descriptor_limit(), threads());
  Tunnels tunnels;
  for (Tunnel& tunnel : settings.tunnels) {
    carry_over(tunnel, tunnels_);
    carry_over(tunnel, tunnels);
    if (!tunnel.state) tunnel.state = std::make_shared<TunnelState>(threads());
    if (!tunnel.destination) tunnel.destination = new_destination(tunnel.config.connect);
    if (!tunnel.relays) tunnel.relays = new_destination(tunnel.config.relays);
    tunnels.push_back(std::make_shared<const Tunnel>(std::move(tunnel)));
  }
  return tunnels;
}

std::vector<ListenerSpec> Dispatcher::listeners_for(const Tunnels& tunnels) {
  std::vector<ListenerSpec> specs;
  const auto add = [&](const Located<net::Endpoint>& endpoint, const std::shared_ptr<const Tunnel>& tunnel,
                       const std::shared_ptr<const Port>& port) {
    specs.push_back({
        .endpoint = endpoint,
        .on_accept = [this, tunnel, port](
                         Descriptor socket,
                         const net::Address& from) { accept(tunnel, port, std::move(socket), from); },
        .has_room = [this] { return workers_keep_up(); },
        .carries = port ? net::Carries::kRecords : net::Carries::kPlaintext,
        .local_only = !port && !tunnel->config.allow_remote_plaintext,
        .mode = tunnel->config.socket_mode,
        .group = tunnel->socket_group,
    });
  };
  for (const auto& port : ports_of(tunnels)) add(port->endpoint, port->tunnels.front(), port);
  for (const auto& tunnel : tunnels) {
    const TunnelConfig& config = tunnel->config;
    for (const auto& endpoint : config.mode == TunnelMode::kClient ? config.listen : config.expose)
      add(endpoint, tunnel, nullptr);
  }
  return specs;
}

size_t Dispatcher::apply(Tunnels tunnels, const DaemonConfig& config) {
  tunnels_ = std::move(tunnels);
  const auto roster = std::make_shared<const Roster>(tunnels_, config);
  std::atomic<size_t> aborted = 0;
  workers_.run_on_each([&](Worker& worker, size_t) {
    worker.set_roster(roster);
    worker.for_each([&](Connection& connection) {
      if (connection.reconfigure()) ++aborted;
    });
  });

  refresh_names(1s);
  std::map<const TunnelState*, SpareKeeper> keepers;
  for (const auto& tunnel : tunnels_) {
    tunnel->state->server_keys.forget();
    keepers.insert(keepers_.extract(tunnel->state.get()));
    if (tunnel->config.spare_connections != 0 || keepers.contains(tunnel->state.get()))
      keepers.try_emplace(tunnel->state.get(), loop_, workers_).first->second.set_tunnel(tunnel);
  }
  keepers_ = std::move(keepers);
  return aborted;
}

void Dispatcher::refresh_names(net::Duration age) const {
  for (const auto& tunnel : tunnels_) {
    tunnel->destination->refresh(age);
    tunnel->relays->refresh(age);
  }
}

void Dispatcher::accept(std::shared_ptr<const Tunnel> tunnel, std::shared_ptr<const Port> port,
                        Descriptor socket, const net::Address& from) {
  const ConnectionId id = workers_.new_id();
  Registration registration(tunnel->state, id);
  // A relay's handshakes are its agents' alone, so that no flood can evict an application.
  if (port || tunnel->config.initiates()) tunnel->state->handshakes.add(id);
  while (evict_oldest(*tunnel, tunnel->config.max_handshakes)) continue;
  workers_.hand_over({std::move(tunnel), std::move(port), std::move(registration),
                      workers_[id.worker].add_load(), from, std::move(socket)});
}

bool Dispatcher::workers_keep_up() const {
  size_t waiting = 0;
  for (size_t i = 0; i < threads(); ++i) waiting += workers_[i].waiting_tasks();
  return waiting < kMostWaitingTasks;
}

// A client's handshakes are its own applications', and count against max_connections instead.
bool Dispatcher::evict_oldest(const Tunnel& tunnel, size_t limit) {
  if (tunnel.config.initiates()) return false;
  const auto oldest = tunnel.state->handshakes.take_oldest_over(limit);
  if (oldest) workers_.evict(*oldest);
  return oldest.has_value();
}

void Dispatcher::free_descriptor() {
  for (const auto& tunnel : tunnels_) evict_oldest(*tunnel, 1);
}

void Dispatcher::drain() {
  // Applications that were accepted a moment ago claim their spares first. At a relay, no more will come.
  workers_.run_on_each([](Worker&, size_t) {});
  workers_.set_keeps_spares(false);
}

size_t Dispatcher::abort_all() {
  std::atomic<size_t> aborted = 0;
  workers_.run_on_each([&](Worker& worker, size_t) {
    worker.for_each([&](Connection& connection) {
      if (connection.abort(tunnel::AbortReason::kShuttingDown)) ++aborted;
    });
  });
  return aborted;
}

std::vector<size_t> Dispatcher::connections_by_thread() const {
  std::vector<size_t> counts(threads());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = workers_[i].load();
  return counts;
}

size_t Dispatcher::connections() const {
  const std::vector<size_t> counts = connections_by_thread();
  return std::accumulate(counts.begin(), counts.end(), size_t{0});
}

std::vector<ConnectionRecord> Dispatcher::list_connections() {
  std::vector<std::vector<ConnectionRecord>> lists(threads());
  workers_.run_on_each([&](const Worker& worker, size_t index) {
    worker.inspect([&](const Connection& connection) {
      if (connection.is_admitted()) lists[index].push_back(connection.record());
    });
  });
  std::vector<ConnectionRecord> all;
  for (auto& list : lists) std::move(list.begin(), list.end(), std::back_inserter(all));
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
  return all;
}

void Dispatcher::ping_workers(const net::Task& all_answered) {
  const auto left = std::make_shared<Counter>(threads());
  for (size_t i = 0; i < threads(); ++i) {
    workers_[i].post([this, left, all_answered] {
      if (--*left == 0) mailbox_.post(all_answered);
    });
  }
}

}  // namespace gcmcrypt::daemon
