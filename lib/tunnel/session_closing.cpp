// The timers of a session, and the section "Closing" of docs/tunnel-protocol.md.
#include <algorithm>
#include <system_error>

#include "tunnel/session.h"

namespace gcmcrypt::tunnel {
namespace {

constexpr int kSilentHeartbeats = 4;
// No event tells of a send queue that has emptied.
constexpr Duration kSendQueuePoll{10};
constexpr Duration kStalledReaderPoll{250};

std::string error_text(int error) { return error == 0 ? "" : std::generic_category().message(error); }

}  // namespace

void Session::Side::close() {
  if (stream != nullptr) stream->close();
  stream = nullptr;
  outbox.clear();
  deadline = kNever;
  closed = true;
}

Time Session::ping_time() const {
  const bool pings = is_open() && !has_failed() && !sent(RecordType::kDone) && wire_.outbox.empty();
  return pings && ping_interval_ != Duration::zero() ? last_sent_ + ping_interval_ : kNever;
}

Time Session::silence_time() const {
  if (!is_open() || has_failed() || !reads_wire() || timeouts_.heartbeat_seconds == 0) return kNever;
  return last_heard_ + kSilentHeartbeats * std::chrono::seconds(timeouts_.heartbeat_seconds);
}

Time Session::idle_time() const {
  const bool applies = is_open() && !application_.closed && application_.deadline == kNever;
  return applies && timeouts_.idle != Duration::zero() ? last_data_ + timeouts_.idle : kNever;
}

Time Session::deadline() const {
  Time poll = kNever;
  if (awaits_send_queue()) poll = now_ + kSendQueuePoll;
  if (is_delivered() && !application_.closed) poll = now_ + kStalledReaderPoll;
  return std::min({wire_.deadline, application_.deadline, ping_time(), silence_time(), idle_time(), poll});
}

void Session::check_timers() {
  if (!is_open() && now_ >= wire_.deadline) drop({Cause::kHandshakeTimeout});
  if (now_ >= silence_time()) {
    const int seconds = kSilentHeartbeats * timeouts_.heartbeat_seconds;
    const std::string what = bytes_since_heard_ == 0 ? "nothing" : "no whole record";
    fail({.cause = Cause::kSilence, .detail = what + " came for " + std::to_string(seconds) + " s"});
  }
  if (now_ >= idle_time()) check_idleness();
  if (now_ >= ping_time()) send(RecordType::kPing);
}

// A slow reader can work on a socket's megabytes for long without causing an event.
void Session::check_idleness() {
  const size_t unsent = wire_.unsent() + application_.unsent();
  if (unsent == 0 || unsent >= unsent_when_idle_) return abort_here(AbortReason::kIdle, {});
  unsent_when_idle_ = unsent;
  last_data_ = now_;
}

void Session::wire_ended(int error) {
  wire_.close();
  Cause cause = Cause::kWireLost;
  if (!is_open()) {
    const Cause unheard = role_ == Role::kServer ? Cause::kHealthCheck : Cause::kRefused;
    cause = heard_anything_ && role_ == Role::kServer ? Cause::kHandshakeCut : unheard;
  }
  fail({.cause = cause, .detail = error_text(error)});
}

void Session::application_failed(int error) {
  application_.write_error = error;
  application_.outbox.clear();
  abort_here(AbortReason::kApplicationReset, error_text(error));
}

void Session::abort(AbortReason reason, Time now, std::string detail) {
  now_ = now;
  if (is_finished()) return;
  // Nothing more passes between a revoked peer and the application; and a target not yet connected never will
  // be.
  if (reason == AbortReason::kKeyRevoked || wants_application()) {
    application_.close();
    left_to_forward_ = 0;
  }
  abort_here(reason, std::move(detail));
  settle();
}

void Session::abort_here(AbortReason reason, std::string detail) {
  fail({Cause::kAbortedHere, reason, std::move(detail)});
  if (!application_.closed) application_.deadline = std::min(application_.deadline, now_ + kAbortGrace);
}

void Session::drop(Outcome outcome) {
  if (!has_failed()) outcome_ = std::move(outcome);
  wire_.close();
  application_.close();
}

void Session::fail(Outcome outcome) {
  if (!is_open()) return drop(std::move(outcome));
  if (has_failed()) return;
  outcome_ = std::move(outcome);
  // Once both ENDs have passed, nothing on the wire shortens the delivery.
  const bool both_ended = end_written_ && received(RecordType::kEnd);
  if (!application_.closed && !both_ended) application_.deadline = now_ + kAbortGrace;
  if (wire_.closed) return;
  wire_.deadline = now_ + kAbortGrace;
  owes_abort_ = !sent(RecordType::kDone);
  if (application_.stream != nullptr && !sent(RecordType::kEnd))
    left_to_forward_ = application_.stream->unread();
}

// Takes every step towards the close that has become possible.
void Session::settle() {
  if (application_.stream != nullptr && received(RecordType::kEnd) && application_.outbox.empty() &&
      !application_.shut_down && application_.write_error == 0) {
    const int error = application_.stream->shut_down();
    application_.shut_down = error == 0;
    if (error != 0) application_failed(error);
  }
  if (is_delivered() && application_.stream != nullptr) {
    application_.stream->mark_whole();
    // Once a socket is closed, the system waits only some minutes for a stalled reader.
    if (application_.unsent() == 0) application_.close();
  }
  if (is_delivered() && !has_failed() && !sent(RecordType::kDone)) send(RecordType::kDone);

  if (wire_.write_error != 0 && !wire_.closed && received(RecordType::kEnd)) wire_ended(wire_.write_error);
  if (has_failed()) {
    wind_down_wire();
    wind_down_application();
  } else if (sent(RecordType::kDone) && received(RecordType::kDone) && wire_.outbox.empty()) {
    wire_.close();
  }
}

// Forwards what the application had sent, then ABORT, then waits for the peer's close: closing with
// input unread would destroy what was just written.
void Session::wind_down_wire() {
  if (now_ >= wire_.deadline) wire_.close();
  while (!wire_.closed && !application_.closed && left_to_forward_ > 0 && wire_.outbox.empty()) {
    read_application();
  }
  if (wire_.closed || application_.closed) left_to_forward_ = 0;
  if (wire_.closed || left_to_forward_ > 0) return;
  if (owes_abort_) {
    owes_abort_ = false;
    const auto reason = static_cast<uint8_t>(outcome_.reason);
    send(RecordType::kAbort, {&reason, 1});
  }
  if (!wire_.closed && wire_.outbox.empty() && !wire_.shut_down) {
    wire_.shut_down = true;
    if (wire_.stream->shut_down() != 0) wire_.close();
  }
}

bool Session::awaits_send_queue() const {
  return has_failed() && !application_.closed && left_to_forward_ == 0 && application_.outbox.empty();
}

// Gives the application the verified data, and then a reset.
void Session::wind_down_application() {
  const bool sent_all =
      awaits_send_queue() && (application_.stream == nullptr || !application_.stream->is_sending());
  if (sent_all || now_ >= application_.deadline) application_.close();
}

}  // namespace gcmcrypt::tunnel
