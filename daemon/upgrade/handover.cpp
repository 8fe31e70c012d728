#include "daemon/upgrade/handover.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>

#include "daemon/datagrams/sources.h"
#include "daemon/upgrade/state_format.h"

namespace gcmcrypt::daemon {
namespace {

constexpr std::string_view kName = "the upgrade's state";

File create_memory() {
  Descriptor memory(memfd_create("gcmcryptd-state", MFD_CLOEXEC));
  if (!memory) throw file_error(kName, "cannot create");
  return {std::move(memory), kName};
}

bool empty(const File& memory) {
  return uninterrupted([&] { return ftruncate(memory.number(), 0); }) == 0;
}

// False if any of them is not open.
bool set_close_on_exec(const std::vector<int>& descriptors, bool closes) {
  bool are_open = true;
  for (const int descriptor : descriptors)
    are_open &= fcntl(descriptor, F_SETFD, closes ? FD_CLOEXEC : 0) == 0;
  return are_open;
}

void save_connections(Dispatcher& dispatcher, SavedState& state) {
  state.instance = daemon_instance();
  state.next_serial = dispatcher.workers().next_serial();
  std::map<const TunnelState*, size_t> indices;
  const auto index_of = [&](const Tunnel& tunnel) {
    const auto [found, is_new] = indices.try_emplace(tunnel.state.get(), state.tunnels.size());
    if (is_new) state.tunnels.push_back({tunnel.config.name, tunnel.config.mode, tunnel.state->totals()});
    if (is_new && tunnel.config.is_udp) state.tunnels.back().sources = tunnel.state->sources->save();
    return found->second;
  };
  for (const auto& tunnel : dispatcher.tunnels()) {
    const size_t index = index_of(*tunnel);
    state.tunnels[index].sightings = tunnel->state->presence.sightings();
    tunnel->state->resume_table.with_finished(
        [&](const auto& flows) { state.tunnels[index].finished_flows = flows.all(); });
    for (const auto& destination : destinations_of(*tunnel)) destination->add_answers_to(state.answers);
  }
  state.connections.reserve(dispatcher.connections());
  for (size_t i = 0; i < dispatcher.threads(); ++i) {
    dispatcher.workers()[i].inspect([&](Connection& connection) {
      std::optional<SavedConnection> saved = connection.save();
      if (!saved) return;
      saved->tunnel = index_of(connection.tunnel());
      state.connections.push_back(std::move(*saved));
    });
  }
}

// The configured tunnel for each saved one. One that is gone gets a stand-in that no roster lists, so that
// its connections are revoked in the usual way.
Tunnels restore_tunnels(const SavedState& state, const Dispatcher& dispatcher) {
  std::map<TunnelConfig::Identity, std::shared_ptr<const Tunnel>> current;
  for (const auto& tunnel : dispatcher.tunnels()) {
    current[tunnel->config.identity()] = tunnel;
    for (const auto& destination : destinations_of(*tunnel)) destination->take_answers(state.answers);
  }
  Tunnels tunnels;
  for (const SavedTunnel& saved : state.tunnels) {
    auto& tunnel = tunnels.emplace_back(current[{saved.name, saved.mode, saved.sources.has_value()}]);
    if (!tunnel) {
      auto stand_in = std::make_shared<Tunnel>();
      stand_in->config.name = saved.name;
      stand_in->config.mode = saved.mode;
      stand_in->config.is_udp = saved.sources.has_value();
      stand_in->destination = stand_in->relays =
          std::make_shared<net::Destination>(std::vector<net::Endpoint>());
      dispatcher.give_new_state(*stand_in);
      tunnel = std::move(stand_in);
    }
    tunnel->state->add(saved.totals);
    tunnel->state->presence.restore(saved.sightings);
    if (saved.sources) tunnel->state->sources->restore(*saved.sources);
    tunnel->state->resume_table.with_finished([&](tunnel::FinishedFlows& flows) {
      for (const tunnel::FinishedFlow& flow : saved.finished_flows) flows.remember(flow);
    });
  }
  return tunnels;
}

// The port that it came to, or else any other of its tunnel's.
std::shared_ptr<const Port> port_of(const SavedConnection& saved, const std::shared_ptr<const Tunnel>& tunnel,
                                    const Ports& ports) {
  std::shared_ptr<const Port> found;
  for (const auto& port : ports) {
    if (port->endpoint.value.text() == saved.port) return port;
    if (port->find(tunnel->config.service) == tunnel) found = port;
  }
  return found;
}

}  // namespace

Handover::Handover(Dispatcher& dispatcher, const Listeners& listeners, std::string note,
                   const std::vector<int>& descriptors)
    : freeze_(dispatcher.workers().freeze()), memory_(create_memory()) {
  SavedState state{std::move(note)};
  listeners.save(state);
  save_connections(dispatcher, state);
  descriptors_ = state.descriptors();
  descriptors_.insert(descriptors_.end(), descriptors.begin(), descriptors.end());
  descriptors_.push_back(descriptor());
  memory_.write(serialize(state));
  set_close_on_exec(descriptors_, false);
}

Handover::~Handover() {
  set_close_on_exec(descriptors_, true);
  if (!empty(memory_)) std::abort();
}

Inheritance::Inheritance(Descriptor memory) {
  const File file(std::move(memory), kName);
  SecretBytes bytes(static_cast<size_t>(file.status().st_size));
  bytes.resize(file.read_at(0, bytes));
  if (!empty(file)) throw file_error(kName, "cannot empty");
  state_ = parse_saved_state(bytes);
  if (state_.instance) daemon_instance() = *state_.instance;
  if (!set_close_on_exec(state_.descriptors(), true))
    throw Error(Failure::kDamaged, std::string(kName) + " names a descriptor that is not open");
}

size_t restore_connections(SavedState& state, Dispatcher& dispatcher) {
  dispatcher.workers().set_next_serial(state.next_serial);
  const Tunnels tunnels = restore_tunnels(state, dispatcher);
  const Ports ports = ports_of(dispatcher.tunnels());
  std::vector<std::deque<std::pair<Arrival, Inherited>>> shares(dispatcher.threads());
  size_t turn = 0;
  for (SavedConnection& saved : state.connections) {
    net::DetachedPump pump{std::move(saved.state), Descriptor(saved.wire), Descriptor(saved.application)};
    std::shared_ptr<const Tunnel> tunnel = tunnels[saved.tunnel];
    std::shared_ptr<const Port> port;
    if (!saved.port.empty()) {
      // A wire that has yet to be judged must not go on without a port to judge it.
      port = port_of(saved, tunnel, ports);
      if (!port) continue;
      tunnel = port->tunnels.front();
    }
    const ConnectionId id{saved.serial, turn++ % shares.size()};
    const bool is_dialling =
        saved.kind == SavedConnection::Kind::kApplication && !saved.is_admitted && tunnel->config.initiates();
    Arrival arrival = dispatcher.arrival_of(id, tunnel, port, saved.address, port || is_dialling);
    arrival.time -= saved.age;
    arrival.is_socks = saved.kind == SavedConnection::Kind::kSocks;
    shares[id.worker].emplace_back(std::move(arrival), Inherited{std::move(saved), std::move(pump)});
  }
  std::atomic<size_t> revoked = 0;
  dispatcher.workers().set_duty(Duty::kUpgrading);
  dispatcher.workers().run_on_each([&](Worker& worker, size_t index) {
    for (auto& [arrival, inherited] : shares[index]) revoked += worker.adopt(arrival, inherited) ? 1 : 0;
  });
  dispatcher.resume();
  return revoked;
}

}  // namespace gcmcrypt::daemon
