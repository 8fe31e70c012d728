#include "daemon/workers/datagram_keeper.h"

namespace gcmcrypt::daemon {

DatagramKeeper::DatagramKeeper(net::Loop& loop, WorkerPool& workers)
    : loop_(loop),
      workers_(workers),
      each_second_(loop,
                   [this] {
                     tunnel_->state->sources->sweep();
                     fill_vacancy();
                   }),
      vacancy_(loop, [this] { fill_vacancy(); }),
      mailbox_(loop) {
  each_second_.fire_every(std::chrono::seconds(1));
}

DatagramKeeper::~DatagramKeeper() {
  if (tunnel_) tunnel_->state->sources->close();
}

void DatagramKeeper::set_tunnel(std::shared_ptr<const Tunnel> tunnel) {
  tunnel_ = std::move(tunnel);
  Sources& sources = *tunnel_->state->sources;
  sources.configure(*tunnel_);
  sources.sweep();
  opener_ = dynamic_cast<OpenerSources*>(&sources);
  if (opener_ != nullptr) opener_->on_vacancy([this] { mailbox_.post([this] { fill_vacancy(); }); });
  back_off_ = {};
  vacancy_.fire_after({});
}

void DatagramKeeper::fill_vacancy() {
  if (opener_ == nullptr || !opener_->is_vacant()) return;
  if (loop_.now() >= back_off_.until && workers_.duty() == Duty::kServing) return dial();
  vacancy_.fire_after(kLongestQueue);
  // Datagrams may wait through the first, short pause. After that they are stale.
  if (back_off_.pause <= kLongestQueue) return;
  Tap tap{opener_->make_set()};
  opener_->discard(tap, DropReason::kNoWire);
}

void DatagramKeeper::dial() {
  constexpr net::Duration kLongestPause = std::chrono::seconds(2);
  const net::Time now = loop_.now();
  if (now - std::exchange(last_dial_, now) > 2 * kLongestPause) back_off_ = {};
  back_off_.lengthen(now, kLongestQueue, kLongestPause);

  const ConnectionId id = workers_.new_id();
  Worker& worker = workers_[id.worker];
  Registration registration(tunnel_->state, id);
  if (tunnel_->config.initiates()) registration.begin_handshake();
  struct Parcel {
    std::shared_ptr<const Tunnel> tunnel;
    Arrival arrival;
    Entry occupancy;  // until the carrier has one of its own
  };
  const auto parcel = std::make_shared<Parcel>(Parcel{
      tunnel_, Arrival{tunnel_, nullptr, std::move(registration), worker.add_load(), opener_->address()},
      opener_->occupy()});
  worker.post([&worker, parcel] { worker.adopt_carrier(parcel->arrival); });
}

}  // namespace gcmcrypt::daemon
