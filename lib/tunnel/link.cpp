#include "tunnel/link.h"

#include <algorithm>

namespace gcmcrypt::tunnel {
namespace {

// A damaged length turns the peer's PINGs into parts of a frame that would take hours to fill. So an
// unfinished frame shows life only by this many bytes: more than PINGs bring, and less than one TCP segment.
constexpr size_t kSignOfLife = 512;
// What is read this soon after a doubt arose may have waited in the socket since before it.
constexpr Duration kStaleInput{500};
// How soon an end shows life to a peer that waits: for READY, and for a record that is slow to cross.
constexpr Duration kOpenAnswerDelay{250};
constexpr Duration kSlowRecordDelay = std::chrono::seconds(1);
// Spares that were dialled together retire up to 255 of these apart, so that an agent always has some.
constexpr Duration kRetirementStep{40};

// Of the frame that `bytes` begin, with its length; or more than any, if that has not come.
size_t frame_size(ByteView bytes) {
  return bytes.size() < kLengthSize ? SIZE_MAX : kLengthSize + load_big_endian<uint16_t>(bytes.data());
}

LinkState new_state(Role role, const Timeouts& timeouts, Time now) {
  LinkState state;
  state.role = role;
  state.timeouts = timeouts;
  state.deadline = now + timeouts.handshake;
  return state;
}

}  // namespace

Link::Link(LinkState state, Stream* wire, ThreadMemory& memory, Time now)
    : state_(std::move(state)), memory_(&memory), wire_(wire), inbox_(memory), outbox_(memory), now_(now) {}

Link::Link(const Offer& offer, Stream& wire, ThreadMemory& memory, Time now)
    : Link(new_state(Role::kClient, offer.terms.timeouts, now), &wire, memory, now) {
  auto opening = std::make_unique<ClientOpening>(offer);
  state_.parties = opening->parties();
  state_.offered = opening->offered();
  wants_standby_ = offer.spare || offer.terms.reverse;
  Opening::Step first = opening->start();
  opening_ = std::move(opening);
  follow(std::move(first));
}

Link::Link(Services services, Stream& wire, ThreadMemory& memory, Time now, ByteView received)
    : Link(new_state(Role::kServer, services->front().timeouts, now), &wire, memory, now) {
  opening_ = std::make_unique<ServerOpening>(std::move(services));
  inbox_.append(received);
  is_busy_ = state_.heard_anything = !received.empty();
}

Link::Link(const SavedLink& saved, Services services, Stream* wire, ThreadMemory& memory, Time now)
    : Link(saved.state, wire, memory, now) {
  if (saved.sending) channel_.emplace(*saved.sending, *saved.receiving, memory.ciphers());
  if (saved.hybrid) hybrid_ = std::make_unique<HybridServer>(*saved.hybrid);
  inbox_.append(saved.inbox);
  outbox_.append(saved.outbox);
  is_busy_ = is_spare() && !inbox_.empty();
  if (phase() != Phase::kHandshaking) return;
  opening_ = std::make_unique<ServerOpening>(services ? std::move(services)
                                                      : std::make_shared<const std::vector<Terms>>());
  is_busy_ = !inbox_.empty();
}

SavedLink Link::save() const {
  SavedLink saved{.state = state_, .inbox = inbox_.bytes(), .outbox = outbox_.bytes()};
  if (channel_) {
    saved.sending = channel_->sending().save();
    saved.receiving = channel_->receiving().save();
  }
  if (hybrid_) saved.hybrid = hybrid_->secrets();
  return saved;
}

void Link::move_to(Stream* wire, ThreadMemory* memory) {
  wire_ = wire;
  memory_ = memory;
  inbox_.move_to(memory);
  outbox_.move_to(memory);
  if (channel_) channel_->move_to(memory != nullptr ? &memory->ciphers() : nullptr);
}

bool Link::fits(const Ticket& ticket) const {
  return features().resume && parties() == ticket.parties && (features().hybrid || !ticket.is_hybrid);
}

bool Link::proves(const Ticket& ticket) const {
  return resume_request() != nullptr && fits(ticket) && ticket.admits(*resume_request(), handshake_hash());
}

// Timers

void Link::set_time(Time now, bool listening) {
  now_ = now;
  if (listening) return;
  state_.was_deaf |= now > state_.last_heard + kPatience;
  state_.last_heard = now;
}

Duration Link::longest_silence() const {
  const std::chrono::seconds heartbeat(timeouts().heartbeat_seconds);
  if (is_spare()) return 2 * heartbeat + std::chrono::seconds(5);
  return timeouts().peer.value_or(4 * heartbeat);
}

Time Link::ping_time() const {
  if (!has_heartbeat() || state_.sent_last_record || has_backlog()) return kNever;
  if (state_.owed_echo) return now_;
  if (state_.ping_interval == Duration::zero()) return state_.speak_by;
  return std::min(state_.speak_by, state_.last_sent + state_.ping_interval);
}

Time Link::expiry(bool listening) const {
  if (!has_heartbeat()) return state_.deadline;
  const bool counts = listening && timeouts().heartbeat_seconds != 0;
  return std::min(state_.open_due, counts ? state_.last_heard + longest_silence() : kNever);
}

// Only where doubt leads to something: a spare is passed over, and a flow resumes.
Time Link::doubt_time() const {
  if (!has_heartbeat() || is_in_doubt() || !(is_spare() || features().resume)) return kNever;
  const std::chrono::seconds heartbeat(timeouts().heartbeat_seconds);
  return std::min(state_.answer_due,
                  heartbeat.count() != 0 ? state_.last_heard + heartbeat + kPatience : kNever);
}

Time Link::deadline(bool listening) const {
  return is_busy_ ? now_ : std::min({expiry(listening), ping_time(), doubt_time(), retirement()});
}

void Link::check_doubt() {
  if (now_ >= doubt_time()) doubt();
}

void Link::doubt() {
  if (!has_heartbeat() || is_in_doubt()) return;
  state_.doubted_since = now_;
  if (features().echo && !state_.sent_last_record) send(RecordType::kPing, big_endian(++state_.echoes_asked));
}

void Link::check_timers(bool listening) {
  if (now_ >= retirement()) fail({Cause::kAbortedHere, AbortReason::kRetired});
  if (has_heartbeat() && now_ >= state_.open_due) {
    state_.open_due = kNever;
    // Without ECHO a peer is silent while it dials its target, so only TCP's acknowledgement can tell.
    if (features().echo || wire_->is_sending())
      fail(
          {.cause = Cause::kSilence, .detail = "nothing acknowledged the connection within connect_timeout"});
  }
  if (now_ >= expiry(listening) && !is_busy_) {
    if (has_heartbeat()) {
      const std::string what = state_.bytes_since_heard == 0 ? "nothing" : "no whole record";
      fail({.cause = Cause::kSilence, .detail = what + " came for " + in_seconds(longest_silence())});
    } else {
      close();
      fail({Cause::kHandshakeTimeout});
    }
  }
  if (now_ < ping_time()) return;
  // Only the latest PING is answered, so a peer that asks and never reads takes no memory.
  const std::optional<EchoToken> token = std::exchange(state_.owed_echo, std::nullopt);
  token ? send(RecordType::kPong, *token) : send(RecordType::kPing);
}

void Link::note_life() {
  state_.last_heard = now_;
  state_.bytes_since_heard = 0;
  state_.answer_due = state_.open_due = kNever;
  if (is_in_doubt() && now_ >= state_.doubted_since + kStaleInput) state_.doubted_since = kNever;
}

void Link::note_sent() {
  state_.last_sent = now_;
  state_.speak_by = kNever;
}

// Receiving

// What is held of a frame goes in front of what is read, but only once there is enough to complete it.
MutableBytes Link::read(size_t limit) {
  const size_t held = inbox_.size();
  const MutableBytes room = memory_->scratch().first(limit).subspan(held);
  const Transfer got = is_busy_ ? Transfer() : wire_->read({&room, 1});
  last_read_ = got.size == 0 ? 0 : held + got.size;
  if (got.end || got.error != 0) lose_wire(got.error);
  if (has_failed() || (got.size == 0 && !is_busy_)) return {};
  is_busy_ = false;
  state_.heard_anything = true;
  state_.bytes_since_heard += got.size;
  if (state_.bytes_since_heard >= kSignOfLife) {
    note_life();
    if (features().resume && phase() == Phase::kCarrying)
      state_.speak_by = std::min(state_.speak_by, now_ + kSlowRecordDelay);
  }

  if (channel_ && held >= kLengthSize && held + got.size < held_frame_size()) {
    inbox_.append(room.first(got.size));
    return {};
  }
  MutableBytes input = memory_->scratch().first(held + got.size);
  inbox_.copy(0, input.first(held));
  inbox_.clear();
  if (opening_) follow(opening_->receive(input));
  if (!opening_) return input;
  inbox_.append(input);
  return {};
}

size_t Link::held_frame_size() const {
  std::array<uint8_t, kLengthSize> length{};
  inbox_.copy(0, length);
  return frame_size(length);
}

void Link::follow(Opening::Step step) {
  is_busy_ = step.is_busy;
  if (step.failure) return fail(std::move(*step.failure));
  if (!step.send.empty()) write(step.send);
  if (step.established && !has_failed()) establish(std::move(*step.established));
}

void Link::establish(Established established) {
  opening_.reset();
  state_.phase = Phase::kKeyed;
  state_.timeouts = established.terms.timeouts;
  state_.parties = std::move(established.parties);
  state_.offered = established.offered;
  state_.features = established.agreed;
  state_.is_relay = role() == Role::kServer && established.terms.reverse;
  state_.is_authentic = role() == Role::kClient;
  state_.ping_interval = std::chrono::seconds(established.peer_heartbeat);
  state_.watches_open = established.terms.echo || established.terms.resume_timeout != Duration::zero();
  state_.resume_timeout = established.resume_timeout;
  state_.handshake_hash = established.hash;
  state_.edition = established.terms.edition;
  if (features().reuse) state_.retire_at = now_ + kLifetime + handshake_hash()[0] * kRetirementStep;
  hybrid_ = std::move(established.hybrid_server);
  channel_.emplace(established.keys, memory_->ciphers());
  note_life();
  // The peer's message came in time, and it was this end that stalled.
  if (now_ >= state_.deadline) state_.deadline = now_ + timeouts().handshake;

  if (const auto& hybrid = established.hybrid_client) {
    queue(RecordType::kKey, hybrid->ciphertext);
    channel_->replace_keys(hybrid->keys);
  }
  if (wants_standby_) {
    state_.phase = Phase::kAsking;
    send(RecordType::kStandby);
  }
}

std::optional<Record> Link::next_record(MutableBytes& input) {
  while (channel_ && !has_failed()) {
    const size_t size = frame_size(input);
    if (size > input.size()) {
      inbox_.append(input);
      break;
    }
    note_life();
    const Record record = channel_->open(input.subspan(kLengthSize, size - kLengthSize));
    input = input.subspan(size);
    if (take_record(record)) return record;
  }
  input = {};
  return std::nullopt;
}

bool Link::is_in_place(const Record& record) const {
  using enum RecordType;
  const RecordType type = record.type;
  const bool is_server = role() == Role::kServer;
  const bool begins_flow = !opens() && (type == kOpen || (type == kResume && features().resume));
  if (phase() == Phase::kKeyed && is_server)
    return hybrid_ ? type == kKey : begins_flow || (type == kStandby && features().standby);
  if (phase() == Phase::kAsking) return !is_server && (type == kStandby || type == kAbort);
  switch (type) {
    case kAbort:
      return true;
    case kPing:
    case kPong:
      return record.body.empty() || features().echo;
    case kOpen:
    case kResume:
      return is_spare() && begins_flow;
    case kKey:
    case kStandby:
      return false;
    default:
      return phase() == Phase::kCarrying;
  }
}

// Does the link's part, and returns whether the flow has one too.
bool Link::take_record(const Record& record) {
  if (!record.violation.empty() || !is_in_place(record)) {
    const std::string_view violation = record.violation.empty() ? kOutOfPlace : record.violation;
    fail(is_authentic() ? Outcome{.cause = Cause::kProtocolError, .detail = std::string(violation)}
                        : Outcome{Cause::kBadOpen});
    return false;
  }
  switch (record.type) {
    case RecordType::kKey:
      channel_->replace_keys(hybrid_->decapsulate(record.body.first<keys::ml_kem::kCiphertextSize>()));
      hybrid_.reset();
      return false;
    case RecordType::kStandby:
      enter(role() == Role::kServer ? Phase::kAsking : Phase::kSpare);
      return false;
    case RecordType::kOpen:
      enter(Phase::kCarrying);
      if (features().echo) state_.speak_by = now_ + kOpenAnswerDelay;
      return !has_failed();
    case RecordType::kDone:
      state_.received_done = features().reuse;
      if (features().reuse) channel_->rekey_receiving();
      return true;
    case RecordType::kResume:
      state_.request = ResumeRequest::parse(record.body);
      enter(Phase::kResuming);
      return false;
    case RecordType::kPing:
      if (!record.body.empty())
        std::copy_n(record.body.begin(), sizeof(EchoToken), state_.owed_echo.emplace().begin());
      return true;
    case RecordType::kPong:
      if (std::ranges::equal(record.body, big_endian(state_.echoes_asked))) state_.doubted_since = kNever;
      return false;
    case RecordType::kAbort: {
      const bool known = record.body[0] < kAbortReasons;
      close();
      fail({Cause::kAbortedByPeer, known ? static_cast<AbortReason>(record.body[0]) : AbortReason::kOther});
      return false;
    }
    default:
      return true;
  }
}

// The phases that a peer's first record can begin.
void Link::enter(Phase phase) {
  if (state_.phase == Phase::kKeyed) state_.last_sent = now_;
  state_.phase = phase;
  state_.is_authentic = true;
  if (phase != Phase::kAsking) state_.deadline = kNever;
  if (state_.is_relay && !features().reverse) fail({Cause::kAbortedHere, AbortReason::kIncompatible});
}

// Sending

void Link::grant_standby() {
  enter(Phase::kSpare);
  note_life();
  send(RecordType::kStandby);
}

void Link::begin_flow(RecordType type, ByteView body) {
  enter(Phase::kCarrying);
  state_.request.reset();
  if (type == RecordType::kOpen && state_.watches_open)
    state_.open_due = now_ + std::max(timeouts().connect, 4 * kOpenAnswerDelay);
  queue(type, body);
}

void Link::queue(RecordType type, ByteView body) {
  if (!channel_ || wire_ == nullptr) return;
  Bytes frame(kFrameOverhead + body.size());
  std::ranges::copy(body, frame.begin() + kBodyOffset);
  channel_->seal(type, frame);
  if (type == RecordType::kDone && features().reuse) {
    state_.sent_done = true;
    channel_->rekey_sending();
  }
  note_sent();
  if (write_error() == 0) outbox_.append(frame);
}

void Link::send(RecordType type, ByteView body) {
  queue(type, body);
  flush();
}

// Seals the frames where they lie, and writes them as one.
void Link::send_data(size_t size) {
  if (!channel_) return;
  const MutableBytes frames = memory_->scratch();
  size_t filled = 0;
  for (const MutableBytes body : memory_->bodies(size)) {
    channel_->seal(RecordType::kData, frames.subspan(filled, body.size() + kFrameOverhead));
    filled += body.size() + kFrameOverhead;
  }
  write(frames.first(filled));
}

void Link::write(ByteView bytes) {
  note_sent();
  if (wire_ != nullptr && write_error() == 0) note_write_error(outbox_.write(wire_, {&bytes, 1}));
}

bool Link::flush() {
  if (!has_backlog()) return false;
  const Transfer done = outbox_.flush(*wire_);
  note_write_error(done.error);
  return done.size != 0;
}

void Link::note_write_error(int error) {
  if (error == 0) return;
  state_.write_error = error;
  outbox_.clear();
  if (phase() != Phase::kCarrying) lose_wire(error);
}

// Reusing

void Link::hold(ByteView input) {
  if (!features().reuse || has_failed()) return;
  // Only hours of PINGs come to more than the inbox may hold.
  if (input.size() >= kMaxFrame) state_.retire_at = now_;
  if (input.size() < kMaxFrame) inbox_.append(input);
}

std::unique_ptr<Link> Link::end_flow() {
  std::unique_ptr<Link> closed(new Link(state_, nullptr, *memory_, now_));
  closed->close();
  state_.phase = Phase::kSpare;
  state_.sent_done = state_.received_done = false;
  state_.answer_due = state_.speak_by = kNever;
  is_busy_ = !inbox_.empty();
  // Now, before an OPEN that has come already can keep it at work.
  if (now_ >= retirement()) fail({Cause::kAbortedHere, AbortReason::kRetired});
  if (std::exchange(state_.was_deaf, false)) doubt();
  return closed;
}

// Closing

void Link::lose_wire(int error) {
  state_.abort_was_read = state_.shut_down && error == 0;
  Outcome outcome{.cause = Cause::kWireLost, .detail = error_text(error)};
  if (phase() < Phase::kSpare) {
    outcome.cause = Cause::kHandshakeCut;
    if (role() == Role::kServer && !state_.heard_anything) outcome.cause = Cause::kHealthCheck;
    // A server closes in good order if no key fits, and resets if it is crowded.
    if (role() == Role::kClient && phase() == Phase::kHandshaking && error == 0)
      outcome.cause = Cause::kRefused;
    if (const std::string_view reason = likely_objection(); !reason.empty())
      outcome.detail.append(outcome.detail.empty() ? "" : "; ").append(reason);
  }
  close();
  fail(std::move(outcome));
}

// An end that cannot accept the other's features closes without a word.
std::string_view Link::likely_objection() const {
  const Features offered = state_.offered;
  if (role() == Role::kClient) {
    const bool may_be = phase() == Phase::kHandshaking && !offered.hybrid;
    return may_be ? "or it requires post_quantum, which is \"off\" here" : "";
  }
  if (phase() != Phase::kKeyed) return {};
  if (offered.reverse && !features().reverse)
    return "incompatible modes: the peer is an agent, and this end is not a relay";
  if (offered.datagrams && !features().datagrams)
    return "incompatible tunnels: the peer carries UDP, and this end carries streams";
  if (offered.hybrid && !features().hybrid) return "the peer may require post_quantum, which is \"off\" here";
  return {};
}

void Link::fail(Outcome outcome) {
  if (has_failed()) return;
  state_.outcome = std::move(outcome);
  // No record precedes a client's first, and none of its own follows STANDBY before the answer.
  const bool may_speak = has_heartbeat() || (phase() == Phase::kAsking && role() == Role::kServer);
  if (!may_speak) return close();
  state_.phase = Phase::kClosing;
  state_.deadline = now_ + kAbortGrace;
  is_busy_ = false;
  inbox_.clear();
}

// Sends ABORT, and then waits for the peer's close: closing with input unread would destroy what was just
// written.
bool Link::wind_down(AbortReason reason) {
  if (phase() != Phase::kClosing) return false;
  if (!std::exchange(state_.sent_last_record, true)) {
    send(RecordType::kAbort, std::array{static_cast<uint8_t>(reason)});
    return true;
  }
  if (has_backlog() || std::exchange(state_.shut_down, true)) return false;
  if (wire_->shut_down() != 0) close();
  return true;
}

void Link::close() {
  if (wire_ != nullptr) wire_->close();
  wire_ = nullptr;
  state_.phase = Phase::kClosed;
  state_.deadline = kNever;
  is_busy_ = false;
  opening_.reset();
  hybrid_.reset();
  channel_.reset();
  inbox_.clear();
  outbox_.clear();
}

}  // namespace gcmcrypt::tunnel
