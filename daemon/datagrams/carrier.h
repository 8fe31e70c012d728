// The application of the one flow that carries a UDP tunnel's datagrams. Reading it takes frames from the
// sources, and writing it sends datagrams on, so it is dialled, judged and upgraded like any connection.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/datagrams/sources.h"
#include "net/polled_stream.h"

namespace gcmcrypt::daemon {

// It must not outlive the tunnel's state.
class Carrier final : public net::PolledStream {
 public:
  // An answerer's knows its opener.
  static CarrierState answering(const tunnel::Parties& parties, const PeerId& peer);

  Carrier(net::Loop& loop, const Tunnel& tunnel, CarrierState state = {});
  ~Carrier() override { close(); }

  // Why its flow must be dropped, if it must.
  const std::optional<tunnel::Outcome>& failure() const { return failure_; }
  const CarrierState& state() const { return state_; }

  void watch(net::Readiness wanted, Watcher& watcher) override;
  tunnel::Transfer read(std::span<const MutableBytes> pieces) override;
  tunnel::Transfer write(std::span<const ByteView> pieces) override;
  int shut_down() override;
  size_t unread() override { return 0; }
  bool is_sending() override { return false; }
  size_t unsent() override { return 0; }
  bool was_reset() override { return false; }
  void mark_whole() override {}
  void close() override;

 private:
  // A timer that a second start() does not put off.
  class Alarm {
   public:
    Alarm(net::Loop& loop, net::Duration delay, net::Task task);
    void start();
    void stop();
    bool is_set() const { return is_set_; }

   private:
    net::Duration delay_;
    bool is_set_ = false;
    net::Timer timer_;
  };

  void attach();
  void gather(Bytes& out, size_t enough);
  void follow();
  void wake() { watcher_->on_ready(*this, {.read = true}); }
  void shed();
  void check_progress();

  net::Loop& loop_;
  Sources& sources_;
  const net::Duration patience_;
  CarrierState state_;
  Tap tap_;
  Entry occupancy_;  // at an opener
  std::optional<tunnel::Outcome> failure_;
  Watcher* watcher_ = nullptr;
  bool is_read_ = false;  // by the flow, just now
  bool must_acknowledge_ = false;
  uint64_t acknowledged_ = 0;  // at the last check
  net::Duration stalled_for_{};
  Descriptor polled_;  // a copy of the tap's set, which a carrier on its way out may have too
  std::optional<net::Poller> poller_;
  net::Repeater due_{loop_, [this] { wake(); }};
  Alarm acknowledgement_;
  Alarm backlog_;  // set from when datagrams must wait until none is left
  Alarm progress_;
};

}  // namespace gcmcrypt::daemon
