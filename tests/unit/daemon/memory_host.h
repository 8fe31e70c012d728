// A host for connections, and a network for them, that are all in memory and on one thread.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <list>

#include "daemon/connections/accepted_wire.h"
#include "daemon/connections/client_connection.h"
#include "daemon/connections/dialled_spare.h"
#include "daemon/connections/relay_connection.h"
#include "tunnel/fake_stream.h"

namespace gcmcrypt::daemon {

using tunnel::FakeStream;

class MemoryStream final : public net::PolledStream {
 public:
  MemoryStream(FakeStream& end, std::set<MemoryStream*>& all) : end_(end), all_(all) { all_.insert(this); }
  ~MemoryStream() override {
    all_.erase(this);
    close();
  }

  void poll() {
    const net::Readiness ready{wanted_.read && end_.readiness().read,
                               wanted_.write && end_.readiness().write};
    if (!end_.closed && ready != net::Readiness{}) watcher_->on_ready(*this, ready);
  }

  void watch(net::Readiness wanted, Watcher& watcher) override {
    wanted_ = wanted;
    watcher_ = &watcher;
  }
  tunnel::Transfer read(std::span<const MutableBytes> pieces) override { return end_.read(pieces); }
  tunnel::Transfer write(std::span<const ByteView> pieces) override { return end_.write(pieces); }
  int shut_down() override { return end_.shut_down(); }
  size_t unread() override { return end_.unread(); }
  bool is_sending() override { return end_.is_sending(); }
  size_t unsent() override { return end_.unsent(); }
  bool was_reset() override { return end_.was_reset(); }
  void mark_whole() override { end_.mark_whole(); }
  void close() override {
    if (!end_.closed) end_.close();
  }

 private:
  FakeStream& end_;
  std::set<MemoryStream*>& all_;
  net::Readiness wanted_;
  Watcher* watcher_ = nullptr;
};

class MemoryHost final : public Host, public net::Transport {
 public:
  // What answers at an address. Any other refuses, unless it is in `silent`.
  using Listener = std::function<void(FakeStream&)>;

  explicit MemoryHost(net::Loop& loop) : Transport(loop) {}

  // The tunnel that has this table, or the next form of `before`. A server or relay listens.
  std::shared_ptr<const Tunnel> serve(const std::string& table,
                                      const std::shared_ptr<const Tunnel>& before = {}) {
    const std::string text = "[[tunnel]]\nname = 't'\nkeys = ['unread']\n" + table;
    Tunnel made{parse_config(as_bytes(text), "test.toml").tunnels.at(0), tunnel::shared_credentials()};
    made.key_names[made.credentials->keys.at(0).id()] = "key";
    made.destination = std::make_shared<net::Destination>(made.config.connect);
    made.relays = std::make_shared<net::Destination>(made.config.relays);
    made.state = before ? before->state : std::make_shared<TunnelState>(1, descriptors_);
    if (before) made.edition = before->edition + (makes_same_links(*before, made) ? 0 : 1);
    const auto tunnel = tunnels_.emplace_back(std::make_shared<const Tunnel>(std::move(made)));
    for (const auto& port : ports_of({tunnel})) {
      listeners[port->endpoint.value.text()] = [=, this](FakeStream& end) {
        add<AcceptedWire>(arrival(tunnel, port, caller), stream(end));
      };
    }
    reload();
    return tunnel;
  }

  void remove(const std::shared_ptr<const Tunnel>& tunnel) {
    std::erase(tunnels_, tunnel);
    reload();
  }

  // Returns the application's own end.
  FakeStream& call(const std::shared_ptr<const Tunnel>& tunnel) {
    tunnel::StreamPair& line = lines_.emplace_back();
    if (tunnel->config.mode == TunnelMode::kRelay) {
      add<RelayConnection>(arrival(tunnel, nullptr, caller), stream(line.far));
    } else {
      add<ClientConnection>(arrival(tunnel, nullptr, caller), stream(line.far));
    }
    return line.near;
  }

  void dial_spare(const std::shared_ptr<const Tunnel>& tunnel) {
    Arrival spare = arrival(tunnel, nullptr, far_ends(*tunnel)->addresses().at(0));
    tunnel->state->spare_pool.reserve(
        {spare.registration.id(), tunnel->state->quota->admit_wire(PeerId::of_server(spare.address)).place});
    add<DialledSpare>(std::move(spare));
  }

  void drain() {
    duty_ = Duty::kDraining;
    for_each(std::mem_fn(&Connection::retire));
  }

  // False if it is still not so after a generous time.
  [[nodiscard]] bool run_until(const std::function<bool()>& is_so) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    net::Repeater turns(loop(), [&] {
      turn();
      if (is_so() || std::chrono::steady_clock::now() > deadline) loop().stop();
    });
    turns.set(true);
    loop().run();
    return is_so();
  }

