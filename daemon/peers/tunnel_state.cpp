#include "daemon/peers/tunnel_state.h"

namespace gcmcrypt::daemon {

void Handshakes::add(ConnectionId id) {
  const std::lock_guard lock(mutex_);
  workers_.emplace(id.serial, id.worker);
}

void Handshakes::remove(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  workers_.erase(serial);
}

std::optional<ConnectionId> Handshakes::take_oldest_over(size_t limit) {
  const std::lock_guard lock(mutex_);
  if (workers_.size() <= limit) return std::nullopt;
  const auto oldest = workers_.extract(workers_.begin());
  return ConnectionId{oldest.key(), oldest.mapped()};
}

size_t Handshakes::size() const {
  const std::lock_guard lock(mutex_);
  return workers_.size();
}

Registration::~Registration() {
  if (!state_) return;
  state_->handshakes.remove(id_.serial);
  state_->spare_pool.remove(id_.serial);
  state_->spare_pool.stop_waiting(id_.serial);
}

void Registration::begin_handshake(Tally among_all) {
  state_->handshakes.add(id_);
  among_all_ = std::move(among_all);
}

void Registration::end_handshake(std::shared_ptr<TunnelState> admitted_by) {
  state_->handshakes.remove(id_.serial);
  among_all_ = {};
  state_ = std::move(admitted_by);
}

}  // namespace gcmcrypt::daemon
