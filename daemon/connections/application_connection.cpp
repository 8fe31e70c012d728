#include "daemon/connections/application_connection.h"

#include "net/origin.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;
using tunnel::Cause;
using tunnel::Outcome;

constexpr size_t kMaxTries = 16;
constexpr std::chrono::seconds kPromptAnswer{1};

// Whether it says nothing about the far end's health. No such failure allows a retry.
bool is_blameless(const Outcome& outcome) {
  return outcome.cause == Cause::kAbortedHere || outcome.cause == Cause::kInternalError ||
         outcome.is_peers(AbortReason::kApplicationReset) || outcome.is_peers(AbortReason::kIdle);
}

}  // namespace

ApplicationConnection::ApplicationConnection(Host& host, Arrival& arrival,
                                             std::unique_ptr<net::PolledStream> application)
    : Connection(host, arrival) {
  open(std::move(application));
  take_place();
}

ApplicationConnection::ApplicationConnection(Host& host, Arrival& arrival, Inherited& inherited)
    : Connection(host, arrival) {
  inherit(inherited);
}

void ApplicationConnection::open(std::unique_ptr<net::PolledStream> application, uint16_t port) {
  origin_ = net::origin_of(address_, net::Address::local_of(application->number()));
  origin_.port = port;
  pump_.open(std::move(application), origin_);
}

void ApplicationConnection::take_place(const std::function<bool()>& make_room) {
  const Quota::Admission admission = state().quota->admit_application(limits_of(*tunnel_));
  application_place_ = admission.place;
  if (!application_place_ &&
      (displace_surplus(admission.refusal) || make_room() || displace_waiting(nullptr)))
    application_place_ = state().quota->admit_application().place;
  if (!application_place_) refuse(admission.refusal);
}

void ApplicationConnection::inherit(Inherited& inherited) {
  application_place_ = state().quota->admit_application().place;
  restore(inherited);
  // Release 1.1.0 did not save where a relay's agent is.
  far_end_ = inherited.saved.server.size() != 0 ? inherited.saved.server
                                                : net::Address::peer_of(pump_.wire_number());
  search_->tries = inherited.saved.tries;
  if (!flow().needs_link()) search_->step = Search::Step::kLinked;
  if (flow().is_ready() || flow().has_failed()) search_.reset();
}

std::optional<SavedConnection> ApplicationConnection::save() {
  std::optional<SavedConnection> saved = Connection::save();
  saved->kind = SavedConnection::Kind::kApplication;
  saved->server = far_end_;
  saved->tries = search_ ? search_->tries : 0;
  return saved;
}

void ApplicationConnection::follow() {
  if (!search_) return;
  if (flow().is_open() && !is_admitted()) {
    state().handshake_duration.observe(age());
    admit();
  }
  if (flow().is_ready()) {
    note_answer();
    note_ready();
  } else if (search_->step == Search::Step::kLinked && (flow().needs_link() || flow().has_failed())) {
    note_failure(Outcome(flow().has_failed() ? flow().outcome() : flow().link()->outcome()));
  }
  if (search_->step == Search::Step::kNone && !flow().has_failed()) seek();
  if (!flow().is_ready() && !flow().has_failed()) return;
  search_.reset();
  if (is_admitted()) credit_peer();
}

void ApplicationConnection::note_answer() {
  if (!search_->has_spare || !place_) return;
  for (Claim& claim : state().spare_pool.note_answer(*place_)) host_.fetch_link(std::move(claim));
}

void ApplicationConnection::note_failure(const Outcome& outcome) {
  const bool was_stale = outcome.is_peers(AbortReason::kRetired) || (search_->has_spare && !flow().is_open());
  if (was_stale) search_->uses_spares = false;  // the others may be on their way out too
  if (outcome.cause == Cause::kAbortedByPeer) note_answer();
  const bool has_other = !is_blameless(outcome) && (was_stale || rule_out(outcome));
  if (flow().has_failed()) return;
  place_.reset();
  search_->answer_due.reset();
  search_->step = Search::Step::kNone;
  search_->has_spare = false;
  if (!has_other || ++search_->tries >= kMaxTries) return pump_.drop(outcome);
  if (!was_stale) report(outcome);
}

// Even a spare that has been claimed may never come, if memory runs out on its way.
void ApplicationConnection::await_spare(std::optional<Spare> spare) {
  search_->step = Search::Step::kClaiming;
  if (!search_->patience) {
    search_->patience.emplace(loop(), [this] { act([this] { on_no_spare(); }); });
    search_->patience->fire_after(config().timeouts.connect);
  }
  if (spare) host_.fetch_link({std::move(*spare), id()});
}

// A reload may have passed while the spare was between two threads, or the machine may have slept.
bool ApplicationConnection::is_usable(net::Pump* holder, const Spare& spare) const {
  if (holder != nullptr) holder->refresh();
  if (holder == nullptr || !holder->flow().is_spare() || holder->flow().is_in_doubt()) return false;
  const tunnel::Link& link = *holder->flow().link();
  return tunnel_->has_key(link.parties().key) && tunnel_->refusal(link.parties(), spare.far_end).empty() &&
         link.parties().service == config().service && allows(*tunnel_, link.features());
}

void ApplicationConnection::take_link(net::Pump* holder, const Spare& spare) {
  if (!search_ || search_->step != Search::Step::kClaiming) return;
  if (!is_usable(holder, spare)) {
    search_->step = Search::Step::kNone;
    search_->uses_spares = false;
    return;
  }
  place_ = spare.place;
  far_end_ = spare.far_end;
  search_->patience.reset();
  search_->has_spare = true;
  search_->answer_due.emplace(
      loop(), [this, since = loop().now()] { state().spare_pool.note_unanswered(*place_, since); });
  search_->answer_due->fire_after(kPromptAnswer);
  use_link(*holder, tunnel::Retry::kIfSafe);
}

void ApplicationConnection::use_link(net::Pump& holder, tunnel::Retry retry) {
  search_->step = Search::Step::kLinked;
  pump_.take_link(holder, retry);
}

}  // namespace gcmcrypt::daemon