  size_t connections() const { return connections_.size(); }

  std::map<std::string, Listener> listeners;
  std::set<std::string> silent;
  net::Address caller = *net::Address::numeric("192.0.2.100", 1);
  std::vector<SpareEvent::Kind> events;

 private:
  struct Dial : Attempt {
    std::shared_ptr<Done> done;
  };

  std::unique_ptr<Attempt> dial(const net::Address& address, net::Carries carries, Done done) override {
    auto attempt = std::make_unique<Dial>();
    attempt->done = std::make_shared<Done>(std::move(done));
    tasks_.emplace_back([=, this, wanted = std::weak_ptr(attempt->done)] {
      const auto tell = wanted.lock();
      if (!tell || silent.contains(address.text())) return;
      if (!listeners.contains(address.text())) return (*tell)(nullptr, {ECONNREFUSED});
      tunnel::StreamPair& line = lines_.emplace_back();
      line.near.whole = line.far.whole = carries == net::Carries::kRecords;
      listeners[address.text()](line.far);
      (*tell)(stream(line.near), {});
    });
    return attempt;
  }

  net::Scheduler& scheduler() override { return scheduler_; }
  net::Transport& transport() override { return *this; }
  const Roster& roster() const override { return roster_; }
  Duty duty() const override { return duty_; }
  Tally add_load() override { return {}; }
  void tell_keeper(SpareEvent event) override { events.push_back(event.kind); }
  void dispose(Connection& connection) noexcept override {
    if (auto node = connections_.extract(connection.id().serial)) loop().dispose(std::move(node.mapped()));
  }
  void keep(ReturnedWire returned) override {
    Arrival spare = arrival(returned.tunnel, nullptr, returned.far_end);
    if (returned.tunnel->config.initiates()) return add<DialledSpare>(std::move(spare), std::ref(returned));
    add<AcceptedWire>(std::move(spare), std::ref(returned));
  }
  void watch_own(const net::Address&) override {}
  void post(ConnectionId id, void (Connection::*method)()) override {
    tasks_.emplace_back([=, this] { with<Connection>(id, std::mem_fn(method)); });
  }
  void fetch_link(Claim claim) override {
    tasks_.emplace_back([=, this] {
      with<WireConnection>(claim.spare.id, [&](WireConnection& wire) {
        with<Connection>(claim.taker, [&](auto& taker) { taker.take_link(wire.link_holder(), claim.spare); });
      });
    });
  }

  template <class Kind, class Action>
  void with(ConnectionId id, const Action& action) {
    if (!connections_.contains(id.serial)) return;
    auto& connection = dynamic_cast<Kind&>(*connections_[id.serial]);
    connection.act([&] { action(connection); });
  }

  void for_each(const std::function<void(Connection&)>& action) {
    for (uint64_t serial = 0; serial < next_serial_; ++serial) with<Connection>({serial}, action);
  }

  void reload() {
    roster_ = Roster(tunnels_, {});
    for_each(std::mem_fn(&Connection::reconfigure));
  }

  Arrival arrival(const std::shared_ptr<const Tunnel>& tunnel, std::shared_ptr<const Port> port,
                  const net::Address& from) {
    return {tunnel, std::move(port), {tunnel->state, {next_serial_++}}, {}, from};
  }

  template <class Kind, class... Stream>
  void add(Arrival arrival, Stream... stream) {
    const uint64_t serial = arrival.registration.id().serial;
    (connections_[serial] = std::make_unique<Kind>(*this, arrival, std::move(stream)...))->act([] {});
  }

  std::unique_ptr<net::PolledStream> stream(FakeStream& end) {
    return std::make_unique<MemoryStream>(end, streams_);
  }

  void turn() {
    for (const net::Task& task : std::exchange(tasks_, {})) loop().call(task);
    for (tunnel::StreamPair& line : lines_) {
      line.forth.arrive();
      line.back.arrive();
    }
    for (MemoryStream* stream : std::set(streams_)) {
      if (streams_.contains(stream)) loop().call([&] { stream->poll(); });
    }
  }

  std::list<tunnel::StreamPair> lines_;
  std::set<MemoryStream*> streams_;
  net::Scheduler scheduler_{loop()};
  std::shared_ptr<DescriptorPool> descriptors_ = std::make_shared<DescriptorPool>();
  Tunnels tunnels_;
  Roster roster_;
  Duty duty_ = Duty::kServing;
  std::deque<net::Task> tasks_;
  uint64_t next_serial_ = 0;
  std::map<uint64_t, std::unique_ptr<Connection>> connections_;
};

}  // namespace gcmcrypt::daemon
