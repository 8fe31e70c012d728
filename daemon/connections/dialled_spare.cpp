#include "daemon/connections/dialled_spare.h"

#include "net/origin.h"

namespace gcmcrypt::daemon {

using tunnel::AbortReason;
using tunnel::Cause;
using Stage = net::Destination::Stage;

DialledSpare::DialledSpare(Host& host, Arrival& arrival) : WireConnection(host, arrival) {
  net::Connector::Plan plan = plan_of(*tunnel_);
  plan.destination = std::make_shared<net::Destination>(net::Endpoint{.address = address_});
  plan.spare = true;
  connector_ = std::make_unique<net::Connector>(host.scheduler(), host.transport(), std::move(plan),
                                                [this](net::Pump* holder, const tunnel::Outcome& failure) {
                                                  act([&] { on_connected(holder, failure); });
                                                });
}

DialledSpare::DialledSpare(Host& host, Arrival& arrival, Inherited& inherited)
    : WireConnection(host, arrival) {
  restore(inherited);
  is_used_ = is_admitted();
}

void DialledSpare::on_connected(net::Pump* holder, const tunnel::Outcome& failure) {
  connector_.reset();
  if (holder == nullptr) return pump_.drop(failure);
  // A reload may have passed during the handshake.
  if (revoke_unless_in(*tunnel_, holder->flow().link()->parties())) return;
  origin_ = net::origin_of(address_, net::Address::local_of(holder->wire_number()));
  pump_.take_link(*holder, tunnel::Retry::kNo);
}

void DialledSpare::follow() {
  if (flow().has_failed()) connector_.reset();
  // A relay with a waiting application sends OPEN or RESUME right behind its answer.
  const bool is_used = flow().wants_target() || has_come_to_resume();
  const bool has_answered = is_new() && !is_used_ && (flow().is_spare() || is_used);
  WireConnection::follow();
  if (has_answered && !flow().has_failed()) {
    state().handshake_duration.observe(age());
    far_ends(*tunnel_)->note_success(address_, Stage::kHandshake);
    tell_keeper(SpareEvent::Kind::kAgreed);
    if (!config().ports.empty() && !flow().link()->features().ports &&
        !state().has_missed_ports.exchange(true))
      log(Level::kWarning,
          subject() + "the relay is too old to ask for a port, so ports has no effect there");
    // Only a relay can resume an agent's flows.
    if (config().mode == TunnelMode::kAgent)
      post_to_each(state().resume_table.waiting_in_vain(peer(), flow().link()->parties().instance),
                   &Connection::give_up);
  }
  if (!is_used || std::exchange(is_used_, true) || flow().has_failed()) return;
  // One that will come back need not be replaced while there are enough others.
  if (!flow().link()->features().reuse ||
      state().spare_pool.census(peer()).spares < config().spare_connections)
    tell_keeper(SpareEvent::Kind::kUsed);
}

void DialledSpare::report(const tunnel::Outcome& outcome) {
  if (is_admitted()) return Connection::report(outcome);
  tell_keeper(!is_new() || outcome.cause == Cause::kAbortedHere ? SpareEvent::Kind::kLost
                                                                : SpareEvent::Kind::kFailed);
  if (config().mode == TunnelMode::kAgent &&
      (outcome.is_peers(AbortReason::kNotAuthorised) || outcome.is_peers(AbortReason::kKeyRevoked)))
    post_to_each(state().resume_table.waiting_in_vain(peer(), {}), &Connection::give_up);
  // A server that is full of spares, or will keep none, may still take an application.
  const bool wants_no_spare = is_used_ || outcome.cause == Cause::kNoStandby ||
                              outcome.is_abort(AbortReason::kRetired) ||
                              outcome.is_abort(AbortReason::kOverloaded);
  if (!wants_no_spare && outcome.cause != Cause::kAbortedHere && outcome.cause != Cause::kInternalError)
    far_ends(*tunnel_)->note_failure(address_, Stage::kHandshake, describe(outcome));
  Connection::report(outcome);
}

void DialledSpare::retire() {
  if (connector_) return pump_.drop({Cause::kAbortedHere, AbortReason::kRetired});
  WireConnection::retire();
}

void DialledSpare::tell_keeper(SpareEvent::Kind kind) { host_.tell_keeper({tunnel_->state, address_, kind}); }

std::string DialledSpare::route() const { return (is_admitted() ? "" : "spare to ") + address_.text(); }

}  // namespace gcmcrypt::daemon
