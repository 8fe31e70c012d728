#include "daemon/connections/client_connection.h"

#include "base/text.h"
#include "net/network_watch.h"

namespace gcmcrypt::daemon {

using tunnel::Cause;
using Stage = net::Destination::Stage;

void ClientConnection::follow() {
  ApplicationConnection::follow();
  if (flow().has_failed()) connector_.reset();
  if (endpoint_.empty() && flow().ticket() != nullptr) {
    endpoint_ = tunnel_->destination->endpoint_of(far_end_);
    if (endpoint_.empty()) endpoint_ = far_end_.text();
  }
  follow_search_for_server();
}

// An application may reconnect right after a change of network, before NetworkWatch has noticed it.
void ClientConnection::take_link(net::Pump* holder, const Spare& spare) {
  constexpr tunnel::Duration kJustNow{20};
  const bool is_stranded = holder != nullptr && holder->flow().is_spare() &&
                           loop().now() > holder->flow().link()->last_heard() + kJustNow &&
                           net::has_moved_since(holder->wire_number());
  ApplicationConnection::take_link(is_stranded ? nullptr : holder, spare);
}

void ClientConnection::seek() {
  const std::optional<net::Address> address = tunnel_->destination->choose(tried_);
  const bool may_claim = address && search_->uses_spares && config().spare_connections != 0;
  std::optional<Spare> spare =
      may_claim ? state().spare_pool.claim(PeerId::of_server(*address), id()) : std::nullopt;
  if (!spare) return dial(address);
  far_end_ = *address;
  await_spare(std::move(spare));
  if (state().spare_pool.census(peer()).spares < config().spare_connections)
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

void ClientConnection::follow_search_for_server() {
  if (!flow().wants_new_link()) {
    if (resumer_) resumer_->set_searching(false);
    if (!sought_.empty())
      post_to_each(state().searches.leave(std::exchange(sought_, {}), id()), &Connection::wake);
    return;
  }
  const auto on_round = [this](bool has_answered) {
    act([&] {
      state().searches.note_round(sought_, id(), has_answered);
      if (has_answered && !flow().wants_new_link()) watched_.reset();
    });
  };
  if (!resumer_) {
    resumer_ = std::make_unique<net::Resumer>(
        host_.scheduler(), host_.transport(), pump_, far_end_, [this] { return plan_to_resume(); }, on_round);
  }
  if (sought_.empty()) {
    const tunnel::Parties& parties = flow().ticket()->parties;
    sought_.append(as_text(parties.instance)).append(as_text(parties.key));
    if (parties.peer) sought_.append(as_text(parties.peer->bytes));
    sought_.append(endpoint_).append(" ").append(parties.service);
  }
  resumer_->set_searching(state().searches.may_search(sought_, id()));
}

// To any address of the name that it dialled, even if a reload has taken that off the list.
net::Connector::Plan ClientConnection::plan_to_resume() const {
  net::Connector::Plan plan = plan_of(*tunnel_);
  if (auto others = plan.destination->addresses_besides(endpoint_)) {
    plan.tried = std::move(*others);
  } else {
    const net::Endpoint endpoint = net::parse_endpoint(endpoint_);
    plan.destination =
        std::make_shared<net::Destination>(plan.proxy ? net::behind_proxy(endpoint) : endpoint);
  }
  return plan;
}

void ClientConnection::follow_network_change() {
  ApplicationConnection::follow_network_change();
  if (resumer_) resumer_->hurry();
}

std::optional<SavedConnection> ClientConnection::save() {
  std::optional<SavedConnection> saved = ApplicationConnection::save();
  saved->endpoint = endpoint_;
  return saved;
}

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
