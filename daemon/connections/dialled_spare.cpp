#include "daemon/connections/dialled_spare.h"

#include "daemon/workers/worker_pool.h"
#include "net/origin.h"

namespace gcmcrypt::daemon {

using tunnel::AbortReason;
using tunnel::Cause;
using Kind = SpareEvent::Kind;
using Stage = net::Destination::Stage;

DialledSpare::DialledSpare(Worker& worker, Arrival& arrival) : WireConnection(worker, arrival) {
  dialer_ = std::make_unique<net::Dialer>(
      worker.loop(), std::make_shared<net::Destination>(net::Endpoint{.address = address_}),
      net::Carries::kRecords, config().timeouts.connect,
      [this](std::unique_ptr<net::Socket> socket, std::string error) {
        worker_.act(*this, [&] { on_dialled(std::move(socket), std::move(error)); });
      });
}

DialledSpare::DialledSpare(Worker& worker, Inherited& inherited) : WireConnection(worker, inherited.arrival) {
  resume(inherited);
}

void DialledSpare::on_dialled(std::unique_ptr<net::Socket> socket, std::string error) {
  dialer_.reset();
  if (!socket) return pump_.drop({.cause = Cause::kUnreachable, .detail = std::move(error)});
  origin_ = net::origin_of(address_, net::Address::local_of(socket->number()));
  server_key_ = state().server_keys.first_choice(group(), tunnel_->servers.size());
  pump_.connect(std::move(socket), offer_of(*tunnel_, server_key_, true));
}

void DialledSpare::follow() {
  if (flow().has_failed()) dialer_.reset();
  // A relay with a waiting application sends OPEN right behind its answer.
  const bool has_answered = !was_listed() && !is_admitted() && (flow().is_spare() || flow().wants_target());
  const bool was_admitted = is_admitted();
  WireConnection::follow();
  if (has_answered && !flow().has_failed()) {
    state().handshake_duration.observe(std::chrono::steady_clock::now() - started_);
    far_ends(*tunnel_).note_success(address_, Stage::kHandshake);
    tell_keeper(Kind::kAgreed);
  }
  if (is_admitted() && !was_admitted) tell_keeper(Kind::kUsed);
}

void DialledSpare::report(const tunnel::Outcome& outcome) {
  if (is_admitted()) return Connection::report(outcome);
  const bool is_retired = outcome.has_reason() && outcome.reason == AbortReason::kRetired;
  if (outcome.cause == Cause::kNoStandby) {
    tell_keeper(Kind::kDeclined);
  } else {
    tell_keeper(was_listed() || outcome.cause == Cause::kAbortedHere ? Kind::kLost : Kind::kFailed);
  }
  if (outcome.cause == Cause::kRefused && tunnel_->servers.size() > 1) {
    state().server_keys.note_refusal(group(), server_key_);
    if (server_key_ + 1 < tunnel_->servers.size()) return;
  }
  // A server that is full of spares, or will keep none, may still take an application.
  const bool wants_no_spare = is_retired || outcome.cause == Cause::kNoStandby ||
                              (outcome.has_reason() && outcome.reason == AbortReason::kOverloaded);
  if (!wants_no_spare && outcome.cause != Cause::kAbortedHere && outcome.cause != Cause::kInternalError)
    far_ends(*tunnel_).note_failure(address_, Stage::kHandshake, describe(outcome));
  Connection::report(outcome);
}

void DialledSpare::retire() {
  if (dialer_) return pump_.drop({Cause::kAbortedHere, AbortReason::kRetired});
  WireConnection::retire();
}

void DialledSpare::tell_keeper(Kind kind) { worker_.pool().tell_keeper({tunnel_->state, address_, kind}); }

std::string DialledSpare::route() const { return (is_admitted() ? "" : "spare to ") + address_.text(); }

}  // namespace gcmcrypt::daemon
