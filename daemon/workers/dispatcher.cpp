#include "daemon/workers/dispatcher.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "daemon/datagrams/answerer_sources.h"
#include "daemon/datagrams/opener_sources.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Event = net::Destination::Event;

// Beyond this, newcomers wait in the kernel's backlog, where they cost no descriptor and evict nobody.
constexpr size_t kMostWaitingTasks = 64;

// Only a handshake that we began is lost, and its application then dials again. So this need not be long.
constexpr net::Duration kHandshakePatience = 50ms;

// Tunnels that reach the same thing at the same addresses share their lookups, and what they learn of them.
class Destinations {
 public:
  void remember(const Tunnel& tunnel) {
    const TunnelConfig& config = tunnel.config;
    known_[key_of(config, config.connect, config.has_target())] = tunnel.destination;
    known_[key_of(config, config.relays, false)] = tunnel.relays;
    for (const auto& [port, targets] : config.ports)
      known_[key_of(config, targets, true)] = tunnel.ports.at(port);
    for (const auto& destination : destinations_of(tunnel)) destination->add_answers_to(answers_);
  }

  void give_to(Tunnel& tunnel) {
    const TunnelConfig& config = tunnel.config;
    tunnel.destination = find(config, config.connect, config.has_target());
    tunnel.relays = find(config, config.relays, false);
    for (const auto& [port, targets] : config.ports) tunnel.ports[port] = find(config, targets, true);
    if (tunnel.proxy) tunnel.proxy->destination->take_answers(answers_);
  }

 private:
  static std::string key_of(const TunnelConfig& config, const std::vector<net::Endpoint>& endpoints,
                            bool is_target) {
    return mode_name(config.mode) + "\n" + joined(endpoints, " ", std::mem_fn(&net::Endpoint::text)) +
           (is_target ? "" : "\n" + (config.proxy ? config.proxy->text() : "") + "\n" + config.service);
  }

  std::shared_ptr<net::Destination> find(const TunnelConfig& config,
                                         const std::vector<net::Endpoint>& endpoints, bool is_target) {
    auto& destination = known_[key_of(config, endpoints, is_target)];
    if (destination) return destination;
    destination = std::make_shared<net::Destination>(endpoints, [](Event event, const std::string& line) {
      log_limited(event == Event::kRecovered ? Level::kInfo : Level::kWarning,
                  event == Event::kLookupFailed ? "lookups" : "failover", line);
    });
    destination->take_answers(answers_);
    return destination;
  }

  std::map<std::string, std::shared_ptr<net::Destination>> known_;
  net::Destination::Answers answers_;
};

bool is_dialling(const std::shared_ptr<const Tunnel>& tunnel) {
  const TunnelState& state = *tunnel->state;
  return tunnel->config.initiates() && state.handshakes.size() + state.spare_pool.census().pending != 0;
}

}  // namespace

Dispatcher::Dispatcher(net::Loop& loop, size_t threads)
    : loop_(loop),
      mailbox_(loop),
      network_(loop, [this] { follow_network_change(); }),
      workers_(
          threads,
          [this](SpareEvent event) {
            mailbox_.post([this, news = std::move(event)] {
              if (const auto keeper = keepers_.find(news.state.get()); keeper != keepers_.end())
                keeper->second.on_event(news);
            });
          },
          &network_),
      each_second_(loop, [this] { on_second(); }),
      quiet_timer_(loop, [this] { check_quiet(); }) {
  each_second_.fire_every(1s);
}

void Dispatcher::on_second() {
  refresh_names(net::kLookupInterval);
  for (const auto& tunnel : tunnels_) {
    tunnel->state->resume_table.with_finished([&](auto& flows) { flows.forget_expired(loop_.now()); });
    for (const Sighting& leaver : tunnel->state->presence.take_leavers()) {
      if (tunnel->config.mode == TunnelMode::kRelay) log_presence(tunnel->config.name, leaver);
    }
  }
}

void Dispatcher::give_new_state(Tunnel& tunnel) const {
  tunnel.state = std::make_shared<TunnelState>(threads(), descriptors_);
  if (!tunnel.config.is_udp) return;
  if (tunnel.config.has_target()) {
    tunnel.state->sources = std::make_shared<AnswererSources>(*tunnel.state);
  } else {
    tunnel.state->sources = std::make_shared<OpenerSources>(*tunnel.state);
  }
}

