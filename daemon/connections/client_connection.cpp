#include "daemon/connections/client_connection.h"

#include "base/text.h"

namespace gcmcrypt::daemon {

using tunnel::Cause;
using Stage = net::Destination::Stage;

void ClientConnection::follow() {
  ApplicationConnection::follow();
  if (flow().has_failed()) connector_.reset();
}

void ClientConnection::seek() {
  const std::optional<net::Address> address = tunnel_->destination->choose(tried_);
  const bool may_claim = address && search_->uses_spares && config().spare_connections != 0;
  std::optional<Spare> spare =
      may_claim ? state().spare_pool.claim(PeerId::of_server(*address)) : std::nullopt;
  if (!spare) return dial(address);
  far_end_ = *address;
  await_spare(std::move(spare));
  host_.tell_keeper({tunnel_->state, far_end_, SpareEvent::Kind::kUsed});
}

void ClientConnection::dial(const std::optional<net::Address>& first) {
  // Its application has a place already, so only spares can be in the way.
  place_ = find_place({}).place;
  search_->step = Search::Step::kDialling;
  net::Connector::Plan plan = plan_of(*tunnel_);
  plan.first = first;
  plan.tried = tried_;
  connector_ = std::make_unique<net::Connector>(host_.scheduler(), host_.transport(), std::move(plan),
                                                [this](net::Pump* holder, const tunnel::Outcome& failure) {
                                                  act([&] { on_connected(holder, failure); });
                                                });
}

void ClientConnection::on_connected(net::Pump* holder, const tunnel::Outcome& failure) {
  const std::unique_ptr<net::Connector> connector = std::move(connector_);
  far_end_ = connector->address();
  tried_ = connector->tried();
  if (failure.cause == Cause::kUnreachable) return pump_.drop(failure);
  if (holder == nullptr) return note_failure(failure);
  // A reload may have passed during the handshake.
  const tunnel::Link& link = *holder->flow().link();
  if (revoke_unless_in(*tunnel_, link.parties())) return;
  if (!allows(*tunnel_, link.features())) return note_failure({Cause::kNotPostQuantum});
  const bool has_other = tunnel_->destination->count_untried(tried_) > 1;
  use_link(*holder, has_other ? tunnel::Retry::kIfSafe : tunnel::Retry::kNo);
}

void ClientConnection::note_ready() { tunnel_->destination->note_success(far_end_, Stage::kTarget); }

bool ClientConnection::rule_out(const tunnel::Outcome& outcome) {
  tried_.push_back(far_end_);
  const Stage stage =
      outcome.is_peers(tunnel::AbortReason::kTargetUnreachable) ? Stage::kTarget : Stage::kHandshake;
  tunnel_->destination->note_failure(far_end_, stage, describe(outcome));
  return tunnel_->destination->count_untried(tried_) != 0;
}

std::string ClientConnection::route() const {
  if (far_end_.size() != 0) return address_.text() + " to " + far_end_.text();
  return address_.text() + " to " + joined(config().connect, ", ", std::mem_fn(&net::Endpoint::text));
}

}  // namespace gcmcrypt::daemon
