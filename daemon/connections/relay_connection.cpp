#include "daemon/connections/relay_connection.h"

namespace gcmcrypt::daemon {

constexpr net::Duration kMomentToAnswer{500};

void RelayConnection::follow() {
  ApplicationConnection::follow();
  if (search_ && host_.duty() == Duty::kDraining && state().spare_pool.stop_waiting(id().serial))
    pump_.abort(tunnel::AbortReason::kShuttingDown, "no agent had a spare left");
  // A wire that is only in doubt gets a moment to answer, since a spare is here at once.
  if (std::exchange(was_in_doubt_, flow().is_in_doubt()) != flow().is_in_doubt() && flow().wants_new_link() &&
      !has_claimed_ && !flow().is_suspended())
    return pause_for(kMomentToAnswer);
  if (has_claimed_ == flow().wants_new_link()) return;
  if (has_claimed_) {
    has_claimed_ = !state().spare_pool.stop_waiting(id().serial);
    return;
  }
  has_claimed_ = true;
  if (auto spare = state().spare_pool.claim(peer(), id())) host_.fetch_link({std::move(*spare), id()});
}

void RelayConnection::take_link(net::Pump* holder, const Spare& spare) {
  if (search_) return ApplicationConnection::take_link(holder, spare);
  has_claimed_ = false;
  if (!flow().wants_new_link() || !is_usable(holder, spare)) return;
  if (flow().can_resume_on(*holder->flow().link())) {
    far_end_ = spare.far_end;
    return pump_.resume_on(*holder);
  }
  give_up();
  // That does nothing while the old wire may live, and each try costs the agent a spare.
  pause_for(net::jittered(std::chrono::seconds(5)));
}

void RelayConnection::pause_for(net::Duration time) {
  has_claimed_ = true;
  if (!pause_) pause_.emplace(loop(), [this] { act([this] { has_claimed_ = false; }); });
  pause_->fire_after(time);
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
