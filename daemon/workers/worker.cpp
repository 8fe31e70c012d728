#include "daemon/workers/worker.h"

#include <pthread.h>

#include "daemon/connections/accepted_wire.h"
#include "daemon/connections/client_connection.h"
#include "daemon/connections/dialled_spare.h"
#include "daemon/connections/socks_connection.h"
#include "daemon/datagrams/carrier.h"

namespace gcmcrypt::daemon {
namespace {

// `start` is a stream that has just been accepted, or what an upgrade has left.
template <class Start>
std::unique_ptr<Connection> make_accepted(Host& host, Arrival& arrival, bool is_wire, Start&& start) {
  if (is_wire) return std::make_unique<AcceptedWire>(host, arrival, std::forward<Start>(start));
  if (arrival.is_socks) return std::make_unique<SocksConnection>(host, arrival, std::forward<Start>(start));
  if (arrival.tunnel->config.mode == TunnelMode::kRelay)
    return std::make_unique<RelayConnection>(host, arrival, std::forward<Start>(start));
  return std::make_unique<ClientConnection>(host, arrival, std::forward<Start>(start));
}

}  // namespace

Worker::Worker(Team& team, size_t index) : team_(team), index_(index) {
  loop_.on_exception([](const std::exception& error) {
    log_limited(Level::kError, "worker", std::string("a worker's task failed: ") + error.what());
  });
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "gcmcryptd-loop");
    loop_.run();
    connections_.clear();
  });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  post([this] { loop_.stop(); });
  thread_.join();
}

void Worker::post(net::Task task) {
  mailbox_.post([work = std::move(task), waiting = std::make_shared<Tally>(waiting_tasks_)] { work(); });
}

template <class Kind>
Kind* Worker::find(ConnectionId id) const {
  const auto found = connections_.find(id.serial);
  return found == connections_.end() ? nullptr : dynamic_cast<Kind*>(found->second.get());
}

void Worker::call(uint64_t serial, void (Connection::*method)()) {
  post([this, serial, method] {
    if (auto* connection = find<Connection>({serial})) connection->act([&] { (connection->*method)(); });
  });
}

// Makes a connection, and acts on it with `first`. If it cannot be made, its sockets are closed.
template <class Make>
void Worker::add(const Arrival& arrival, const Make& make, const std::function<void(Connection&)>& first) {
  const uint64_t serial = arrival.registration.id().serial;
  const std::shared_ptr<const Tunnel> tunnel = arrival.tunnel;
  try {
    Connection& connection = *connections_.emplace(serial, make(*static_cast<Host*>(this))).first->second;
    connection.act([&] { first(connection); });
  } catch (const std::exception& error) {
    tunnel->state->count_failure({tunnel::Cause::kInternalError});
    const std::string& name = tunnel->config.name;
    log_limited(Level::kError, name + ": dropped",
                name + ": " + arrival.address.text() + ": " + error.what());
  }
}

void Worker::adopt(Arrival& arrival, Descriptor socket) {
  add(arrival, [&](Host& host) -> std::unique_ptr<Connection> {
    if (!socket) return std::make_unique<DialledSpare>(host, arrival);
    return make_accepted(host, arrival, arrival.port != nullptr,
                         std::make_unique<net::Socket>(loop_, std::move(socket)));
  });
}

void Worker::adopt_carrier(Arrival& arrival) {
  add(arrival, [&](Host& host) {
    return make_accepted(host, arrival, false, std::make_unique<Carrier>(loop_, *arrival.tunnel));
  });
}

bool Worker::adopt(Arrival& arrival, Inherited& inherited) {
  const auto make = [&](Host& host) -> std::unique_ptr<Connection> {
    const bool is_wire = inherited.saved.kind != SavedConnection::Kind::kApplication && !arrival.is_socks;
    if (is_wire && arrival.tunnel->config.initiates())
      return std::make_unique<DialledSpare>(host, arrival, inherited);
    return make_accepted(host, arrival, is_wire, inherited);
  };
  bool is_revoked = false;
  add(arrival, make, [&](Connection& connection) { is_revoked = connection.reconfigure(); });
  return is_revoked;
}

void Worker::keep(ReturnedWire returned) {
  Arrival arrival{returned.tunnel,
                  nullptr,
                  {returned.tunnel->state, {team_.next_serial++, index_}},
                  {},
                  returned.far_end};
  add(arrival, [&](Host& host) -> std::unique_ptr<Connection> {
    if (returned.tunnel->config.initiates()) return std::make_unique<DialledSpare>(host, arrival, returned);
    return std::make_unique<AcceptedWire>(host, arrival, returned);
  });
}

void Worker::dispose(Connection& connection) noexcept {
  if (auto node = connections_.extract(connection.id().serial)) loop_.dispose(std::move(node.mapped()));
}

void Worker::post(ConnectionId id, void (Connection::*method)()) {
  team_.workers[id.worker]->call(id.serial, method);
}

// The link moves, and not the application: so an application is never out of a reload's or an upgrade's
// sight.
void Worker::fetch_link(Claim claim) {
  Worker& owner = *team_.workers[claim.spare.id.worker];
  owner.post([&owner, claimed = std::move(claim)] { owner.give_link(claimed); });
}

void Worker::give_link(const Claim& claim) {
  Worker& taker = *team_.workers[claim.taker.worker];
  auto* wire = find<WireConnection>(claim.spare.id);
  if (wire == nullptr || wire->link_holder() == nullptr)
    return taker.post([&taker, claim] { taker.deliver_link(claim, nullptr); });
  wire->act([&] {
    if (&taker == this && wire->link_holder()->flow().is_spare())
      return deliver_link(claim, wire->link_holder());
    taker.post(
        [&taker, claim, detached = std::make_shared<net::DetachedPump>(wire->link_holder()->detach())] {
          net::Pump holder(taker.scheduler_, [] {});
          holder.restore(std::move(*detached));
          taker.deliver_link(claim, &holder);
        });
  });
}

void Worker::deliver_link(const Claim& claim, net::Pump* holder) {
  if (auto* taker = find<Connection>(claim.taker)) taker->act([&] { taker->take_link(holder, claim.spare); });
  if (holder != nullptr && holder->flow().is_spare()) holder->abort(tunnel::AbortReason::kRetired);
}

void Worker::for_each(const std::function<void(Connection&)>& action) {
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = *(next++)->second;
    connection.act([&] { action(connection); });
  }
}

void Worker::inspect(const std::function<void(Connection&)>& look) const {
  for (const auto& [serial, connection] : connections_) look(*connection);
}

}  // namespace gcmcrypt::daemon
