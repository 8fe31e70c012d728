#include "tunnel/flow.h"

#include <algorithm>
#include <cerrno>

namespace gcmcrypt::tunnel {
namespace {

// A read of this size marks a stream as bulk. No less is asked for, even for a sink without room.
constexpr size_t kBulkRead = 16 * kKiB;
// More than any handshake needs.
constexpr size_t kHandshakeRead = 4 * kKiB;
// No event tells of a send queue that has emptied.
constexpr Duration kSendQueuePoll{10};
constexpr Duration kStalledReaderPoll{250};

}  // namespace

// The owner's calls

void Flow::open(Stream& application, const Origin& origin, Time now) {
  if (!is_in(Phase::kWaiting)) return application.close();
  application_ = &application;
  state_.origin = origin;
  advance({.wire = {.read = is_spare()}}, now);
}

void Flow::answer(Stream& target, Time now, ByteView greeting) {
  if (!wants_target()) return target.close();
  set_time(now);
  application_ = &target;
  outbox_.prepend(greeting);
  if (!has_failed()) {
    state_.phase = Phase::kStreaming;
    state_.is_ready = true;
    link_->send(RecordType::kReady);
  }
  advance({.application = {.write = true}}, now);
}

void Flow::attach(std::unique_ptr<Link> link, Time now, Retry retry) {
  if (!needs_link()) return link->close();
  link_ = std::move(link);
  state_.phase = Phase::kWaiting;
  state_.retry = retry;
  state_.is_open = state_.end_has_left = false;
  // A spare may have been retired or cut a moment ago. Found before OPEN is sealed, that costs nothing.
  advance({.wire = {.read = is_spare() && application_ != nullptr}}, now);
}

std::unique_ptr<Link> Flow::release_link() {
  std::unique_ptr<Link> link = std::move(link_);
  drop({});
  return link;
}

void Flow::grant_standby(Time now) {
  if (!asks_standby()) return;
  set_time(now);
  link_->grant_standby();
  settle();
}

void Flow::require_hybrid() {
  if (link_) link_->require_hybrid();
}

void Flow::advance(Events ready, Time now, size_t turn) {
  set_time(now);
  // Read before any timeout is declared: it may be this process that was stopped.
  if (now >= std::min({link_ ? link_->expiry(is_listening()) : kNever, state_.deadline, idle_time()}))
    ready = {{true, true}, {true, true}};
  flush(ready);
  if (reads_wire() && (ready.wire.read || link_->is_busy())) read_wire(turn);
  send_open();
  if (ready.application.read && reads_application()) read_application(turn);
  if (link_) link_->check_timers(is_listening());
  // The peer may have turned this end away before it closed, which says why, and may allow a retry.
  if (is_in(Phase::kOpening) && link_->write_error() != 0 && link_->opens() && reads_wire())
    read_wire(kMaxFrame);
  settle();
  if (now >= idle_time()) check_idleness();
}

void Flow::abort(AbortReason reason, Time now, std::string detail) {
  set_time(now);
  if (is_finished() || (reason == AbortReason::kRetired && (application_ != nullptr || is_open()))) return;
  // Nothing more passes to or from a revoked peer, and a target that is not connected yet never will be.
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

void Flow::drop(Outcome outcome) {
  if (!has_failed() && !is_finished()) state_.outcome = std::move(outcome);
  if (link_) link_->close();
  close_application();
  state_.phase = Phase::kFinished;
}

Events Flow::interest() const {
  return {{reads_wire(), has_wire() && link_->has_backlog()},
          {reads_application(), application_ != nullptr && !outbox_.empty()}};
}

SavedFlow Flow::save() const {
  SavedFlow saved{state_, {}, saves_application(), outbox_.bytes(), kept_.bytes()};
  if (link_ && link_->can_be_saved()) saved.link = link_->save();
  return saved;
}

void Flow::restore(const SavedFlow& saved, Stream* wire, Stream* application, Services services, Time now) {
  require_intact(saved.has_application == (application != nullptr) && is_consistent(saved, wire != nullptr));
  outbox_.append(saved.outbox);
  kept_.append(saved.kept);
  state_ = saved.state;
  if (saved.link) link_ = std::make_unique<Link>(*saved.link, std::move(services), wire, memory_, now);
  application_ = application;
  now_ = now;
}

// Moving bytes

// Backpressure: each side is read only while all that it gave has been passed on.
bool Flow::reads_wire() const {
  return has_wire() && (link_->has_failed() || (outbox_.empty() && !state_.received_done));
}

bool Flow::reads_application() const {
  return application_ != nullptr && !has_failed() && link_is(Link::Phase::kCarrying) &&
         !link_->has_backlog() && !state_.sent_end && kept_.size() < kMaxKept;
}

void Flow::read_wire(size_t turn) {
  const size_t wanted =
      wire_is_bulk_ ? std::max(memory_.affordable(turn, application_), kMaxFrame) : kMaxFrame;
  const bool is_handshake = link_is(Link::Phase::kHandshaking) && !link_->is_busy();
  MutableBytes input = link_->read(is_handshake ? kHandshakeRead : wanted);
  wire_is_bulk_ = link_->last_read() >= kBulkRead;
  if (link_is(Link::Phase::kKeyed)) send_open();

  // DATA records that come together are delivered in one write.
  std::array<ByteView, Stream::kMaxPieces> data;
  size_t count = 0;
  const auto deliver_data = [&] { deliver(std::span(data).first(std::exchange(count, 0))); };
  while (!state_.received_done) {
    const std::optional<Record> record = link_->next_record(input);
    if (!record) break;
    if (!is_in_place(record->type)) {
      link_->fail({.cause = Cause::kProtocolError, .detail = std::string(kOutOfPlace)});
    } else if (record->type == RecordType::kData) {
      data[count++] = record->body;
      state_.traffic.received += record->body.size();
      if (count == data.size()) deliver_data();
    } else {
      deliver_data();
      take_record(*record);
    }
  }
  deliver_data();
}

bool Flow::is_in_place(RecordType type) const {
  switch (type) {
    case RecordType::kReady:
      return link_->opens() && !is_ready();
    case RecordType::kData:
    case RecordType::kEnd:
      return (is_ready() || !link_->opens()) && !state_.received_end;
    case RecordType::kDone:
      return state_.sent_end && state_.received_end;
    default:
      return true;
  }
}

void Flow::take_record(const Record& record) {
  switch (record.type) {
    case RecordType::kOpen:
      state_.phase = Phase::kOpening;
      state_.is_open = true;
      state_.origin = Origin::parse(record.body).value_or(Origin{});
      return note_data();
    case RecordType::kReady:
      state_.phase = Phase::kStreaming;
      state_.is_ready = true;
      return give_up_retries();
    case RecordType::kEnd:
      state_.received_end = true;
      return;
    case RecordType::kDone:
      state_.received_done = true;
      return;
    default:
      // A PING. With no data to write, and while nothing is read, only this finds an application's reset.
      if (application_ != nullptr && is_open() && !has_failed() && !reads_application() && !is_delivered() &&
          application_->was_reset()) {
        application_failed(ECONNRESET);
      }
  }
}

void Flow::deliver(std::span<const ByteView> pieces) {
  if (pieces.empty() || state_.application_closed) return;
  note_data();
  if (const int error = outbox_.write(application_, pieces)) application_failed(error);
}

// Sends OPEN if its time has come, and behind it whatever an earlier link was sent in vain.
void Flow::send_open() {
  if (!is_in(Phase::kWaiting) || application_ == nullptr || !link_ || !link_->can_open()) return;
  if (state_.has_opened && application_->was_reset()) return application_failed(ECONNRESET);
  state_.phase = Phase::kOpening;
  state_.has_opened = state_.is_open = true;
  note_data();
  link_->begin_flow(RecordType::kOpen, origin().body());
  const SecretBytes kept = kept_.bytes();
  for (size_t at = 0; at < kept.size(); at += kMaxBody)
    link_->queue(RecordType::kData, ByteView(kept).subspan(at, std::min(kept.size() - at, kMaxBody)));
  if (state_.sent_end) link_->queue(RecordType::kEnd);
  if (state_.retry == Retry::kNo) give_up_retries();
  link_->flush();
  note_end_has_left();
}

void Flow::give_up_retries() {
  state_.retry = Retry::kNo;
  kept_.clear();
}

// Reads straight into the bodies of frames.
void Flow::read_application(size_t turn) {
  const bool keeps = state_.retry == Retry::kIfSafe;
  const size_t wanted = application_is_bulk_ ? turn / kMaxFrame * kMaxBody : kMaxBody;
  size_t limit = std::max(memory_.affordable(wanted, link_->wire()), kBulkRead);
  if (keeps) limit = std::min(limit, kMaxKept - kept_.size());
  const Transfer got = application_->read(memory_.bodies(limit));
  application_is_bulk_ = got.size >= kBulkRead;

  if (has_failed()) {
    // No END now, even at the stream's end: a failed write may have consumed the news of a reset.
    size_t& left = state_.left_to_forward;
    left = got.size == 0 ? 0 : left - std::min(got.size, left);
  } else if (got.error != 0) {
    return application_failed(got.error);
  } else if (got.end) {
    state_.sent_end = true;
    link_->send(RecordType::kEnd);
    note_end_has_left();
  }
  if (got.size == 0) return;
  if (keeps) {
    for (const ByteView body : memory_.bodies(got.size)) kept_.append(body);
  }
  state_.traffic.sent += got.size;
  note_data();
  link_->send_data(got.size);
}

// A backlog that shrinks is data on the move, however slowly.
void Flow::flush(Events ready) {
  if (ready.application.write && application_ != nullptr && !outbox_.empty()) {
    const Transfer done = outbox_.flush(*application_);
    if (done.size != 0) note_data();
    if (done.error != 0) application_failed(done.error);
  }
  if (ready.wire.write && link_ && link_->flush()) {
    note_data();
    note_end_has_left();
  }
}

void Flow::note_data() {
  state_.last_data = now_;
  state_.unsent_when_idle = SIZE_MAX;
}

// Timers

void Flow::set_time(Time now) {
  now_ = now;
  if (link_) link_->set_time(now, is_listening());
}

// It also counts as listening to have nothing left but a DONE that the wire will not take.
bool Flow::is_listening() const {
  return reads_wire() || (has_wire() && state_.sent_done && state_.received_done);
}

Time Flow::idle_time() const {
  if (!is_open() || phase() == Phase::kStranded || state_.application_closed || state_.deadline != kNever)
    return kNever;
  const Duration idle = link_->timeouts().idle;
  return idle == Duration::zero() ? kNever : state_.last_data + idle;
}

Time Flow::deadline() const {
  Time poll = kNever;
  if (awaits_send_queue()) poll = now_ + kSendQueuePoll;
  if (is_delivered() && !state_.application_closed) poll = now_ + kStalledReaderPoll;
  return std::min({link_ ? link_->deadline(is_listening()) : kNever, state_.deadline, idle_time(), poll});
}

// A slow reader can work on a socket's megabytes for long without causing an event.
void Flow::check_idleness() {
  const size_t unsent = (has_wire() ? link_->wire()->unsent() : 0) + application_unsent();
  if (unsent != 0 && unsent < state_.unsent_when_idle) {
    state_.unsent_when_idle = unsent;
    state_.last_data = now_;
  } else {
    abort_here(AbortReason::kIdle, {});
    settle();
  }
}

// Failing

void Flow::application_failed(int error) {
  state_.write_error = error;
  outbox_.clear();
  abort_here(AbortReason::kApplicationReset, error_text(error));
}

void Flow::abort_here(AbortReason reason, std::string detail) {
  fail({Cause::kAbortedHere, reason, std::move(detail)});
  if (!state_.application_closed) state_.deadline = std::min(state_.deadline, now_ + kAbortGrace);
}

void Flow::fail(Outcome outcome) {
  if (has_failed()) return;
  state_.outcome = std::move(outcome);
  give_up_retries();
  if (link_) link_->fail(state_.outcome);
  // Some reasons promise the peer that no target will be reached.
  if (!is_open() || (application_ == nullptr && state_.outcome.cause == Cause::kAbortedHere))
    close_application();
  if (state_.application_closed) return;
  // Once both ENDs have passed, nothing on the wire shortens the delivery.
  if (!state_.end_has_left || !state_.received_end) state_.deadline = now_ + kAbortGrace;
  if (has_wire() && application_ != nullptr && !state_.sent_end)
    state_.left_to_forward = application_->unread();
}

void Flow::close_application() {
  if (application_ != nullptr) application_->close();
  application_ = nullptr;
  state_.application_closed = true;
  state_.deadline = kNever;
  state_.left_to_forward = 0;
  outbox_.clear();
  give_up_retries();
}

// Closing, as docs/tunnel-protocol.md has it

// Takes steps until none is due. Each step tests all its own conditions, so any order is correct.
void Flow::settle() {
  while (follow_link() || follow_write_error() || note_end_has_left() || pass_end() || send_done() ||
         forward_rest() || close_link() || release_application()) {
  }
  if (state_.application_closed && !has_wire()) state_.phase = Phase::kFinished;
}

// A link's failure is the flow's, unless another link can take its place.
bool Flow::follow_link() {
  if (!link_ || !link_->has_failed() || has_failed() || phase() == Phase::kStranded) return false;
  if (may_retry()) {
    link_->close();
    state_.phase = Phase::kStranded;
  } else {
    fail(link_->outcome());
  }
  return true;
}

// At most once: only when no byte can have reached a target.
bool Flow::may_retry() const {
  if (state_.retry == Retry::kNo || application_ == nullptr) return false;
  const Outcome& outcome = link_->outcome();
  const bool was_turned_away = outcome.cause == Cause::kAbortedByPeer && allows_retry(outcome.reason);
  if (is_open() && !was_turned_away) return false;
  return !state_.has_opened || !application_->was_reset();
}

bool Flow::follow_write_error() {
  if (!has_wire() || link_->write_error() == 0) return false;
  // With our END written, the peer's may be waiting behind its data: read on.
  if (state_.end_has_left && !state_.received_end && !has_failed()) return false;
  link_->lose_wire(link_->write_error());
  return true;
}

// It is also called after each write, since the wire may be lost before settle() runs.
bool Flow::note_end_has_left() {
  if (state_.end_has_left || !has_sent_end() || !has_wire() || link_->has_backlog() ||
      link_->write_error() != 0)
    return false;
  state_.end_has_left = true;
  if (is_delivered() && application_ != nullptr) application_->mark_whole();
  return true;
}

bool Flow::owes_end() const {
  return state_.received_end && !state_.shut_down && application_ != nullptr && state_.write_error == 0;
}

bool Flow::pass_end() {
  if (!owes_end() || !outbox_.empty()) return false;
  const int error = application_->shut_down();
  state_.shut_down = error == 0;
  if (error != 0) application_failed(error);
  if (is_delivered()) application_->mark_whole();
  return true;
}

bool Flow::send_done() {
  if (!is_delivered() || state_.sent_done || has_failed() || link_->has_failed()) return false;
  state_.sent_done = true;
  link_->fall_silent();
  link_->send(RecordType::kDone);
  return true;
}

bool Flow::can_forward() const { return has_wire() && application_ != nullptr && state_.left_to_forward > 0; }

// What the application had sent before an abort.
bool Flow::forward_rest() {
  if (!can_forward() || link_->has_backlog()) return false;
  read_application(ThreadMemory::kLongestTurn);
  return true;
}

bool Flow::close_link() {
  if (!has_wire()) return false;
  if (has_failed()) return !can_forward() && link_->wind_down();
  if (!state_.sent_done || !state_.received_done || link_->has_backlog() || link_->write_error() != 0)
    return false;
  link_->close();
  return true;
}

bool Flow::awaits_send_queue() const {
  return has_failed() && !state_.application_closed && !can_forward() && outbox_.empty() && !owes_end();
}

// After an abort the application gets the verified data, and then a reset. A whole stream stays open until
// its reader has made room, since the system waits only some minutes for that once a socket is closed.
bool Flow::release_application() {
  if (state_.application_closed) return false;
  const bool is_due = now_ >= state_.deadline || (is_delivered() && application_unsent() == 0) ||
                      (awaits_send_queue() && (application_ == nullptr || !application_->is_sending()));
  if (is_due) close_application();
  return is_due;
}

}  // namespace gcmcrypt::tunnel