Tunnels Dispatcher::prepare(Settings& settings) {
  prepared_capacity_ = fit_to_descriptors(settings, raise_descriptor_limit(), threads());
  std::map<TunnelConfig::Identity, const Tunnel*> predecessors;
  Destinations destinations;
  for (const auto& tunnel : tunnels_) {
    predecessors[tunnel->config.identity()] = tunnel.get();
    destinations.remember(*tunnel);
  }
  Tunnels tunnels;
  for (Tunnel& tunnel : settings.tunnels) {
    if (const Tunnel* before = predecessors[tunnel.config.identity()]) {
      tunnel.state = before->state;
      tunnel.edition = before->edition + (makes_same_links(*before, tunnel) ? 0 : 1);
    } else {
      give_new_state(tunnel);
    }
    destinations.give_to(tunnel);
    tunnels.push_back(std::make_shared<const Tunnel>(std::move(tunnel)));
  }
  return tunnels;
}

std::vector<ListenerSpec> Dispatcher::listeners_for(const Tunnels& tunnels) {
  std::vector<ListenerSpec> specs;
  const auto add = [&](const Located<net::Endpoint>& endpoint, const std::shared_ptr<const Tunnel>& tunnel,
                       const std::shared_ptr<const Port>& port, bool is_socks = false) {
    specs.push_back({
        .endpoint = endpoint,
        .on_accept =
            [this, tunnel, port, is_socks](Descriptor socket, const net::Address& from) {
              accept(tunnel, port, is_socks, std::move(socket), from);
            },
        .has_room = [this] { return workers_keep_up(); },
        .carries = port ? net::Carries::kRecords : net::Carries::kPlaintext,
        .local_only = !port && !tunnel->config.allow_remote_plaintext,
        .mode = tunnel->config.socket_mode,
        .group = tunnel->socket_group,
    });
    if (!endpoint.value.is_udp) return;
    specs.back().on_accept = [tunnel](Descriptor socket, const net::Address&) {
      dynamic_cast<OpenerSources&>(*tunnel->state->sources).offer(std::move(socket));
    };
  };
  for (const auto& port : ports_of(tunnels)) add(port->endpoint, port->tunnels.front(), port);
  for (const auto& tunnel : tunnels) {
    const TunnelConfig& config = tunnel->config;
    for (const auto& endpoint : config.mode == TunnelMode::kClient ? config.listen : config.expose)
      add(endpoint, tunnel, nullptr);
    for (const auto& endpoint : config.socks) add(endpoint, tunnel, nullptr, true);
  }
  return specs;
}

Aborted Dispatcher::apply(Tunnels tunnels, const DaemonConfig& config) {
  tunnels_ = std::move(tunnels);
  capacity_ = prepared_capacity_;
  descriptors_->resize(capacity_.connections, tunnels_.size());
  const auto roster = std::make_shared<const Roster>(tunnels_, config);
  Aborted aborted;
  std::mutex aborted_mutex;
  workers_.run_on_each([&](Worker& worker, size_t) {
    worker.set_roster(roster);
    worker.for_each([&](Connection& connection) {
      if (!connection.reconfigure()) return;
      const std::lock_guard lock(aborted_mutex);
      ++aborted.count;
      const ConnectionRecord record = connection.record();
      if (connection.is_revoked() && !record.peer.empty())
        aborted.revoked_peers[record.tunnel].insert(record.peer);
    });
  });

  refresh_names(1s);
  std::map<const TunnelState*, SpareKeeper> keepers;
  std::map<const TunnelState*, DatagramKeeper> datagram_keepers;
  std::set<std::shared_ptr<net::Destination>> watched;
  for (const auto& tunnel : tunnels_) {
    if (tunnel->config.initiates() &&
        (tunnel->config.spare_connections != 0 || tunnel->config.resume_timeout != 0s))
      watched.insert(tunnel->proxy ? tunnel->proxy->destination : far_ends(*tunnel));
    tunnel->state->refused_keys->forget();
    keepers.insert(keepers_.extract(tunnel->state.get()));
    if (tunnel->config.spare_connections != 0 || keepers.contains(tunnel->state.get()))
      keepers.try_emplace(tunnel->state.get(), loop_, workers_).first->second.set_tunnel(tunnel);
    datagram_keepers.insert(datagram_keepers_.extract(tunnel->state.get()));
    if (tunnel->config.is_udp)
      datagram_keepers.try_emplace(tunnel->state.get(), loop_, workers_).first->second.set_tunnel(tunnel);
  }
  keepers_ = std::move(keepers);
  datagram_keepers_ = std::move(datagram_keepers);
  network_.watch({watched.begin(), watched.end()});
  return aborted;
}

