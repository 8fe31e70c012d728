#include "daemon/connections/application_connection.h"

#include "base/text.h"
#include "daemon/workers/worker_pool.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;
using tunnel::Cause;
using tunnel::Outcome;
using tunnel::Retry;
using Stage = net::Destination::Stage;

constexpr size_t kMaxTries = 16;
constexpr std::chrono::seconds kPromptAnswer{1};

bool is_peers_abort(const Outcome& outcome, AbortReason reason) {
  return outcome.cause == Cause::kAbortedByPeer && outcome.reason == reason;
}

}  // namespace

ApplicationConnection::ApplicationConnection(Worker& worker, Arrival& arrival)
    : Connection(worker, arrival), place_(Tally::below(state().applications, config().max_connections)) {
  pump_.open(std::make_unique<net::Socket>(worker.loop(), std::move(arrival.socket)), origin_);
  if (!place_) refuse(WireTable::Verdict::kFull);
}

ApplicationConnection::ApplicationConnection(Worker& worker, Inherited& inherited)
    : Connection(worker, inherited.arrival), place_(state().applications), server_(inherited.saved.server) {
  resume(inherited);
  search_->tries = inherited.saved.tries;
  if (!flow().needs_link()) search_->step = Search::Step::kLinked;
  if (flow().is_ready() || flow().has_failed()) search_.reset();
}

std::optional<SavedConnection> ApplicationConnection::save() {
  std::optional<SavedConnection> saved = Connection::save();
  if (!saved) return saved;
  saved->kind = SavedConnection::Kind::kApplication;
  saved->server = server_;
  saved->tries = search_ ? search_->tries : 0;
  return saved;
}

void ApplicationConnection::follow() {
  if (!search_) return;
  follow_search(*search_);
  if (!flow().is_ready() && !flow().has_failed()) return;
  search_.reset();
  if (is_admitted()) credit_peer();
}

void ApplicationConnection::follow_search(Search& search) {
  if (flow().is_open() && !is_admitted()) {
    state().handshake_duration.observe(std::chrono::steady_clock::now() - started_);
    admit();
  }
  if (flow().is_ready()) return note_ready(search);

  if (search.step == Search::Step::kLinked && (flow().needs_link() || flow().has_failed())) {
    const Outcome outcome = flow().has_failed() ? flow().outcome() : flow().link()->outcome();
    const bool is_ruled_out = rules_out_link(search, outcome);
    if (flow().has_failed()) return;
    state().wires.remove(id().serial);
    search.answer_due.reset();
    search.step = Search::Step::kNone;
    const bool is_last =
        !is_relay() && is_ruled_out && tunnel_->destination->count_untried(search.tried) == 0;
    if (is_last || search.tries >= kMaxTries) return pump_.drop(outcome);
    if (is_relay()) find_agent(search);
    if (is_ruled_out && !flow().has_failed()) report(outcome);
  }
  if (search.step != Search::Step::kNone || flow().has_failed()) return;
  if (is_relay()) return find_agent(search);
  find_server(search);
}

void ApplicationConnection::note_ready(const Search& search) {
  if (is_relay() || search.has_spare) note_target(state().wires.group_of(id().serial), true);
  if (is_relay()) return;
  tunnel_->destination->note_success(server_, Stage::kTarget);
  if (!search.has_spare && flow().link()->features().standby)
    worker_.pool().tell_keeper({tunnel_->state, server_, SpareEvent::Kind::kAgreed});
}

void ApplicationConnection::note_target(const std::string& group, bool answers) {
  for (const auto [spare, waiter] : state().wires.note_target(group, answers))
    worker_.pool().fetch_spare(spare, waiter);
}

// Learns from a link that failed before READY. False if its far end is worth another try.
bool ApplicationConnection::rules_out_link(Search& search, const Outcome& outcome) {
  if (outcome.cause == Cause::kAbortedHere || outcome.cause == Cause::kInternalError) return true;
  // These say nothing about the far end's health, and allow no retry.
  if (is_peers_abort(outcome, AbortReason::kApplicationReset) || is_peers_abort(outcome, AbortReason::kIdle))
    return true;
  if (is_peers_abort(outcome, AbortReason::kRetired) || (search.has_spare && !flow().is_open())) {
    search.uses_spares = false;  // the others may be on their way out too
    return false;
  }
  if (is_relay()) {
    search.avoided.push_back(state().wires.group_of(id().serial));
    note_target(search.avoided.back(), false);
    return true;
  }
  if (outcome.cause == Cause::kRefused && tunnel_->servers.size() > 1) {
    state().server_keys.note_refusal(server_.text(), search.server_key++);
    if (++search.refusals < tunnel_->servers.size()) return false;
  }
  search.refusals = 0;
  search.tried.push_back(server_);
  const bool is_targets = is_peers_abort(outcome, AbortReason::kTargetUnreachable);
  tunnel_->destination->note_failure(server_, is_targets ? Stage::kTarget : Stage::kHandshake,
                                     describe(outcome));
  return true;
}

