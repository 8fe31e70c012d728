#include "tunnel/flow.h"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace gcmcrypt::tunnel {
namespace {

// A read of this size marks a stream as bulk. No less is asked for, even for a sink without room.
constexpr size_t kBulkRead = 16 * kKiB;
// More than any handshake needs.
constexpr size_t kHandshakeRead = 4 * kKiB;

}  // namespace

Flow::Flow(Workspace& workspace) : workspace_(workspace), outbox_(workspace), kept_(workspace) {}

void Flow::set_time(Time now) {
  now_ = now;
  if (link_) link_->now_ = now;
}

void Flow::open(Stream& application, const Origin& origin, Time now) {
  if (phase_ != Phase::kWaiting) return application.close();
  application_ = &application;
  origin_ = origin;
  advance({.wire = {.read = is_spare()}}, now);
}

void Flow::answer(Stream& target, Time now, ByteView greeting) {
  if (!wants_target()) return target.close();
  set_time(now);
  application_ = &target;
  outbox_.prepend(greeting);
  if (!has_failed()) {
    phase_ = Phase::kStreaming;
    link_->send(RecordType::kReady);
  }
  advance({.application = {.write = true}}, now);
}

void Flow::attach(std::unique_ptr<Link> link, Time now, Retry retry) {
  if (!needs_link()) return link->close();
  link_ = std::move(link);
  phase_ = Phase::kWaiting;
  retry_ = retry;
  // A spare may have been retired or cut a moment ago. Found before OPEN is sealed, that costs nothing.
  advance({.wire = {.read = is_spare()}}, now);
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
  if (link_ && link_->opening_) link_->opening_->require_hybrid();
}

void Flow::advance(Events ready, Time now, size_t turn) {
  set_time(now);
  if (link_ && !counts_silence()) link_->last_heard_ = now;
  // If this process was the one that stalled, what would acquit the peer is waiting.
  if (now >= verdict_time()) ready = {{true, true}, {true, true}};
  flush(ready);
  if (reads_wire() && (ready.wire.read || link_->is_busy_)) read_wire(turn);
  send_open();
  if (ready.application.read && reads_application()) read_application(turn);
  if (link_) link_->check_timers(counts_silence());
  follow_link();
  if (now_ >= idle_time()) check_idleness();
  settle();
}

Events Flow::interest() const {
  return {{reads_wire(), has_wire() && !link_->outbox_.empty()},
          {reads_application(), application_ != nullptr && !outbox_.empty()}};
}

Traffic Flow::take_traffic() { return std::exchange(traffic_, {}); }

// Backpressure: each side is read only while all that it gave has been passed on.
bool Flow::reads_wire() const {
  return has_wire() && (link_->has_failed() || (outbox_.empty() && !received(RecordType::kDone)));
}

bool Flow::reads_application() const {
  return application_ != nullptr && !has_failed() && link_is(Link::Phase::kCarrying) &&
         link_->outbox_.empty() && !sent(RecordType::kEnd) && kept_.size() < kMaxKept;
}

void Flow::read_wire(size_t turn) {
  const size_t wanted =
      wire_is_bulk_ ? std::max(workspace_.affordable(turn, application_), kMaxFrame) : kMaxFrame;
  const bool is_handshake = link_is(Link::Phase::kHandshaking) && !link_->is_busy_;
  MutableBytes input = link_->read(is_handshake ? kHandshakeRead : wanted);
  wire_is_bulk_ = link_->last_read_ >= kBulkRead;
  if (link_is(Link::Phase::kKeyed)) send_open();

  std::array<ByteView, Stream::kMaxPieces> data;
  size_t count = 0;
  const auto deliver_data = [&] { deliver(std::span(data).first(std::exchange(count, 0))); };
  while (const auto record = link_->next_record(input)) {
    if (record->type == RecordType::kData) {
      data[count++] = record->body;
      traffic_.received += record->body.size();
      if (count == data.size()) deliver_data();
    } else {
      deliver_data();
      if (!has_failed()) take_record(*record);
    }
  }
  deliver_data();
  follow_link();
}

void Flow::take_record(const Record& record) {
  if (record.type == RecordType::kOpen) {
    phase_ = Phase::kOpening;
    origin_ = Origin::parse(record.body).value_or(Origin{});
    note_data();
  } else if (record.type == RecordType::kReady) {
    phase_ = Phase::kStreaming;
    give_up_retries();
  } else if (record.type == RecordType::kPing) {
    // The peer has nothing to say, so no write will find that the application has gone; nor may any read.
    if (application_ != nullptr && is_open() && !reads_application() && !is_delivered() &&
        application_->was_reset()) {
      application_failed(ECONNRESET);
    }
  }
}

void Flow::deliver(std::span<const ByteView> pieces) {
  if (pieces.empty() || application_closed_) return;
  note_data();
  if (const int error = outbox_.write(application_, pieces)) application_failed(error);
}

// Sends OPEN if its time has come, and behind it whatever an earlier link was sent in vain.
void Flow::send_open() {
  if (phase_ != Phase::kWaiting || application_ == nullptr || !link_ || !link_->can_open()) return;
  if (has_opened_ && application_->was_reset()) return application_failed(ECONNRESET);
  has_opened_ = true;
  phase_ = Phase::kOpening;
  note_data();
  link_->enter(Link::Phase::kCarrying);
  link_->queue(RecordType::kOpen, origin_.body());
  for (ByteView rest = kept_.view(); !rest.empty();) {
    const ByteView body = rest.first(std::min(rest.size(), kMaxBody));
    link_->queue(RecordType::kData, body);
    rest = rest.subspan(body.size());
  }
  if (kept_end_) link_->queue(RecordType::kEnd);
  if (retry_ == Retry::kNo) give_up_retries();
  link_->flush();
}

void Flow::give_up_retries() {
  retry_ = Retry::kNo;
  kept_.clear();
  kept_end_ = false;
}

// Reads straight into the bodies of frames.
void Flow::read_application(size_t turn) {
  const size_t wanted = application_is_bulk_ ? turn / kMaxFrame * kMaxBody : kMaxBody;
  size_t limit = std::max(workspace_.affordable(wanted, link_->wire_), kBulkRead);
  if (retry_ == Retry::kIfSafe) limit = std::min(limit, kMaxKept - kept_.size());
  const Transfer got = application_->read(workspace_.bodies(limit));
  application_is_bulk_ = got.size >= kBulkRead;

  if (has_failed()) {
    // No END now, even at the stream's end: a failed write may have consumed the news of a reset.
    left_to_forward_ -= got.size == 0 ? left_to_forward_ : std::min(got.size, left_to_forward_);
  } else if (got.error != 0) {
    return application_failed(got.error);
  } else if (got.end) {
    kept_end_ = retry_ == Retry::kIfSafe;
    return link_->send(RecordType::kEnd);
  }
  if (got.size == 0) return;
  if (retry_ == Retry::kIfSafe) {
    for (const ByteView body : workspace_.bodies(got.size)) kept_.append(body);
  }
  traffic_.sent += got.size;
  note_data();
  link_->send_data(got.size);
}

void Flow::note_data() {
  last_data_ = now_;
  unsent_when_idle_ = SIZE_MAX;
}

// A backlog that shrinks is data on the move, however slowly.
void Flow::flush(Events ready) {
  if (ready.application.write && application_ != nullptr && !outbox_.empty()) {
    const Transfer done = outbox_.flush(*application_);
    if (done.size != 0) note_data();
    if (done.error != 0) application_failed(done.error);
  }
  if (ready.wire.write && link_ && link_->flush()) note_data();
}

}  // namespace gcmcrypt::tunnel
