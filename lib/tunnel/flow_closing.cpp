// The timers of a flow, the rule for retries, and the section "Closing" of docs/tunnel-protocol.md.
#include <algorithm>

#include "tunnel/flow.h"

namespace gcmcrypt::tunnel {
namespace {

// No event tells of a send queue that has emptied.
constexpr Duration kSendQueuePoll{10};
constexpr Duration kStalledReaderPoll{250};

}  // namespace

Time Flow::idle_time() const {
  if (!is_open() || phase_ == Phase::kStranded || application_closed_ || deadline_ != kNever) return kNever;
  const Duration idle = link_->timeouts().idle;
  return idle == Duration::zero() ? kNever : last_data_ + idle;
}

// Only while this end listens, or has nothing left but a DONE that the wire will not take.
bool Flow::counts_silence() const {
  return reads_wire() || (has_wire() && sent(RecordType::kDone) && received(RecordType::kDone));
}

// When a peer or an application will be found too slow.
Time Flow::verdict_time() const {
  return std::min({link_ ? link_->verdict_time(counts_silence()) : kNever, deadline_, idle_time()});
}

Time Flow::deadline() const {
  Time poll = kNever;
  if (awaits_send_queue()) poll = now_ + kSendQueuePoll;
  if (is_delivered() && !application_closed_) poll = now_ + kStalledReaderPoll;
  return std::min({link_ ? link_->deadline(counts_silence()) : kNever, deadline_, idle_time(), poll});
}

// A slow reader can work on a socket's megabytes for long without causing an event.
void Flow::check_idleness() {
  const size_t unsent = (has_wire() ? link_->wire_->unsent() : 0) + application_unsent();
  if (unsent == 0 || unsent >= unsent_when_idle_) return abort_here(AbortReason::kIdle, {});
  unsent_when_idle_ = unsent;
  last_data_ = now_;
}

// A link's failure is the flow's, unless another link can take its place.
void Flow::follow_link() {
  if (!link_ || !link_->has_failed() || has_failed() || phase_ == Phase::kStranded) return;
  if (!may_retry()) return fail(link_->outcome());
  link_->close();
  phase_ = Phase::kStranded;
}

// At most once: only when no byte can have reached a target.
bool Flow::may_retry() const {
  if (retry_ == Retry::kNo || application_ == nullptr) return false;
  const Outcome& outcome = link_->outcome();
  const bool was_turned_away = outcome.cause == Cause::kAbortedByPeer && allows_retry(outcome.reason);
  if (sent(RecordType::kOpen) && !was_turned_away) return false;
  return !has_opened_ || !application_->was_reset();
}

void Flow::application_failed(int error) {
  write_error_ = error;
  outbox_.clear();
  abort_here(AbortReason::kApplicationReset, error_text(error));
}

void Flow::abort(AbortReason reason, Time now, std::string detail) {
  set_time(now);
  if (is_finished() || (reason == AbortReason::kRetired && (application_ != nullptr || is_open()))) return;
  // Nothing more passes between a revoked peer and the application; and a target not yet connected never will
  // be.
  if (reason == AbortReason::kKeyRevoked || application_ == nullptr) close_application();
  abort_here(reason, std::move(detail));
  settle();
}

void Flow::decline(Time now) {
  if (!is_spare() && !wants_target()) return;
  set_time(now);
  abort_here(AbortReason::kRetired, {});
  settle();
}

void Flow::abort_here(AbortReason reason, std::string detail) {
  fail({Cause::kAbortedHere, reason, std::move(detail)});
  if (!application_closed_) deadline_ = std::min(deadline_, now_ + kAbortGrace);
}

void Flow::drop(Outcome outcome) {
  if (!has_failed() && !is_finished()) outcome_ = std::move(outcome);
  if (link_) link_->close();
  close_application();
  phase_ = Phase::kFinished;
}

void Flow::fail(Outcome outcome) {
  if (has_failed()) return;
  outcome_ = std::move(outcome);
  phase_ = Phase::kAborting;
  give_up_retries();
  if (link_) link_->fail(outcome_);
  // Some reasons promise the peer that no target will be reached.
  if (!is_open() || (application_ == nullptr && outcome_.cause == Cause::kAbortedHere)) close_application();
  if (application_closed_) return;
  // Once both ENDs have passed, nothing on the wire shortens the delivery.
  if (!link_->end_written_ || !received(RecordType::kEnd)) deadline_ = now_ + kAbortGrace;
  if (has_wire() && application_ != nullptr && !sent(RecordType::kEnd))
    left_to_forward_ = application_->unread();
}

// Takes every step towards the close that has become possible.
void Flow::settle() {
  follow_link();
  finish_delivery();
  check_failed_write();
  follow_link();
  if (has_failed()) {
    wind_down_link();
    wind_down_application();
  } else if (sent(RecordType::kDone) && received(RecordType::kDone) && link_->outbox_.empty()) {
    link_->close();
  }
  if (application_closed_ && !has_wire()) phase_ = Phase::kFinished;
}

void Flow::finish_delivery() {
  if (application_ != nullptr && received(RecordType::kEnd) && outbox_.empty() && !shut_down_ &&
      write_error_ == 0) {
    const int error = application_->shut_down();
    shut_down_ = error == 0;
    if (error != 0) application_failed(error);
  }
  if (!is_delivered()) return;
  if (application_ != nullptr) {
    application_->mark_whole();
    // Once a socket is closed, the system waits only some minutes for a stalled reader.
    if (application_unsent() == 0) close_application();
  }
  if (!has_failed() && !sent(RecordType::kDone)) link_->send(RecordType::kDone);
}

void Flow::check_failed_write() {
  if (!has_wire() || link_->write_error_ == 0) return;
  // The peer may have turned this end away before it closed, which says why, and may allow a retry.
  if (phase_ == Phase::kOpening && link_->opens() && reads_wire()) read_wire(kMaxFrame);
  // With our END written, the peer's may be waiting behind its data: read on.
  if (has_wire() && (!link_->end_written_ || received(RecordType::kEnd) || has_failed()))
    link_->wire_ended(link_->write_error_);
}

// Forwards what the application had sent, and then ABORT.
void Flow::wind_down_link() {
  const auto can_forward = [this] { return has_wire() && application_ != nullptr && left_to_forward_ > 0; };
  while (can_forward() && link_->outbox_.empty()) read_application(Workspace::kLongestTurn);
  if (can_forward()) return;
  left_to_forward_ = 0;
  if (link_) link_->wind_down();
}

bool Flow::awaits_send_queue() const {
  return has_failed() && !application_closed_ && left_to_forward_ == 0 && outbox_.empty();
}

// Gives the application the verified data, and then a reset.
void Flow::wind_down_application() {
  const bool sent_all = awaits_send_queue() && (application_ == nullptr || !application_->is_sending());
  if (sent_all || now_ >= deadline_) close_application();
}

void Flow::close_application() {
  if (application_ != nullptr) application_->close();
  application_ = nullptr;
  application_closed_ = true;
  outbox_.clear();
  give_up_retries();
  deadline_ = kNever;
  left_to_forward_ = 0;
}

}  // namespace gcmcrypt::tunnel