void Dispatcher::refresh_names(net::Duration age) const {
  for (const auto& tunnel : tunnels_) {
    for (const auto& destination : destinations_of(*tunnel)) destination->refresh(age);
  }
}

void Dispatcher::follow_network_change() {
  refresh_names(1s);
  workers_.run_on_each(
      [](Worker& worker, size_t) { worker.for_each(std::mem_fn(&Connection::follow_network_change)); });
  for (auto& [state, keeper] : keepers_) keeper.start_afresh();
}

Arrival Dispatcher::arrival_of(ConnectionId id, std::shared_ptr<const Tunnel> tunnel,
                               std::shared_ptr<const Port> port, const net::Address& from,
                               bool is_handshake) {
  Registration registration(tunnel->state, id);
  if (is_handshake) registration.begin_handshake(port ? Tally(handshakes_) : Tally());
  return {std::move(tunnel), std::move(port), std::move(registration), workers_[id.worker].add_load(), from};
}

void Dispatcher::accept(const std::shared_ptr<const Tunnel>& tunnel, const std::shared_ptr<const Port>& port,
                        bool is_socks, Descriptor socket, const net::Address& from) {
  // A relay's handshakes are its agents' alone, so that no flood can evict an application.
  Arrival arrival = arrival_of(workers_.new_id(), tunnel, port, from, port || tunnel->config.initiates());
  arrival.is_socks = is_socks;
  bool has_evicted = false;
  while (evict_oldest(*tunnel, tunnel->config.max_handshakes)) has_evicted = true;
  if (port && !has_evicted && handshakes_ > capacity_.handshakes) free_descriptor();
  workers_.hand_over(std::move(arrival), std::move(socket));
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
  const auto busiest = std::ranges::max_element(tunnels_, {}, [](const auto& tunnel) {
    return tunnel->config.initiates() ? 0 : tunnel->state->handshakes.size();
  });
  if (busiest != tunnels_.end()) evict_oldest(**busiest, 1);
}

void Dispatcher::drain() {
  // Two rounds of the mailboxes let applications that were just accepted claim their spares and get them.
  for (int round = 0; round < 2; ++round) workers_.run_on_each([](Worker&, size_t) {});
  workers_.set_duty(Duty::kDraining);
  datagram_keepers_.clear();
}

size_t Dispatcher::abort_all() {
  return workers_.count_each(
      [](Connection& connection) { return connection.abort(tunnel::AbortReason::kShuttingDown); });
}

void Dispatcher::quiesce(net::Task done) {
  workers_.set_duty(Duty::kUpgrading);
  on_quiet_ = std::move(done);
  quiet_deadline_ = loop_.now() + kHandshakePatience;
  quiet_timer_.fire_after({});
}

void Dispatcher::check_quiet() {
  if (loop_.now() < quiet_deadline_ && std::ranges::any_of(tunnels_, is_dialling))
    return quiet_timer_.fire_after(1ms);
  std::exchange(on_quiet_, {})();
}

void Dispatcher::resume() {
  workers_.set_duty(Duty::kServing);
  for (auto& [state, keeper] : keepers_) keeper.wake();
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

std::vector<WireRecord> Dispatcher::list_wires() {
  std::vector<WireRecord> all;
  std::mutex mutex;
  workers_.run_on_each([&](const Worker& worker, size_t) {
    const std::lock_guard lock(mutex);
    worker.inspect([&](const Connection& connection) {
      if (const auto wire = connection.wire_record()) all.push_back(*wire);
    });
  });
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
