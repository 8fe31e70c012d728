#include "tunnel/session.h"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace gcmcrypt::tunnel {
namespace {

// A damaged length turns the peer's PINGs into parts of a frame that would take hours to fill. So an
// unfinished frame shows life only by this many bytes: more than PINGs bring, and less than one TCP segment.
constexpr size_t kSignOfLife = 512;

}  // namespace

Session::Session(Role role, std::shared_ptr<const Credentials> credentials, const Timeouts& timeouts,
                 Workspace& workspace, const Origin& origin)
    : role_(role),
      timeouts_(timeouts),
      workspace_(workspace),
      origin_(origin),
      wire_(workspace),
      application_(workspace) {
  if (role == Role::kClient) {
    const TunnelKey& key = credentials->keys.front();
    identity_ = {key.id(), key.mode() == Mode::kPublic ? credentials->server : std::nullopt};
  }
  opening_ = std::make_unique<Opening>(role, std::move(credentials), timeouts.heartbeat_seconds);
}

void Session::attach_wire(Stream& wire, Time now) {
  now_ = now;
  wire_.stream = &wire;
  wire_.deadline = now + timeouts_.handshake;
  follow(opening_->start());
}

void Session::attach_application(Stream& application, Time now, ByteView greeting) {
  now_ = now;
  application_.stream = &application;
  application_.outbox.prepend(greeting);
  if (role_ == Role::kClient) return;
  if (!has_failed()) send(RecordType::kReady);  // step 5
  advance({.application = {.write = true}}, now);
}

void Session::advance(Events ready, Time now) {
  now_ = now;
  // Silence counts only while this end listens.
  if (!reads_wire()) last_heard_ = now;
  flush(ready);
  // If this process was the one that stalled, the peer's bytes are waiting.
  if ((ready.wire.read || now >= silence_time()) && reads_wire()) read_wire();
  if (ready.application.read && reads_application()) read_application();
  check_timers();
  settle();
}

Events Session::interest() const {
  return {{reads_wire(), wire_.stream != nullptr && !wire_.outbox.empty()},
          {reads_application(), application_.stream != nullptr && !application_.outbox.empty()}};
}

Traffic Session::take_traffic() { return std::exchange(traffic_, {}); }

// Backpressure: each side is read only while all that it gave has been passed on.
bool Session::reads_wire() const {
  if (wire_.stream == nullptr) return false;
  return has_failed() || (application_.outbox.empty() && !received(RecordType::kDone));
}

bool Session::reads_application() const {
  return application_.stream != nullptr && is_open() && !has_failed() && wire_.outbox.empty() &&
         !sent(RecordType::kEnd);
}

void Session::read_wire() {
  MutableBytes input = workspace_.scratch();
  const Transfer got = wire_.stream->read({&input, 1});
  if (got.end || got.error != 0) return wire_ended(got.error);
  if (got.size == 0 || has_failed()) return;
  heard_anything_ = true;
  bytes_since_heard_ += got.size;
  if (bytes_since_heard_ >= kSignOfLife) note_life();
  input = input.first(got.size);
  if (opening_) follow(opening_->receive(input));
  if (channel_) receive_records(input);
}

void Session::follow(Opening::Step step) {
  if (step.failure) return drop(std::move(*step.failure));
  if (!step.send.empty()) write_wire(step.send);
  if (!step.established || has_failed()) return;
  opening_.reset();
  channel_.emplace(role_, step.established->keys, workspace_.ciphers());
  identity_ = step.established->identity;
  ping_interval_ = std::chrono::seconds(step.established->peer_heartbeat);
  note_life();
  note_data();
  if (role_ == Role::kClient) {
    wire_.deadline = kNever;
    send(RecordType::kOpen, origin_.body());  // step 4
  }
}

void Session::receive_records(MutableBytes input) {
  if (!channel_) return;
  Channel& channel = *channel_;
  std::array<ByteView, Stream::kMaxPieces> data;
  size_t count = 0;
  const auto deliver_data = [&] { deliver(std::span(data).first(std::exchange(count, 0))); };
  while (!has_failed() && !received(RecordType::kDone)) {
    const auto message = frames_.next(input, workspace_);
    if (!message) break;
    note_life();
    const Record record = channel.open(*message);
    if (record.violation.empty() && record.type == RecordType::kData) {
      data[count++] = record.body;
      traffic_.received += record.body.size();
      if (count == data.size()) deliver_data();
    } else {
      deliver_data();
      receive_control(record);
    }
  }
  deliver_data();
}

