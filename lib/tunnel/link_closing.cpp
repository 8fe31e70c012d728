// The timers of a link, and its part of the section "Closing" of docs/tunnel-protocol.md.
#include <algorithm>

#include "tunnel/link.h"

namespace gcmcrypt::tunnel {
namespace {

std::string in_seconds(Duration duration) {
  return std::to_string(std::chrono::ceil<std::chrono::seconds>(duration).count()) + " s";
}

}  // namespace

Duration Link::longest_silence() const {
  const std::chrono::seconds heartbeat(timeouts_.heartbeat_seconds);
  if (phase_ == Phase::kSpare) return 2 * heartbeat + std::chrono::seconds(5);
  return timeouts_.peer.value_or(4 * heartbeat);
}

Time Link::ping_time() const {
  const bool pings = has_heartbeat() && !sent(RecordType::kDone) && outbox_.empty();
  return pings && ping_interval_ != Duration::zero() ? last_sent_ + ping_interval_ : kNever;
}

Time Link::verdict_time(bool listening) const {
  if (!has_heartbeat()) return deadline_;
  return listening && timeouts_.heartbeat_seconds != 0 ? last_heard_ + longest_silence() : kNever;
}

Time Link::deadline(bool listening) const {
  return is_busy_ ? now_ : std::min(verdict_time(listening), ping_time());
}

void Link::check_timers(bool listening) {
  if (now_ >= verdict_time(listening) && !is_busy_) {
    if (has_heartbeat()) {
      const std::string what = bytes_since_heard_ == 0 ? "nothing" : "no whole record";
      fail({.cause = Cause::kSilence, .detail = what + " came for " + in_seconds(longest_silence())});
    } else {
      close();
      fail({Cause::kHandshakeTimeout});
    }
  }
  if (now_ >= ping_time()) send(RecordType::kPing);
}

void Link::wire_ended(int error) {
  Outcome outcome{.cause = Cause::kWireLost, .detail = error_text(error)};
  if (phase_ < Phase::kSpare) {
    outcome.cause = Cause::kHandshakeCut;
    if (role_ == Role::kServer && !heard_anything_) outcome.cause = Cause::kHealthCheck;
    if (role_ == Role::kClient && phase_ == Phase::kHandshaking) outcome.cause = Cause::kRefused;
    if (const std::string_view reason = likely_objection(); !reason.empty())
      outcome.detail.append(outcome.detail.empty() ? "" : "; ").append(reason);
  }
  close();
  fail(std::move(outcome));
}

// An end that cannot accept the other's features closes without a word.
std::string_view Link::likely_objection() const {
  if (role_ == Role::kClient) {
    const bool may_be = phase_ == Phase::kHandshaking && !offered_.hybrid;
    return may_be ? "or it requires post_quantum, which is \"off\" here" : "";
  }
  if (phase_ != Phase::kKeyed) return {};
  if (offered_.reverse && !features_.reverse)
    return "incompatible modes: the peer is an agent, and this end is not a relay";
  if (offered_.hybrid && !features_.hybrid) return "the peer may require post_quantum, which is \"off\" here";
  return {};
}

void Link::fail(Outcome outcome) {
  if (has_failed()) return;
  outcome_ = std::move(outcome);
  // No record precedes a client's first, and none of its own follows STANDBY before the answer.
  const bool may_speak = has_heartbeat() || (phase_ == Phase::kAsking && role_ == Role::kServer);
  if (!may_speak) return close();
  phase_ = Phase::kClosing;
  deadline_ = now_ + kAbortGrace;
  owes_abort_ = !sent(RecordType::kDone);
  inbox_.clear();
}

// Sends ABORT, and then waits for the peer's close: closing with input unread would destroy what was just
// written.
void Link::wind_down() {
  if (phase_ == Phase::kClosing && owes_abort_) {
    owes_abort_ = false;
    const auto reason = static_cast<uint8_t>(outcome_.reason);
    send(RecordType::kAbort, {&reason, 1});
  }
  if (phase_ == Phase::kClosing && outbox_.empty() && !shut_down_) {
    shut_down_ = true;
    if (wire_->shut_down() != 0) close();
  }
}

void Link::close() {
  if (wire_ != nullptr) wire_->close();
  wire_ = nullptr;
  phase_ = Phase::kClosed;
  deadline_ = kNever;
  is_busy_ = false;
  opening_.reset();
  hybrid_.reset();
  inbox_.clear();
  outbox_.clear();
}

}  // namespace gcmcrypt::tunnel
