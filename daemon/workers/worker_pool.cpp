#include "daemon/workers/worker_pool.h"

#include "daemon/connections/application_connection.h"
#include "daemon/connections/wire_connection.h"

namespace gcmcrypt::daemon {
namespace {

void receive_spare(Worker& worker, uint64_t taker, std::optional<net::DetachedPump>& detached) {
  std::optional<net::Pump> spare;
  const auto unpack = [&] {
    if (detached) spare.emplace(worker.scheduler(), [] {}).restore(std::move(*detached));
  };
  if (auto* application = dynamic_cast<ApplicationConnection*>(worker.find(taker))) {
    worker.act(*application, [&] {
      unpack();
      application->take_spare(spare ? &*spare : nullptr);
    });
  } else {
    unpack();
  }
  if (spare && spare->flow().is_spare()) spare->abort(tunnel::AbortReason::kRetired);
}

}  // namespace

WorkerPool::WorkerPool(size_t threads, std::function<void(SpareEvent)> on_spare_event)
    : on_spare_event_(std::move(on_spare_event)) {
  while (workers_.size() < threads) workers_.push_back(std::make_unique<Worker>(*this));
}

// Workers post to each other, so none may go while another runs.
WorkerPool::~WorkerPool() {
  thaw();
  for (const auto& worker : workers_) worker->stop();
}

void WorkerPool::post_to(ConnectionId id, void (Connection::*method)()) {
  Worker& worker = *workers_[id.worker];
  worker.post([&worker, serial = id.serial, method] {
    if (Connection* connection = worker.find(serial))
      worker.act(*connection, [&] { (connection->*method)(); });
  });
}

void WorkerPool::evict(ConnectionId id) { post_to(id, &Connection::evict); }
void WorkerPool::retire(ConnectionId id) { post_to(id, &Connection::retire); }

// The spare moves, and not the application: so an application is never out of a reload's or an upgrade's
// sight.
void WorkerPool::fetch_spare(ConnectionId spare, ConnectionId taker) {
  Worker& from = *workers_[spare.worker];
  Worker& to = *workers_[taker.worker];
  const auto detached = std::make_shared<std::optional<net::DetachedPump>>();
  from.post([&from, &to, spare, taker, detached] {
    if (auto* wire = dynamic_cast<WireConnection*>(from.find(spare.serial)))
      from.act(*wire, [&] { *detached = wire->give_away(); });
    to.post([&to, taker, detached] { receive_spare(to, taker.serial, *detached); });
  });
}

ConnectionId WorkerPool::new_id() {
  const uint64_t serial = next_serial_++;
  size_t chosen = serial % workers_.size();
  for (size_t i = 0; i < workers_.size(); ++i) {
    if (workers_[i]->load() < workers_[chosen]->load()) chosen = i;
  }
  return {serial, chosen};
}

void WorkerPool::hand_over(Arrival arrival) {
  Worker& worker = *workers_[arrival.registration.id().worker];
  worker.post([&worker, shared = std::make_shared<Arrival>(std::move(arrival))] { worker.adopt(*shared); });
}

bool WorkerPool::dial_spare(const std::shared_ptr<const Tunnel>& tunnel, const net::Address& address) {
  // An agent's spare stays where it was dialled, and is no load until it is used. So they take plain turns.
  const ConnectionId id{next_serial_++, next_spare_++ % workers_.size()};
  Registration registration(tunnel->state, id);
  if (tunnel->state->wires.reserve(id, address.text(), limits_of(*tunnel)) != WireTable::Verdict::kAdmitted)
    return false;
  hand_over({tunnel, nullptr, std::move(registration), {}, address});
  return true;
}

void WorkerPool::set_keeps_spares(bool keeps) {
  keeps_spares_ = keeps;
  if (!keeps) run_on_each([](Worker& worker, size_t) { worker.for_each(std::mem_fn(&Connection::retire)); });
}

void WorkerPool::run_on_each(const std::function<void(Worker&, size_t)>& task) {
  std::vector<std::future<void>> results;
  results.reserve(workers_.size());
  const auto wait = [&] {
    for (const auto& result : results) result.wait();
  };
  try {
    for (size_t i = 0; i < workers_.size(); ++i) {
      const auto packaged = std::make_shared<std::packaged_task<void()>>([&, i] { task(*workers_[i], i); });
      results.push_back(packaged->get_future());
      workers_[i]->post([packaged] { (*packaged)(); });
    }
  } catch (...) {
    wait();
    throw;
  }
  wait();
  for (auto& result : results) result.get();
}

void WorkerPool::freeze() {
  const std::shared_future<void> thawed = thawed_.emplace().get_future();
  std::vector<std::future<void>> frozen;
  for (const auto& worker : workers_) {
    const auto promise = std::make_shared<std::promise<void>>();
    frozen.push_back(promise->get_future());
    worker->post([promise, thawed] {
      promise->set_value();
      thawed.wait();
    });
  }
  for (const auto& answer : frozen) answer.wait();
}

}  // namespace gcmcrypt::daemon
