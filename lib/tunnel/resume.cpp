#include "tunnel/resume.h"

#include <algorithm>

#include "keys/derive.h"

namespace gcmcrypt::tunnel {
namespace {

// Half the least window, so that a sender never has to wait for the delay.
constexpr size_t kWorthAnAck = kLeastWindow / 2;
constexpr Duration kAckDelay{200};

Bytes with_mac(Bytes body, const Key& secret, std::string_view label, ByteView hash) {
  append(body, keys::hmac_sha256(secret, {as_bytes(label), hash, body}));
  return body;
}

}  // namespace

Ack Ack::parse(ByteView body) {
  return {load_big_endian<uint64_t>(body.data()), load_big_endian<uint64_t>(body.data() + sizeof(uint64_t))};
}

Bytes Ack::body() const {
  Bytes bytes;
  append(bytes, big_endian(received));
  append(bytes, big_endian(limit));
  return bytes;
}

ResumeRequest ResumeRequest::parse(ByteView body) {
  ResumeRequest request{.attempt = load_big_endian<uint64_t>(body.data() + sizeof(FlowId)),
                        .ack = Ack::parse(body.subspan(sizeof(FlowId) + sizeof(uint64_t))),
                        .mac = Key(body.last<sizeof(Key)>())};
  std::copy_n(body.begin(), request.id.size(), request.id.begin());
  return request;
}

SecretBytes Ticket::ready() const {
  SecretBytes body(id.begin(), id.end());
  append(body, secret);
  return body;
}

void Ticket::read_ready(ByteView body) {
  std::copy_n(body.begin(), id.size(), id.begin());
  secret = Key(body.last<sizeof(Key)>());
}

Bytes Ticket::resume(uint64_t attempt, Ack ack, ByteView hash) const {
  Bytes body(id.begin(), id.end());
  append(body, big_endian(attempt));
  append(body, ack.body());
  return with_mac(std::move(body), secret, "gcmcrypt/v1/resume", hash);
}

Bytes Ticket::resumed(Ack ack, ByteView hash) const {
  return with_mac(ack.body(), secret, "gcmcrypt/v1/resumed", hash);
}

bool Ticket::admits(const ResumeRequest& request, ByteView hash) const {
  const Bytes expected = resume(request.attempt, request.ack, hash);
  return equal_in_constant_time(ByteView(expected).last(sizeof(Key)), request.mac) && request.id == id &&
         request.attempt > attempts;
}

bool SendWindow::take(Ack ack, uint64_t most) {
  if (ack.received < peer.received || ack.received > most || ack.limit < peer.limit) return false;
  peer = ack;
  return true;
}

void ReceiveWindow::schedule_ack(uint64_t count, size_t backlog, Time now) {
  const uint64_t news =
      std::max(count - told.received, delivered(backlog) - std::min(delivered(backlog), delivered_when_told));
  if (news == 0) return;
  const bool is_closing = count > bytes && count > told.received;
  ack_time = std::min(ack_time, is_closing || news >= kWorthAnAck ? now : now + kAckDelay);
}

Ack ReceiveWindow::acknowledge(uint64_t count, size_t backlog, size_t allowance) {
  const uint64_t done = std::max(delivered(backlog), delivered_when_told);
  // A large window is of no use to a slow reader. The limit cannot go back, so it advances at half the pace.
  if (backlog > size / 2) size -= std::min(size, (done - delivered_when_told) / 2);
  size = std::clamp<uint64_t>(size, kLeastWindow, allowance);
  delivered_when_told = done;
  ack_time = kNever;
  told = {count, std::max(told.limit, done + size)};
  return told;
}

void ReceiveWindow::grow(Time now) {
  if (bytes - grown_at < size / 2) return;
  grown_at = bytes;
  size = std::min<uint64_t>(2 * size, kLargestWindow);
  ack_time = now;
}

void FinishedFlows::remember(FinishedFlow flow) {
  if (flows_.size() == kCapacity) flows_.pop_front();
  flows_.push_back(std::move(flow));
}

void FinishedFlows::forget_expired(Time now) {
  std::erase_if(flows_, [&](const FinishedFlow& flow) { return now >= flow.forget_at; });
}

FinishedFlow* FinishedFlows::find(const FlowId& id, Time now) {
  const auto found = std::ranges::find(flows_, id, [](const FinishedFlow& flow) { return flow.ticket.id; });
  return found != flows_.end() && now < found->forget_at ? &*found : nullptr;
}

}  // namespace gcmcrypt::tunnel
