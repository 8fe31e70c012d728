// The sources of a server or agent. Each has a socket of its own, connected to the target, and belongs to one
// opener's key and instance.
#pragma once

#include "daemon/datagrams/sources.h"

namespace gcmcrypt::daemon {

class AnswererSources final : public Sources {
 public:
  explicit AnswererSources(TunnelState& state) : Sources(state) {}

  void configure(const Tunnel& tunnel) override;
  std::shared_ptr<SocketSet> make_set() override { return std::make_shared<SocketSet>(); }
  void attach(const Tap& tap) override;
  void detach(const Tap& tap) override;

 private:
  std::shared_ptr<UdpSocket> socket_of(uint64_t tag) override;
  void identify(uint64_t tag, Batch batch, std::span<uint64_t> ids) override;
  bool is_current(const Tap& tap) const override;
  SourcePointer source_for(const Tap& tap, uint64_t id, Clock::time_point now) override;
  void note_error(uint64_t serial, int error) override;
  void begin_sweep() override;
  bool review(Source& source, Clock::time_point now) override;
  bool revive(Source& source, Descriptor socket) override;

  bool open_socket(Source& source);
  bool connect(Source& source);
  void pass_over(const net::Address& target, int error);

  std::string name_;
  std::shared_ptr<net::Destination> destination_;
  net::Addresses targets_;                         // as of the latest sweep
  std::map<uint16_t, Clock::time_point> ports_;    // that have been in use, and until when each rests
  std::map<std::string, const Tap*> newest_taps_;  // by opener
  std::string key_;                                // a buffer, so that lookups do not allocate
};

}  // namespace gcmcrypt::daemon
