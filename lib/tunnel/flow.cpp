#include "tunnel/flow.h"

#include <algorithm>
#include <cerrno>

#include "base/random.h"

namespace gcmcrypt::tunnel {
namespace {

// A read of this size marks a stream as bulk. No less is asked for, even for a sink without room.
constexpr size_t kBulkRead = 16 * kKiB;
// More than any handshake needs.
constexpr size_t kHandshakeRead = 4 * kKiB;
// No event says that a send queue has emptied, so it is polled.
constexpr Duration kSendQueuePoll{10};
constexpr Duration kStalledReaderPoll{250};
// So is an application that is not being read, for its reset.
constexpr Duration kResetPoll = std::chrono::seconds(2);
// Each wire that is given up in doubt doubles the time that the next one has to answer.
constexpr uint8_t kMostSetbacks = 4;

using Stage = Resumption::Stage;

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
    if (resumption_) {
      fill_random(resumption_->ticket.id);
      fill_random(resumption_->ticket.secret);
    }
    link_->send(RecordType::kReady, resumption_ ? resumption_->ticket.ready() : SecretBytes());
  }
  advance({.application = {.write = true}}, now);
}

void Flow::attach(std::unique_ptr<Link> link, Time now, Retry retry) {
  if (!needs_link()) return link->close();
  link_ = std::move(link);
  state_.phase = Phase::kWaiting;
  state_.retry = retry;
  state_.is_open = state_.end_has_left = false;
  resumption_.reset();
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

void Flow::advance(Events ready, Time now, size_t turn) {
  set_time(now);
  if (link_) link_->check_doubt();
  // Read before any timeout is declared: it may be this process that was stopped.
  if (now >= std::min({link_ ? link_->expiry(is_listening()) : kNever, state_.deadline, idle_time()}))
    ready = {{true, true}, {true, true}};
  flush(ready);
  if (reads_wire() && (ready.wire.read || link_->is_busy())) read_wire(turn);
  if (is_due_to_open() && !state_.has_opened) read_ahead();
  send_open();
  // Before more data, which would otherwise keep the wire's backlog from ever being empty.
  if (link_) link_->check_timers(is_listening());
  acknowledge();
  if (ready.application.read && reads_application()) read_application(turn);
  if (phase() == Phase::kSuspended) check_for_reset();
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
  if (spare_) take_spare()->close();
  close_application();
  if (resumption_ && !is_finished()) resumption_->stage = Stage::kOver;
  finish();
}

void Flow::doubt(Time now) {
  if (!has_wire()) return;
  set_time(now);
  link_->doubt();
  advance({.wire = {.read = true}}, now);
}

Events Flow::interest() const {
  return {{reads_wire(), has_wire() && link_->has_backlog()},
          {reads_application(), application_ != nullptr && !outbox_.empty()}};
}

SavedFlow Flow::save() const {
  SavedFlow saved{state_, {}, saves_application(), outbox_.bytes(), kept_.bytes()};
  if (link_ && link_->can_be_saved()) saved.link = link_->save();
  if (resumption_) saved.resumption = *resumption_;
  return saved;
}

void Flow::restore(const SavedFlow& saved, Stream* wire, Stream* application, Services services, Time now) {
  require_intact(saved.has_application == (application != nullptr) && is_consistent(saved, wire != nullptr));
  outbox_.append(saved.outbox);
  kept_.append(saved.kept);
  if (saved.resumption) resumption_ = std::make_unique<Resumption>(*saved.resumption);
  state_ = saved.state;
  if (saved.link) link_ = std::make_unique<Link>(*saved.link, std::move(services), wire, memory_, now);
  application_ = application;
  now_ = now;
  if (resumption_ && !is_finished()) charge_budget();
}

// Moving bytes

// Backpressure: each side is read only while all that it gave has been passed on. With RESUME the limit does
// that for the wire, which must always be read for its acknowledgements.
bool Flow::reads_wire() const {
  return has_wire() && (link_->has_failed() || ((resumption_ || outbox_.empty()) && !has_heard_all()));
}

bool Flow::has_heard_all() const {
  if (!resumption_) return state_.received_done;
  return link_->has_passed_dones() && is_complete() && resumption_->out.peer.received == numbered();
}

bool Flow::has_said_all() const {
  if (!resumption_) return state_.sent_done;
  return link_->has_passed_dones() && resumption_->in.told.received == resumption_->in.bytes + 2;
}

bool Flow::reads_application() const {
  return application_ != nullptr && !has_failed() && link_is(Link::Phase::kCarrying) && !state_.sent_end &&
         send_room() != 0;
}

// How much may be read from the application now.
size_t Flow::send_room() const {
  if (link_->has_backlog()) return 0;
  if (!resumption_) return state_.retry == Retry::kIfSafe ? kMaxKept - kept_.size() : SIZE_MAX;
  const SendWindow& out = resumption_->out;
  if (!can_send() || out.next != numbered()) return 0;
  const size_t allowance = memory_.kept().allowance(kept_share_);
  return std::min<uint64_t>(out.peer.limit - out.bytes, allowance - std::min(allowance, kept_.size()));
}

void Flow::read_wire(size_t turn) {
  size_t wanted = kMaxFrame;
  // Once DONE has gone, the next flow may begin in this read, and the link can hold only so much of it.
  if (wire_is_bulk_ && !state_.sent_done)
    wanted = resumption_ ? turn : std::max(memory_.affordable(turn, application_), kMaxFrame);
  const bool is_handshake = link_is(Link::Phase::kHandshaking) && !link_->is_busy();
  MutableBytes input = link_->read(is_handshake ? kHandshakeRead : wanted);
  // The acknowledgements of a bulk stream are part of it.
  wire_is_bulk_ = link_->last_read() >= kBulkRead || (resumption_ && application_is_bulk_);
  if (link_is(Link::Phase::kKeyed)) send_open();

  // DATA records that come together are delivered in one write.
  std::array<ByteView, Stream::kMaxPieces> data;
  size_t count = 0;
  const auto deliver_data = [&] { deliver(std::span(data).first(std::exchange(count, 0))); };
  while (!has_heard_all()) {
    const std::optional<Record> record = link_->next_record(input);
    if (!record) break;
    const RecordType type = record->type;
    // A flow that is aborting reads on only to learn how much it may send.
    if (has_failed() && type != RecordType::kReady && type != RecordType::kAck &&
        type != RecordType::kResumed)
      continue;
    if (!is_in_place(*record)) {
      violation(kOutOfPlace);
    } else if (type != RecordType::kData) {
      deliver_data();
      take_record(*record);
    } else if (resumption_ && record->body.size() > resumption_->in.told.limit - resumption_->in.bytes) {
      violation("data beyond the limit");
    } else {
      data[count++] = record->body;
      state_.traffic.received += record->body.size();
      if (resumption_) resumption_->in.bytes += record->body.size();
      if (count == data.size()) deliver_data();
    }
  }
  link_->hold(input);
  deliver_data();
}

bool Flow::is_in_place(const Record& record) const {
  using enum RecordType;
  if (record.type == kPing || record.type == kOpen) return true;
  if (phase() == Phase::kResuming) return record.type == kResumed;
  const bool may_send_data = (is_ready() || !link_->opens()) && !state_.received_end;
  switch (record.type) {
    case kReady:
      return link_->opens() && !is_ready() && record.body.empty() == !resumption_;
    case kData:
    case kEnd:
      return may_send_data;
    case kDone:
      return state_.sent_end && state_.received_end && !state_.received_done;
    case kAck:
      return resumption_ && is_ready();
    case kBlocked:
      return resumption_ && may_send_data;
    default:
      return false;
  }
}

void Flow::take_record(const Record& record) {
  switch (record.type) {
    case RecordType::kOpen:
      state_.phase = Phase::kOpening;
      state_.is_open = true;
      state_.origin = Origin::parse(record.body).value_or(Origin{});
      if (!link_->features().ports) state_.origin.port = 0;
      begin_resumption();
      return note_data();
    case RecordType::kReady:
      state_.phase = Phase::kStreaming;
      state_.is_ready = true;
      if (resumption_) {
        resumption_->ticket.read_ready(record.body);
        wipe(const_cast<uint8_t*>(record.body.data()), record.body.size());  // it lies in the scratch
        resumption_->stage = Stage::kResumable;
        resumption_->in.ack_time = now_;
      }
      give_verdict(!has_failed());
      return give_up_retries();
    case RecordType::kEnd:
      state_.received_end = true;
      return;
    case RecordType::kDone:
      state_.received_done = true;
      return;
    case RecordType::kAck:
      return take_ack(Ack::parse(record.body), resumption_->out.next);
    case RecordType::kBlocked:
      if (is_ready() && outbox_.empty()) resumption_->in.grow(now_);
      return;
    case RecordType::kResumed:
      return take_resumed(record.body);
    default:
      return check_for_reset();
  }
}

// With no data to write, and while nothing is read, only this finds an application's reset.
void Flow::check_for_reset() {
  if (application_ != nullptr && is_open() && !has_failed() && !reads_application() && !is_delivered() &&
      application_->was_reset())
    application_failed(ECONNRESET);
}

void Flow::deliver(std::span<const ByteView> pieces) {
  if (pieces.empty() || state_.application_closed) return;
  note_data();
  if (const int error = outbox_.write(application_, pieces)) application_failed(error);
}

bool Flow::is_due_to_open() const {
  return is_in(Phase::kWaiting) && application_ != nullptr && link_ && link_->can_open();
}

// What the application has said already goes in one write with OPEN. Its end, or its error, can wait.
void Flow::read_ahead() {
  const size_t waiting = std::min(application_->unread(), kMaxBody);
  if (waiting == 0) return;
  const MutableBytes room = memory_.scratch().first(waiting);
  kept_.append(room.first(application_->read({&room, 1}).size));
  state_.traffic.sent += kept_.size();
}

// Sends OPEN if its time has come, and behind it whatever an earlier link was sent in vain.
void Flow::send_open() {
  if (!is_due_to_open()) return;
  if (state_.has_opened && application_->was_reset()) return application_failed(ECONNRESET);
  state_.phase = Phase::kOpening;
  state_.has_opened = state_.is_open = true;
  note_data();
  Origin claim = origin();
  if (!link_->features().ports) claim.port = 0;
  link_->begin_flow(RecordType::kOpen, claim.body());
  const SecretBytes kept = kept_.bytes();
  for (size_t at = 0; at < kept.size(); at += kMaxBody)
    link_->queue(RecordType::kData, ByteView(kept).subspan(at, std::min(kept.size() - at, kMaxBody)));
  if (state_.sent_end) link_->queue(RecordType::kEnd);
  begin_resumption();
  if (state_.retry == Retry::kNo) give_up_retries();
  link_->flush();
  note_end_has_left();
}

void Flow::give_up_retries() {
  state_.retry = Retry::kNo;
  if (!resumption_) kept_.clear();
}

void Flow::give_verdict(bool is_ready) {
  if (verdict_ && application_ != nullptr) std::exchange(verdict_, {})(*application_, is_ready);
}

// Reads straight into the bodies of frames.
void Flow::read_application(size_t turn) {
  const size_t wanted = application_is_bulk_ ? turn / kMaxFrame * kMaxBody : kMaxBody;
  const size_t limit = std::min(std::max(memory_.affordable(wanted, link_->wire()), kBulkRead), send_room());
  const Transfer got = application_->read(memory_.bodies(limit));
  application_is_bulk_ = got.size >= std::min(kBulkRead, limit);

  if (has_failed()) {
    // No END now, even at the stream's end: a failed write may have consumed the news of a reset.
    size_t& left = state_.left_to_forward;
    left = got.size == 0 ? 0 : left - std::min(got.size, left);
  } else if (got.error != 0) {
    return application_failed(got.error);
  } else if (got.end) {
    state_.sent_end = true;
    if (!resumption_) link_->send(RecordType::kEnd);
    note_end_has_left();
  }
  if (got.size == 0) return;
  if (resumption_ || state_.retry == Retry::kIfSafe) {
    for (const ByteView body : memory_.bodies(got.size)) kept_.append(body);
  }
  state_.traffic.sent += got.size;
  note_data();
  link_->send_data(got.size);
  if (!resumption_) return;
  SendWindow& out = resumption_->out;
  out.next = out.bytes += got.size;
  if (out.bytes == out.peer.limit) link_->send(RecordType::kBlocked);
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

// Resuming

const Ticket* Flow::ticket() const {
  const bool has_one = resumption_ && is_ready() && resumption_->stage != Stage::kOver && !is_finished();
  return has_one ? &resumption_->ticket : nullptr;
}

Time Flow::suspended_since() const {
  return resume_deadline() != kNever ? resumption_->suspended_since : kNever;
}

bool Flow::wants_new_link() const {
  return is_resumable() && link_->opens() && !is_complete() &&
         (phase() == Phase::kSuspended || is_in_doubt());
}

std::optional<Offer> Flow::resume_offer(Terms terms) const {
  const Ticket* own = ticket();
  if (own == nullptr || terms.credentials->find(own->parties.key) == nullptr) return std::nullopt;
  if (own->is_hybrid) terms.post_quantum = PostQuantum::kRequire;
  terms.resume_timeout = resumption_->timeout;
  terms.reuse = false;  // these are the flow's terms, and not those of the next
  return Offer{.terms = std::move(terms), .server = own->parties.peer, .key = own->parties.key};
}

bool Flow::can_resume_on(const Link& link) const {
  if (ticket() == nullptr) return false;
  return link_->opens() ? wants_new_link() && link.can_open() && link.fits(*ticket())
                        : link.proves(*ticket());
}

void Flow::resume_on(std::unique_ptr<Link> link, Time now) {
  if (!can_resume_on(*link)) return link->close();
  set_time(now);
  Resumption& resumption = *resumption_;
  Ticket& ticket = resumption.ticket;
  if (has_wire() && resumption.setbacks < kMostSetbacks) ++resumption.setbacks;
  suspend();
  link_ = std::move(link);
  set_time(now);
  ticket.is_hybrid |= link_->features().hybrid;
  if (link_->opens()) {
    state_.phase = Phase::kResuming;
    // A DONE that is not acknowledged comes again.
    state_.received_done = false;
    link_->begin_flow(RecordType::kResume,
                      ticket.resume(++ticket.attempts, next_ack(), link_->handshake_hash()));
  } else {
    const ResumeRequest request = *link_->resume_request();
    ticket.attempts = request.attempt;
    link_->begin_flow(RecordType::kResumed, ticket.resumed(next_ack(), link_->handshake_hash()));
    go_on_from(request.ack);
  }
  link_->flush();
  settle();
}

void Flow::take_resumed(ByteView body) {
  const Ack ack = Ack::parse(body);
  if (!equal_in_constant_time(body, resumption_->ticket.resumed(ack, link_->handshake_hash())))
    return violation("the answer to RESUME does not verify");
  go_on_from(ack);
}

// The peer's first acknowledgement on a new link says where to start again.
void Flow::go_on_from(Ack ack) {
  Resumption& resumption = *resumption_;
  state_.phase = Phase::kStreaming;
  resumption.suspended_since = kNever;
  if (!has_failed() || !link_->opens()) resumption.deadline = kNever;
  take_ack(ack, numbered());
  resumption.out.next = resumption.out.peer.received;
  if (!link_->has_failed()) ++resumption.resumes;
}

void Flow::give_up_resuming(Time now, std::string detail) {
  if (phase() != Phase::kSuspended || !is_suspended()) return;
  set_time(now);
  fail({.cause = Cause::kWireLost, .detail = std::move(detail)});
  stop_resuming();
  settle();
}

void Flow::answer_resume(FinishedFlows& finished, Time now) {
  if (resume_request() == nullptr) return;
  const ResumeRequest request = *resume_request();
  FinishedFlow* flow = finished.find(request.id, now);
  if (flow == nullptr || !link_->proves(flow->ticket)) return abort(AbortReason::kUnknownFlow, now);
  const bool was_clean = flow->outcome.cause == Cause::kClean;
  const bool lacks_done = request.ack.received == flow->sent - 1;
  if (was_clean && !lacks_done && request.ack.received != flow->sent)
    return abort(AbortReason::kUnknownFlow, now);
  set_time(now);
  flow->ticket.attempts = request.attempt;
  link_->begin_flow(RecordType::kResumed, flow->ticket.resumed(flow->ack, link_->handshake_hash()));
  if (was_clean) {
    if (lacks_done) link_->queue(RecordType::kDone);
    link_->fall_silent();
    link_->flush();
  } else {
    link_->fail(flow->outcome);
  }
  abort(AbortReason::kRetired, now);
}

std::optional<FinishedFlow> Flow::remains() const {
  if (!is_finished() || !is_resumable() || link_->opens()) return std::nullopt;
  return FinishedFlow{.ticket = resumption_->ticket,
                      .ack = {count_to_acknowledge(), resumption_->in.told.limit},
                      .sent = numbered(),
                      .outcome = outcome(),
                      .forget_at = now_ + resumption_->timeout};
}

// At OPEN. What a retry has just sent again counts as sent.
void Flow::begin_resumption() {
  if (!link_->features().resume) return;
  resumption_ = std::make_unique<Resumption>();
  resumption_->ticket.parties = link_->parties();
  resumption_->ticket.is_hybrid = link_->features().hybrid;
  resumption_->timeout = link_->resume_timeout();
  resumption_->out.bytes = kept_.size();
  resumption_->out.next = numbered();
}

uint64_t Flow::numbered() const {
  return resumption_->out.bytes + (state_.sent_end ? 1 : 0) + (state_.sent_done ? 1 : 0);
}

// Whether this end needs nothing more from its peer.
bool Flow::is_complete() const {
  return state_.sent_done && state_.received_done &&
         (!link_->opens() || resumption_->out.peer.received == numbered());
}

// The opener acknowledges DONE last of all, which tells the answerer that it need not remember the flow.
uint64_t Flow::count_to_acknowledge() const {
  const bool counts_done = link_->opens() ? is_complete() : state_.received_done;
  return resumption_->in.bytes + (state_.received_end ? 1 : 0) + (counts_done ? 1 : 0);
}

bool Flow::can_send() const {
  return link_is(Link::Phase::kCarrying) && phase() != Phase::kResuming && !link_->has_backlog() &&
         link_->write_error() == 0;
}

Ack Flow::next_ack() {
  ReceiveWindow& in = resumption_->in;
  size_t allowance = memory_.grants().allowance(granted_share_);
  // What the application's socket has room for will never have to be held.
  if (in.size > kLeastWindow && memory_.grants().is_tight() && application_ != nullptr) {
    const size_t room = application_->room();
    allowance = std::clamp(room, kLeastWindow, allowance);
    if (room != SIZE_MAX && room / 2 > allowance && memory_.may_overdraw(this, now_)) allowance = room / 2;
  }
  return in.acknowledge(count_to_acknowledge(), outbox_.size(), allowance);
}

bool Flow::may_acknowledge() const {
  return resumption_ && is_ready() && !has_failed() && can_send() && !has_said_all();
}

bool Flow::acknowledge() {
  if (!may_acknowledge()) return false;
  resumption_->in.schedule_ack(count_to_acknowledge(), outbox_.size(), now_);
  if (now_ < resumption_->in.ack_time) return false;
  link_->send(RecordType::kAck, next_ack().body());
  return true;
}

void Flow::take_ack(Ack ack, uint64_t most) {
  SendWindow& out = resumption_->out;
  const Ack before = out.peer;
  if (!out.take(ack, most)) return violation("a false acknowledgement");
  if (resumption_->stage == Stage::kUnconfirmed) resumption_->stage = Stage::kResumable;
  kept_.remove_front(kept_.size() - out.unacknowledged_bytes());
  if (ack.received != before.received || ack.received == numbered()) resumption_->setbacks = 0;
  // The peer's application has taken more.
  if (ack.limit != before.limit) note_data();
  note_end_has_left();
}

// Sends what the present link has not been given: after a resume, and END and DONE in any case.
bool Flow::send_missing() {
  if (!resumption_ || resumption_->out.next == numbered() || !can_send()) return false;
  SendWindow& out = resumption_->out;
  if (out.next >= out.bytes) {
    link_->send(out.next++ == out.bytes ? RecordType::kEnd : RecordType::kDone);
    return true;
  }
  const size_t size = std::min<uint64_t>(out.bytes - out.next, 4 * kMaxBody);
  for (const MutableBytes body : memory_.bodies(size)) {
    kept_.copy(out.next - out.peer.received, body);
    out.next += body.size();
  }
  link_->send_data(size);
  return true;
}

// Whether the flow may resume, now that its link has failed.
bool Flow::outlives_link() const {
  if (!is_resumable()) return false;
  const Outcome& end = link_->outcome();
  if (end.cause == Cause::kAbortedHere) return link_->is_closed() && !link_->abort_was_read();
  if (end.cause == Cause::kAbortedByPeer)
    return phase() == Phase::kResuming && end.reason != AbortReason::kUnknownFlow &&
           end.reason != AbortReason::kKeyRevoked;
  return end.is_dead_wire();
}

// Closes the link without an ABORT, which would end the flow.
void Flow::suspend() {
  link_->close();
  state_.phase = Phase::kSuspended;
  resumption_->suspended_since = std::min(resumption_->suspended_since, now_);
  resumption_->deadline = std::min(resumption_->deadline, now_ + resumption_->timeout);
}

// Only once the flow has failed.
void Flow::stop_resuming() {
  if (resumption_) resumption_->stage = Stage::kOver;
  if (link_) link_->fail(outcome());
}

Time Flow::resume_deadline() const {
  return is_resumable() && !is_finished() && !is_complete() ? resumption_->deadline : kNever;
}

bool Flow::expire() {
  if (now_ < resume_deadline()) return false;
  fail(
      {.cause = Cause::kWireLost, .detail = "it was not resumed within " + in_seconds(resumption_->timeout)});
  stop_resuming();
  return true;
}

void Flow::follow_windows() {
  charge_budget();
  const SendWindow& out = resumption_->out;
  // The answerer's DONE may wait long for its acknowledgement.
  const uint64_t awaited = link_->opens() ? out.next : std::min(out.next, out.bytes + 1);
  if (phase() == Phase::kResuming || (is_ready() && out.peer.received < awaited))
    link_->expect_answer(Link::kPatience * (1 << std::min(resumption_->setbacks, kMostSetbacks)));
}

void Flow::charge_budget() {
  const ReceiveWindow& in = resumption_->in;
  memory_.kept().charge(kept_share_, kept_.size());
  // After END the rest of a grant can never be used.
  memory_.grants().charge(
      granted_share_, state_.received_end ? outbox_.size() : in.told.limit - in.delivered(outbox_.size()));
}

void Flow::release_budget() {
  memory_.kept().charge(kept_share_, 0);
  memory_.grants().charge(granted_share_, 0);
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
  if (phase() == Phase::kSuspended && application_ != nullptr) poll = now_ + kResetPoll;
  if (awaits_send_queue()) poll = now_ + kSendQueuePoll;
  if (is_delivered() && !state_.application_closed) poll = now_ + kStalledReaderPoll;
  return std::min({link_ ? link_->deadline(is_listening()) : kNever, state_.deadline, idle_time(), poll,
                   resume_deadline(), may_acknowledge() ? resumption_->in.ack_time : kNever});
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

void Flow::violation(std::string_view what) {
  link_->fail({.cause = Cause::kProtocolError, .detail = std::string(what)});
}

void Flow::application_failed(int error) {
  state_.write_error = error;
  outbox_.clear();
  abort_here(AbortReason::kApplicationReset, error_text(error));
}

void Flow::abort_here(AbortReason reason, std::string detail) {
  fail({Cause::kAbortedHere, reason, std::move(detail)});
  if (!state_.application_closed) state_.deadline = std::min(state_.deadline, now_ + kAbortGrace);
  if (!resumption_) return;
  // An opener resumes in order to deliver its ABORT, unless its peer is revoked or its place is needed.
  if (reason == AbortReason::kKeyRevoked || (reason == AbortReason::kOverloaded && link_->opens()))
    return stop_resuming();
  const Duration patience = reason == AbortReason::kShuttingDown ? kAbortGrace : resumption_->timeout;
  if (link_->opens()) resumption_->deadline = std::min(resumption_->deadline, now_ + patience);
}

void Flow::fail(Outcome outcome) {
  if (has_failed()) return;
  state_.outcome = std::move(outcome);
  give_up_retries();
  // With RESUME the link is still needed, for the acknowledgements that let the rest be forwarded.
  if (link_ && !resumption_) link_->fail(state_.outcome);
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
  give_verdict(false);
  if (application_ != nullptr) application_->close();
  application_ = nullptr;
  state_.application_closed = true;
  state_.deadline = kNever;
  state_.left_to_forward = 0;
  outbox_.clear();
  give_up_retries();
}

void Flow::finish() {
  state_.phase = Phase::kFinished;
  kept_.clear();
  release_budget();
}

// Closing, as docs/tunnel-protocol.md has it

// Takes steps until none is due. Each step tests all its own conditions, so any order is correct.
void Flow::settle() {
  if (is_finished()) return;
  while (follow_link() || follow_write_error() || expire() || note_end_has_left() || pass_end() ||
         send_done() || acknowledge() || send_missing() || forward_rest() || close_link() ||
         release_application()) {
  }
  if (resumption_) follow_windows();
  // An answerer that has failed leaves its remains() to tell the opener.
  const bool awaits_link = is_suspended() && (link_->opens() || !has_failed());
  if (state_.application_closed && !has_wire() && !awaits_link) finish();
}

// A link's failure is the flow's, unless another link can take its place.
bool Flow::follow_link() {
  if (!link_ || !link_->has_failed() || phase() == Phase::kStranded || phase() == Phase::kSuspended)
    return false;
  if (outlives_link()) {
    suspend();
  } else if (may_retry()) {
    link_->close();
    state_.phase = Phase::kStranded;
  } else {
    const bool is_sending_abort = has_wire() && link_->outcome().cause == Cause::kAbortedHere;
    if (resumption_ && !is_sending_abort) resumption_->stage = Stage::kOver;
    if (has_failed()) return false;
    fail(link_->outcome());
  }
  return true;
}

// Only when no byte can have reached a target, so that a request is delivered at most once.
bool Flow::may_retry() const {
  if (state_.retry == Retry::kNo || application_ == nullptr) return false;
  const Outcome& outcome = link_->outcome();
  const bool was_turned_away = outcome.cause == Cause::kAbortedByPeer && allows_retry(outcome.reason);
  if (is_open() && !was_turned_away) return false;
  return !state_.has_opened || !application_->was_reset();
}

bool Flow::follow_write_error() {
  if (!has_wire() || link_->write_error() == 0) return false;
  // Read on: an ABORT may be waiting, which decides whether to resume. So may the peer's END, once ours has
  // left.
  if (resumption_ && !link_->has_failed() && is_ready() && !has_heard_all()) return false;
  if (state_.end_has_left && !state_.received_end && !has_failed()) return false;
  link_->lose_wire(link_->write_error());
  return true;
}

// It is also called after each write, since the wire may be lost before settle() runs.
bool Flow::note_end_has_left() {
  if (state_.end_has_left || !has_sent_end()) return false;
  const bool has_left = resumption_ ? resumption_->out.peer.received > resumption_->out.bytes
                                    : has_wire() && !link_->has_backlog() && link_->write_error() == 0;
  if (!has_left) return false;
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
  if (!is_delivered() || state_.sent_done || has_failed() || (link_->has_failed() && !resumption_))
    return false;
  state_.sent_done = true;
  if (resumption_) return true;
  if (!link_->features().reuse) link_->fall_silent();
  link_->send(RecordType::kDone);
  return true;
}

bool Flow::can_forward() const {
  return application_ != nullptr && state_.left_to_forward > 0 &&
         (resumption_ ? link_is(Link::Phase::kCarrying) : has_wire());
}

// Sends on what the application had written before an abort.
bool Flow::forward_rest() {
  if (!can_forward() || send_room() == 0) return false;
  read_application(ThreadMemory::kLongestTurn);
  return true;
}

bool Flow::close_link() {
  if (!has_wire()) return false;
  if (has_failed()) {
    if (can_forward()) return false;
    // The peer may have begun its next flow, which must not take this one's failure for its own.
    if (link_->has_failed())
      return link_->wind_down(has_said_all() ? AbortReason::kRetired : link_->outcome().reason);
    if (phase() == Phase::kResuming || (can_send() && resumption_->out.next != numbered())) return false;
    link_->fail(outcome());
    return true;
  }
  if (!state_.sent_done || !state_.received_done || !(can_send() || link_->can_be_reused())) return false;
  if (resumption_) {
    if (resumption_->out.peer.received != numbered() ||
        resumption_->in.told.received != count_to_acknowledge())
      return false;
    resumption_->stage = Stage::kOver;
  }
  if (link_->can_be_reused()) spare_ = std::exchange(link_, link_->end_flow());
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
