#include "daemon/connections/relay_connection.h"

namespace gcmcrypt::daemon {

constexpr net::Duration kMomentToAnswer{500};

void RelayConnection::follow() {
  ApplicationConnection::follow();
  if (search_ && host_.duty() == Duty::kDraining && state().spare_pool.stop_waiting(id().serial))
    pump_.abort(tunnel::AbortReason::kShuttingDown, "no agent had a spare left");
  if (!flow().wants_new_link()) {
    if (resuming_ == Resuming::kDue ||
        (resuming_ == Resuming::kClaiming && state().spare_pool.stop_waiting(id().serial)))
      resuming_ = Resuming::kNo;
  } else if (resuming_ == Resuming::kNo && !flow().is_suspended()) {
    // A wire that is only in doubt gets a moment to answer, since a spare would replace it at once.
    pause_for(kMomentToAnswer);
  } else if (resuming_ == Resuming::kNo || resuming_ == Resuming::kDue) {
    resuming_ = Resuming::kClaiming;
    if (auto spare = state().spare_pool.claim(peer(), id(), SparePool::Wait::kToResume))
      host_.fetch_link({std::move(*spare), id()});
  }
}

void RelayConnection::take_link(net::Pump* holder, const Spare& spare) {
  if (search_) return ApplicationConnection::take_link(holder, spare);
  resuming_ = Resuming::kDue;
  if (!flow().wants_new_link() || !is_usable(holder, spare)) return;
  if (flow().can_resume_on(*holder->flow().link())) {
    far_end_ = spare.far_end;
    return pump_.resume_on(*holder);
  }
  give_up();
  // give_up() does nothing while the old wire may be alive. Each try costs the agent a spare, so wait.
  pause_for(net::jittered(std::chrono::seconds(5)));
}

void RelayConnection::pause_for(net::Duration time) {
  resuming_ = Resuming::kPausing;
  if (!pause_) pause_.emplace(loop(), [this] { act([this] { resuming_ = Resuming::kDue; }); });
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
