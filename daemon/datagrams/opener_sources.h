// The sources of a client or relay: whoever sends to its listeners. Each address is a peer, so that one
// machine's flood makes only its own sources give way.
#pragma once

#include "daemon/datagrams/sources.h"
#include "net/loop.h"

namespace gcmcrypt::daemon {

class OpenerSources final : public Sources {
 public:
  explicit OpenerSources(TunnelState& state) : Sources(state) {}

  // The next configure() keeps the listeners that were offered since the last, and closes the others.
  void offer(Descriptor listener);
  void configure(const Tunnel& tunnel) override;
  void close() override;
  // Of a listener, for the log.
  net::Address address() const;

  // The tunnel has a carrier for as long as one of these lives.
  Entry occupy();
  bool is_vacant() const { return carriers_ == 0; }
  // `task` is called on any thread.
  void on_vacancy(net::Task task);

  std::shared_ptr<SocketSet> make_set() override { return sockets_; }

 private:
  struct Listener {
    std::string name;  // its address, with which its sources' keys start
    std::shared_ptr<UdpSocket> socket;
  };

  std::shared_ptr<UdpSocket> socket_of(uint64_t tag) override;
  void identify(uint64_t tag, Batch batch, std::span<uint64_t> ids) override;
  SourcePointer source_for(const Tap&, uint64_t id, Clock::time_point now) override {
    return table_.use(id, now);
  }
  bool revive(Source& source, Descriptor socket) override;
  void keep_offered();

  const std::shared_ptr<SocketSet> sockets_ = std::make_shared<SocketSet>();
  std::map<uint64_t, Listener> listeners_;  // by tag
  std::map<std::string, Descriptor> offered_;
  uint64_t last_tag_ = 0;
  std::string key_;  // a buffer, so that lookups do not allocate
  std::atomic<size_t> carriers_ = 0;
  net::Task on_vacancy_;
};

}  // namespace gcmcrypt::daemon