void Session::receive_control(const Record& record) {
  if (!record.violation.empty()) {
    if (!is_open()) return drop({Cause::kBadOpen});
    fail({.cause = Cause::kProtocolError, .detail = std::string(record.violation)});
  } else if (record.type == RecordType::kOpen) {
    origin_ = Origin::parse(record.body).value_or(Origin{});
    wire_.deadline = kNever;
    last_sent_ = now_;
    note_data();
  } else if (record.type == RecordType::kPing) {
    // The peer has nothing to say, so no write will find that the application has gone; nor may any read.
    if (application_.stream != nullptr && !reads_application() && !is_delivered() &&
        application_.stream->was_reset()) {
      application_failed(ECONNRESET);
    }
  } else if (record.type == RecordType::kAbort) {
    const bool known = record.body[0] < kAbortReasons;
    wire_.close();
    fail({Cause::kAbortedByPeer, known ? static_cast<AbortReason>(record.body[0]) : AbortReason::kOther});
  }
}

void Session::deliver(std::span<const ByteView> pieces) {
  if (pieces.empty()) return;
  note_data();
  if (const int error = application_.outbox.write(application_.stream, pieces)) application_failed(error);
}

// Reads straight into the bodies of several frames, seals them where they lie, and writes them as one.
void Session::read_application() {
  if (!channel_) return;
  Channel& channel = *channel_;
  const MutableBytes frames = workspace_.scratch();
  std::array<MutableBytes, Workspace::kFramesAtOnce> bodies;
  for (size_t i = 0; i < bodies.size(); ++i)
    bodies[i] = frames.subspan(i * kMaxFrame + kBodyOffset, kMaxBody);
  const Transfer got = application_.stream->read(bodies);

  if (has_failed()) {
    // No END now, even at the stream's end: a failed write may have consumed the news of a reset.
    left_to_forward_ -= got.size == 0 ? left_to_forward_ : std::min(got.size, left_to_forward_);
  } else if (got.error != 0) {
    return application_failed(got.error);
  } else if (got.end) {
    return send(RecordType::kEnd);
  }
  if (got.size == 0) return;

  size_t filled = 0;
  for (size_t left = got.size; left > 0;) {
    const size_t body = std::min(left, kMaxBody);
    channel.seal(RecordType::kData, frames.subspan(filled, body + kFrameOverhead));
    filled += body + kFrameOverhead;
    left -= body;
  }
  traffic_.sent += got.size;
  note_data();
  write_wire(frames.first(filled));
}

void Session::send(RecordType type, ByteView body) {
  if (!channel_) return;
  std::array<uint8_t, kFrameOverhead + sizeof(Origin)> room{};
  const MutableBytes frame = MutableBytes(room).first(kFrameOverhead + body.size());
  std::copy(body.begin(), body.end(), frame.begin() + kBodyOffset);
  channel_->seal(type, frame);
  write_wire(frame);
}

void Session::write_wire(ByteView bytes) {
  last_sent_ = now_;
  if (wire_.write_error == 0) wrote_wire(wire_.outbox.write(wire_.stream, {&bytes, 1}));
}

void Session::wrote_wire(int error) {
  if (error == 0) {
    if (wire_.outbox.empty() && sent(RecordType::kEnd)) end_written_ = true;
    return;
  }
  wire_.write_error = error;
  wire_.outbox.clear();
  // With our END written, the peer's may be waiting behind its data: read on.
  if (!end_written_ || has_failed()) wire_ended(error);
}

void Session::note_life() {
  last_heard_ = now_;
  bytes_since_heard_ = 0;
}

void Session::note_data() {
  last_data_ = now_;
  unsent_when_idle_ = SIZE_MAX;
}

// A backlog that shrinks is data on the move, however slowly.
void Session::flush(Events ready) {
  const Events waiting = interest();
  if (ready.application.write && waiting.application.write) {
    const Transfer done = application_.outbox.flush(*application_.stream);
    if (done.size != 0) note_data();
    if (done.error != 0) application_failed(done.error);
  }
  if (ready.wire.write && waiting.wire.write) {
    const Transfer done = wire_.outbox.flush(*wire_.stream);
    if (done.size != 0) note_data();
    wrote_wire(done.error);
  }
}

}  // namespace gcmcrypt::tunnel