void ApplicationConnection::find_agent(Search& search) {
  const WireTable::Claim claim = state().wires.claim_in_turn(id(), search.avoided);
  if (!claim.spare && !claim.waits) return pump_.drop(flow().link()->outcome());
  await_spare(search);
  if (claim.spare) worker_.pool().fetch_spare(*claim.spare, id());
}

// Even one that has been claimed may never come, if memory runs out on its way.
void ApplicationConnection::await_spare(Search& search) {
  search.step = Search::Step::kClaiming;
  if (search.patience) return;
  search.patience.emplace(worker_.loop(), [this] {
    worker_.act(*this, [this] {
      if (!is_relay()) return take_spare(nullptr);
      pump_.drop({.cause = Cause::kUnreachable, .detail = "no agent had a spare within connect_timeout"});
    });
  });
  search.patience->fire_after(config().timeouts.connect);
}

void ApplicationConnection::find_server(Search& search) {
  const std::optional<net::Address> address =
      search.refusals != 0 ? server_ : tunnel_->destination->choose(search.tried);
  if (address && search.uses_spares && config().spare_connections != 0) {
    if (const auto spare = state().wires.claim(id(), address->text())) {
      await_spare(search);
      server_ = *address;
      worker_.pool().fetch_spare(*spare, id());
      return worker_.pool().tell_keeper({tunnel_->state, server_, SpareEvent::Kind::kUsed});
    }
  }
  // Its application holds a place already, so only a spare can be in the way.
  const auto displaced = state().wires.admit(id(), "dialled", limits_of(*tunnel_)).displaced;
  if (displaced) worker_.pool().retire(*displaced);
  search.step = Search::Step::kDialling;
  search.dialer = std::make_unique<net::Dialer>(
      worker_.loop(), tunnel_->destination, net::Carries::kRecords, config().timeouts.connect,
      [this, &search](std::unique_ptr<net::Socket> socket, std::string error) {
        worker_.act(*this, [&] { on_dialled(search, std::move(socket), std::move(error)); });
      },
      address, search.tried);
}

void ApplicationConnection::on_dialled(Search& search, std::unique_ptr<net::Socket> socket,
                                       std::string error) {
  const std::unique_ptr<net::Dialer> dialer = std::move(search.dialer);
  if (dialer->address() != server_) search.refusals = 0;
  server_ = dialer->address();
  if (!socket) return pump_.drop({.cause = Cause::kUnreachable, .detail = std::move(error)});
  const size_t keys = tunnel_->servers.size();
  if (keys > 1 && search.refusals == 0)
    search.server_key = state().server_keys.first_choice(server_.text(), keys);
  search.tried = dialer->tried();
  search.step = Search::Step::kLinked;
  search.has_spare = false;
  ++search.tries;
  const bool has_elsewhere = keys > 1 || tunnel_->destination->count_untried(search.tried) > 1;
  pump_.connect(std::move(socket), offer_of(*tunnel_, search.server_key, false),
                has_elsewhere ? Retry::kIfSafe : Retry::kNo);
}

void ApplicationConnection::take_spare(net::Pump* spare) {
  if (!search_ || search_->step != Search::Step::kClaiming) return;
  // A reload may have passed while the spare was between two workers.
  const tunnel::Link* link = spare != nullptr && spare->flow().is_spare() ? spare->flow().link() : nullptr;
  if (link == nullptr || !tunnel_->has_key(link->parties().key) || !tunnel_->has_peer(link->parties()) ||
      link->parties().service != config().service || !allows(*tunnel_, link->features())) {
    state().wires.remove(id().serial);
    search_->step = Search::Step::kNone;
    search_->uses_spares = false;
    return;
  }
  search_->patience.reset();
  search_->answer_due.emplace(worker_.loop(), [this, since = worker_.loop().now()] {
    state().wires.note_unanswered(id().serial, since);
  });
  search_->answer_due->fire_after(kPromptAnswer);
  search_->step = Search::Step::kLinked;
  search_->has_spare = true;
  ++search_->tries;
  pump_.take_spare(*spare, Retry::kIfSafe);
}

std::string ApplicationConnection::route() const {
  if (is_relay()) return address_.text();
  if (server_.size() != 0) return address_.text() + " to " + server_.text();
  return address_.text() + " to " + joined(config().connect, ", ", std::mem_fn(&net::Endpoint::text));
}

}  // namespace gcmcrypt::daemon
