#include "tunnel/link.h"

#include <algorithm>

namespace gcmcrypt::tunnel {
namespace {

// A damaged length turns the peer's PINGs into parts of a frame that would take hours to fill. So an
// unfinished frame shows life only by this many bytes: more than PINGs bring, and less than one TCP segment.
constexpr size_t kSignOfLife = 512;

// Of the frame that `bytes` begin, with its length; or more than any, if that has not come.
size_t frame_size(ByteView bytes) {
  return bytes.size() < kLengthSize ? SIZE_MAX : kLengthSize + load_big_endian<uint16_t>(bytes.data());
}

}  // namespace

Link::Link(Role role, const Timeouts& timeouts, Stream* wire, Workspace& workspace, Time now)
    : workspace_(workspace),
      wire_(wire),
      role_(role),
      timeouts_(timeouts),
      inbox_(workspace),
      outbox_(workspace),
      now_(now),
      deadline_(now + timeouts.handshake) {}

Link::Link(const Offer& offer, Stream& wire, Workspace& workspace, Time now)
    : Link(Role::kClient, offer.terms.timeouts, &wire, workspace, now) {
  auto opening = std::make_unique<ClientOpening>(offer);
  identity_ = opening->identity();
  offered_ = opening->offered();
  wants_standby_ = offer.spare || offer.terms.reverse;
  Opening::Step first = opening->start();
  opening_ = std::move(opening);
  follow(std::move(first));
}

Link::Link(Services services, Stream& wire, Workspace& workspace, Time now, ByteView received)
    : Link(Role::kServer, services->front().timeouts, &wire, workspace, now) {
  opening_ = std::make_unique<ServerOpening>(std::move(services));
  inbox_.append(received);
  is_busy_ = heard_anything_ = !received.empty();
}

bool Link::is_authentic() const {
  if (role_ == Role::kClient) return channel_.has_value();
  return received(RecordType::kOpen) || received(RecordType::kStandby);
}

// What is held of a frame goes in front of what is read, but only once there is enough to complete it.
MutableBytes Link::read(size_t limit) {
  const size_t held = inbox_.size();
  const MutableBytes room = workspace_.scratch().first(limit).subspan(held);
  const Transfer got = is_busy_ ? Transfer() : wire_->read({&room, 1});
  last_read_ = got.size == 0 ? 0 : held + got.size;
  if (got.end || got.error != 0) wire_ended(got.error);
  if (has_failed() || (got.size == 0 && !is_busy_)) return {};
  heard_anything_ = true;
  bytes_since_heard_ += got.size;
  if (bytes_since_heard_ >= kSignOfLife) note_life();

  if (channel_ && held >= kLengthSize && held + got.size < frame_size(inbox_.view())) {
    inbox_.append(room.first(got.size));
    return {};
  }
  MutableBytes input = workspace_.scratch().first(held + got.size);
  std::ranges::copy(inbox_.view(), input.begin());
  inbox_.clear();
  if (opening_) follow(opening_->receive(input));
  if (!opening_) return input;
  inbox_.append(input);
  return {};
}

void Link::follow(Opening::Step step) {
  is_busy_ = step.is_busy;
  if (step.failure) return fail(std::move(*step.failure));
  if (!step.send.empty()) write(step.send);
  if (step.established && !has_failed()) establish(std::move(*step.established));
}

void Link::establish(Established established) {
  opening_.reset();
  phase_ = Phase::kKeyed;
  timeouts_ = established.terms.timeouts;
  identity_ = std::move(established.identity);
  offered_ = established.offered;
  features_ = established.agreed;
  is_relay_ = role_ == Role::kServer && established.terms.reverse;
  hybrid_ = std::move(established.hybrid_server);
  Channel& channel = channel_.emplace(role_, established.keys, workspace_.ciphers(), features_);
  ping_interval_ = std::chrono::seconds(established.peer_heartbeat);
  note_life();
  // The peer's message came in time, and it was this end that stalled.
  if (now_ >= deadline_) deadline_ = now_ + timeouts_.handshake;

  if (const auto& hybrid = established.hybrid_client) {
    queue(RecordType::kKey, hybrid->ciphertext);
    channel.replace_keys(hybrid->keys);
  }
  if (wants_standby_) {
    phase_ = Phase::kAsking;
    send(RecordType::kStandby);
  }
}

std::optional<Record> Link::next_record(MutableBytes& input) {
  while (channel_ && !has_failed() && !received(RecordType::kDone)) {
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

// Does the link's part, and returns whether the flow has one too.
bool Link::take_record(const Record& record) {
  if (!record.violation.empty()) {
    const bool is_first = role_ == Role::kServer && phase_ == Phase::kKeyed;
    fail(is_first ? Outcome{Cause::kBadOpen}
                  : Outcome{.cause = Cause::kProtocolError, .detail = std::string(record.violation)});
    return false;
  }
  switch (record.type) {
    case RecordType::kKey:
      if (hybrid_ && channel_)
        channel_->replace_keys(hybrid_->decapsulate(record.body.first<keys::ml_kem::kCiphertextSize>()));
      hybrid_.reset();
      return false;
    case RecordType::kStandby:
      enter(role_ == Role::kServer ? Phase::kAsking : Phase::kSpare);
      return false;
    case RecordType::kOpen:
      enter(Phase::kCarrying);
      return !has_failed();
    case RecordType::kAbort: {
      const bool known = record.body[0] < kAbortReasons;
      const auto reason = known ? static_cast<AbortReason>(record.body[0]) : AbortReason::kOther;
      close();
      fail({Cause::kAbortedByPeer, reason});
      return false;
    }
    default:
      return true;
  }
}

// The phases that OPEN and STANDBY begin.
void Link::enter(Phase phase) {
  if (phase_ == Phase::kKeyed) last_sent_ = now_;
  phase_ = phase;
  if (phase != Phase::kAsking) deadline_ = kNever;
  if (is_relay_ && !features_.reverse) fail({Cause::kAbortedHere, AbortReason::kIncompatible});
}

void Link::grant_standby() {
  enter(Phase::kSpare);
  note_life();
  send(RecordType::kStandby);
}

void Link::queue(RecordType type, ByteView body) {
  if (!channel_ || wire_ == nullptr) return;
  Bytes frame(kFrameOverhead + body.size());
  std::ranges::copy(body, frame.begin() + kBodyOffset);
  channel_->seal(type, frame);
  last_sent_ = now_;
  if (write_error_ == 0) outbox_.append(frame);
}

void Link::send(RecordType type, ByteView body) {
  queue(type, body);
  flush();
}

// Seals the frames where they lie, and writes them as one.
void Link::send_data(size_t size) {
  if (!channel_) return;
  const MutableBytes frames = workspace_.scratch();
  size_t filled = 0;
  for (const MutableBytes body : workspace_.bodies(size)) {
    channel_->seal(RecordType::kData, frames.subspan(filled, body.size() + kFrameOverhead));
    filled += body.size() + kFrameOverhead;
  }
  write(frames.first(filled));
}

void Link::write(ByteView bytes) {
  last_sent_ = now_;
  if (wire_ != nullptr && write_error_ == 0) wrote(outbox_.write(wire_, {&bytes, 1}));
}

bool Link::flush() {
  if (outbox_.empty()) return false;
  const Transfer done = outbox_.flush(*wire_);
  wrote(done.error);
  return done.size != 0;
}

void Link::wrote(int error) {
  if (error == 0) {
    if (outbox_.empty() && sent(RecordType::kEnd)) end_written_ = true;
    return;
  }
  write_error_ = error;
  outbox_.clear();
  // Otherwise the flow decides, since what it needs may still wait to be read.
  if (phase_ != Phase::kCarrying) wire_ended(error);
}

void Link::note_life() {
  last_heard_ = now_;
  bytes_since_heard_ = 0;
}

}  // namespace gcmcrypt::tunnel
