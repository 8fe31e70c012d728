#include "daemon/workers/worker.h"

#include <pthread.h>

#include "daemon/connections/accepted_wire.h"
#include "daemon/connections/application_connection.h"
#include "daemon/connections/dialled_spare.h"

namespace gcmcrypt::daemon {

Worker::Worker(WorkerPool& pool) : pool_(pool) {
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

// Null if it could not be made. Its sockets are then closed, and an application sees a reset.
template <class Make>
Connection* Worker::add(const Arrival& arrival, const Make& make) {
  const uint64_t serial = arrival.registration.id().serial;
  const std::shared_ptr<const Tunnel> tunnel = arrival.tunnel;
  try {
    return connections_.emplace(serial, make()).first->second.get();
  } catch (const std::exception& error) {
    tunnel->state->count_failure({tunnel::Cause::kInternalError});
    const std::string& name = tunnel->config.name;
    log_limited(Level::kError, name + ": dropped",
                name + ": " + arrival.address.text() + ": " + error.what());
    return nullptr;
  }
}

void Worker::adopt(Arrival& arrival) {
  Connection* connection = add(arrival, [&]() -> std::unique_ptr<Connection> {
    if (arrival.port) return std::make_unique<AcceptedWire>(*this, arrival);
    if (arrival.socket) return std::make_unique<ApplicationConnection>(*this, arrival);
    return std::make_unique<DialledSpare>(*this, arrival);
  });
  if (connection != nullptr) review(*connection);
}

bool Worker::adopt(Inherited& inherited) {
  Connection* connection = add(inherited.arrival, [&]() -> std::unique_ptr<Connection> {
    if (inherited.saved.kind == SavedConnection::Kind::kApplication)
      return std::make_unique<ApplicationConnection>(*this, inherited);
    if (inherited.arrival.tunnel->config.initiates()) return std::make_unique<DialledSpare>(*this, inherited);
    return std::make_unique<AcceptedWire>(*this, inherited);
  });
  bool is_revoked = false;
  if (connection != nullptr) act(*connection, [&] { is_revoked = connection->reconfigure(); });
  return is_revoked;
}

Connection* Worker::find(uint64_t serial) const {
  const auto found = connections_.find(serial);
  return found == connections_.end() ? nullptr : found->second.get();
}

void Worker::report_exception(Connection& connection) noexcept {
  try {
    connection.drop_for_exception();
    std::ignore = connection.review();
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is no memory to say so, and it is dropped anyway
  }
}

void Worker::remove(uint64_t serial) noexcept {
  if (auto node = connections_.extract(serial)) loop_.dispose(std::move(node.mapped()));
}

void Worker::for_each(const std::function<void(Connection&)>& action) {
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = *(next++)->second;
    act(connection, [&] { action(connection); });
  }
}

void Worker::inspect(const std::function<void(Connection&)>& look) const {
  for (const auto& [serial, connection] : connections_) look(*connection);
}

}  // namespace gcmcrypt::daemon
