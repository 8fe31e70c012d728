#include "daemon/connections/relay_connection.h"

namespace gcmcrypt::daemon {

void RelayConnection::follow() {
  ApplicationConnection::follow();
  if (search_ && host_.duty() == Duty::kDraining && state().spare_pool.stop_waiting(id().serial))
    pump_.abort(tunnel::AbortReason::kShuttingDown, "no agent had a spare left");
}

void RelayConnection::seek() {
  await_spare(state().spare_pool.claim_in_turn(id(), avoided_, state().agent_health));
}

void RelayConnection::on_no_spare() {
  pump_.drop({.cause = tunnel::Cause::kUnreachable, .detail = "no agent had a spare within connect_timeout"});
}

void RelayConnection::note_ready() {
  if (place_) state().agent_health.note_success(*place_);
}

bool RelayConnection::rule_out(const tunnel::Outcome&) {
  if (place_) {
    avoided_.push_back(*place_);
    state().agent_health.note_failure(*place_);
  }
  return state().quota->has_wires_besides(avoided_);
}

}  // namespace gcmcrypt::daemon
