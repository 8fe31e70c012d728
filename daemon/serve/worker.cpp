#include "daemon/serve/worker.h"

#include <pthread.h>

#include <future>

namespace gcmcrypt::daemon {

Worker::Worker()
    : thread_([this] {
        pthread_setname_np(pthread_self(), "gcmcryptd-loop");
        loop_.on_exception(
            [](const std::exception& error) { log_limited(Level::kError, "exception", error.what()); });
        loop_.run();
      }) {}

Worker::~Worker() {
  post([this] {
    connections_.clear();
    loop_.stop();
  });
  thread_.join();
}

void Worker::post(net::Task task) {
  ++waiting_tasks_;
  mailbox_.post([this, work = std::move(task)] {
    work();
    --waiting_tasks_;
  });
}

void Worker::adopt(Accepted accepted) {
  ++connection_count_;
  post([this, shared = std::make_shared<Accepted>(std::move(accepted))] { start_connection(*shared); });
}

void Worker::start_connection(Accepted& accepted) {
  const uint64_t serial = accepted.id.serial;
  std::unique_ptr<Connection> connection;
  try {
    connection = std::make_unique<Connection>(scheduler_, accepted,
                                              [this, serial] { review(serial, *connections_.at(serial)); });
  } catch (const std::exception& error) {
    const std::string& name = accepted.tunnel->config.name;
    log_limited(Level::kError, name + ": dropped", name + ": " + accepted.from.text() + ": " + error.what());
    accepted.tunnel->state->handshakes.remove(accepted.id);
    --connection_count_;
    return;
  }
  review(serial, *(connections_[serial] = std::move(connection)));
}

void Worker::review(uint64_t serial, Connection& connection) {
  if (connection.review()) return;
  loop_.dispose(std::move(connections_.extract(serial).mapped()));
  --connection_count_;
}

void Worker::evict(uint64_t serial) {
  post([this, serial] {
    const auto found = connections_.find(serial);
    if (found == connections_.end()) return;
    found->second->evict();
    review(serial, *found->second);
  });
}

size_t Worker::count_where(const std::function<bool(Connection&)>& visit) {
  const auto result = std::make_shared<std::promise<size_t>>();
  std::future<size_t> future = result->get_future();
  post([this, &visit, result] {
    size_t count = 0;
    for (auto next = connections_.begin(); next != connections_.end();) {
      const auto& [serial, connection] = *next++;
      if (visit(*connection)) ++count;
      review(serial, *connection);
    }
    result->set_value(count);
  });
  return future.get();
}

size_t Worker::reconfigure(const Tunnels& tunnels) {
  // A tunnel and its successor have one state.
  std::map<const TunnelState*, std::shared_ptr<const Tunnel>> successors;
  for (const auto& tunnel : tunnels) successors[tunnel->state.get()] = tunnel;
  return count_where([&](Connection& connection) {
    return connection.reconfigure(successors[connection.tunnel().state.get()]);
  });
}

size_t Worker::abort_all(tunnel::AbortReason reason) {
  return count_where([&](Connection& connection) { return connection.abort(reason); });
}

void Worker::count_peers(PeerCounts& counts) {
  count_where([&](const Connection& connection) {
    const std::string peer = connection.is_admitted() ? connection.peer_name() : "";
    if (!peer.empty()) ++counts[connection.tunnel().config.name][peer];
    return false;
  });
}

}  // namespace gcmcrypt::daemon
