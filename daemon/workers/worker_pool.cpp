#include "daemon/workers/worker_pool.h"

namespace gcmcrypt::daemon {

WorkerPool::WorkerPool(size_t threads, std::function<void(SpareEvent)> on_spare_event,
                       net::NetworkWatch* network)
    : team_{std::move(on_spare_event), network} {
  while (size() < threads) team_.workers.push_back(std::make_unique<Worker>(team_, size()));
}

// Workers post to each other, so none may go while another runs.
WorkerPool::~WorkerPool() {
  for (const auto& worker : team_.workers) worker->stop();
}

ConnectionId WorkerPool::new_id() {
  size_t chosen = next_turn_++ % size();
  for (size_t i = 0; i < size(); ++i) {
    if ((*this)[i].load() < (*this)[chosen].load()) chosen = i;
  }
  return {team_.next_serial++, chosen};
}

void WorkerPool::hand_over(Arrival arrival, Descriptor socket) {
  Worker& worker = (*this)[arrival.registration.id().worker];
  const auto parcel = std::make_shared<std::pair<Arrival, Descriptor>>(std::move(arrival), std::move(socket));
  worker.post([&worker, parcel] { worker.adopt(parcel->first, std::move(parcel->second)); });
}

bool WorkerPool::dial_spare(const std::shared_ptr<const Tunnel>& tunnel, const net::Address& address) {
  TunnelState& state = *tunnel->state;
  const PeerId peer = PeerId::of_server(address);
  Place place = state.quota->admit_wire(peer, limits_of(*tunnel)).place;
  const auto [pending, spares] = state.spare_pool.census(peer);
  const size_t level = tunnel->config.spare_connections;
  // Another address's surplus gives way.
  const auto surplus =
      !place && pending + spares < level ? state.spare_pool.displace_richer(level) : std::nullopt;
  if (surplus) retire(surplus->id);
  // An agent's waiting flows can resume only on a spare.
  const bool is_awaited = tunnel->config.mode == TunnelMode::kAgent && pending + spares == 0 &&
                          state.resume_table.has_waiting(peer);
  if (!place && (surplus || is_awaited)) place = state.quota->admit_wire(peer).place;
  if (!place) return false;
  // Round robin: a spare counts as no load, yet an agent's stays on its thread when it is used.
  const ConnectionId id{team_.next_serial++, next_spare_++ % size()};
  Registration registration(tunnel->state, id);
  state.spare_pool.reserve({id, std::move(place), address});
  hand_over({tunnel, nullptr, std::move(registration), {}, address});
  return true;
}

void WorkerPool::set_duty(Duty duty) {
  team_.duty = duty;
  run_on_each([duty](Worker& worker, size_t) {
    if (duty != Duty::kServing) return worker.for_each(&Connection::retire);
    // A link that brought RESUME during an upgrade has waited until now.
    worker.inspect([&](const Connection& connection) {
      if (connection.has_come_to_resume()) worker.call(connection.id().serial, &Connection::wake);
    });
  });
}

void WorkerPool::run_on_each(const std::function<void(Worker&, size_t)>& task) {
  std::vector<std::future<void>> results;
  results.reserve(size());
  const auto wait = [&] {
    for (const auto& result : results) result.wait();
  };
  try {
    for (size_t i = 0; i < size(); ++i) {
      const auto packaged = std::make_shared<std::packaged_task<void()>>([&, i] { task((*this)[i], i); });
      results.push_back(packaged->get_future());
      (*this)[i].post([packaged] { (*packaged)(); });
    }
  } catch (...) {
    wait();
    throw;
  }
  wait();
  for (auto& result : results) result.get();
}

size_t WorkerPool::count_each(const std::function<bool(Connection&)>& action) {
  std::atomic<size_t> count = 0;
  run_on_each([&](Worker& worker, size_t) {
    worker.for_each([&](Connection& connection) { count += action(connection) ? 1 : 0; });
  });
  return count;
}

WorkerPool::Freeze WorkerPool::freeze() {
  Freeze freeze;
  const std::shared_future<void> thawed = freeze.get_future();
  std::vector<std::future<void>> frozen;
  for (const auto& worker : team_.workers) {
    const auto promise = std::make_shared<std::promise<void>>();
    frozen.push_back(promise->get_future());
    worker->post([promise, thawed] {
      promise->set_value();
      thawed.wait();
    });
  }
  for (const auto& answer : frozen) answer.wait();
  return freeze;
}

}  // namespace gcmcrypt::daemon
