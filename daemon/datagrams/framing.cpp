#include "daemon/datagrams/framing.h"

#include <algorithm>

namespace gcmcrypt::daemon {
namespace {

// Of the frame that `bytes` begin, or of its header until that has come.
size_t size_of_frame(ByteView bytes) {
  if (bytes.size() < kDatagramHeader) return kDatagramHeader;
  return kDatagramHeader + load_big_endian<uint16_t>(bytes.data() + sizeof(uint64_t));
}

}  // namespace

void append_frame(Bytes& out, Datagram datagram) {
  append(out, big_endian(datagram.source));
  append(out, big_endian(static_cast<uint16_t>(datagram.payload.size())));
  append(out, datagram.payload);
}

std::string_view Framing::receive(ByteView bytes, tunnel::Time now, std::vector<Datagram>& datagrams) {
  finished_ = Bytes();
  while (!bytes.empty()) {
    const bool is_whole = unfinished_.empty() && size_of_frame(bytes) <= bytes.size();
    const size_t wanted = is_whole ? size_of_frame(bytes) : size_of_frame(unfinished_) - unfinished_.size();
    ByteView frame = bytes.first(std::min(wanted, bytes.size()));
    bytes = bytes.subspan(frame.size());
    if (!is_whole) {
      append(unfinished_, frame);
      if (unfinished_.size() < size_of_frame(unfinished_)) continue;
      frame = finished_ = std::exchange(unfinished_, {});
    }
    if (const std::string_view violation = take(frame, now, datagrams); !violation.empty()) return violation;
  }
  return {};
}

std::string_view Framing::take(ByteView frame, tunnel::Time now, std::vector<Datagram>& datagrams) {
  const auto source = load_big_endian<uint64_t>(frame.data());
  const ByteView body = frame.subspan(kDatagramHeader);
  if (!peer_) {
    if (source != 0 || body.size() != sizeof(tunnel::InstanceId)) return "datagrams must begin with HELLO";
    std::ranges::copy(body, peer_.emplace().begin());
  } else if (source != 0) {
    if (body.size() > kLargestDatagram) return "a datagram is too large";
    datagrams.push_back({source, body});
  } else {
    if (body.size() != sizeof(uint64_t)) return "an acknowledgement of the wrong size";
    const auto count = load_big_endian<uint64_t>(body.data());
    if (count < acknowledged_ || count > sent_) return "a false acknowledgement";
    acknowledged_ = count;
    if (probe_ && count >= probe_->end) fit_window(*std::exchange(probe_, {}), now);
    return {};
  }
  received_ += frame.size();
  return {};
}

void Framing::append_ack(Bytes& out) {
  append_frame(out, {0, big_endian(received_)});
  told_ = received_;
}

void Framing::note_sent(size_t size, tunnel::Time now) {
  sent_ += size;
  if (!probe_ && size != 0) probe_ = {sent_, in_flight(), now};
}

// The probe shows a rate, and the window is what that rate carries in a round trip and the longest queue.
// Only a late probe shows that the path can do no better.
void Framing::fit_window(const Probe& probe, tunnel::Time now) {
  const tunnel::Duration taken = std::max(now - probe.sent_at, tunnel::Duration(1));
  // The least window builds no queue, so this is how a path that has grown longer is noticed.
  round_trip_ = window_ == kLeastWindow ? taken : std::min(round_trip_, taken);
  const tunnel::Duration allowed = round_trip_ + kLongestQueue;
  const uint64_t fitting =
      probe.in_flight * static_cast<uint64_t>(allowed.count()) / static_cast<uint64_t>(taken.count());
  window_ = std::clamp(fitting, taken > allowed ? kLeastWindow : window_, kLargestWindow);
}

size_t Framing::room(tunnel::Time now) const {
  const bool is_late = probe_ && now - probe_->sent_at > round_trip_ + kLongestQueue;
  const uint64_t window = is_late ? kLeastWindow : window_;
  // A record is acknowledged only once it is whole, so one that filled the window would leave the path idle.
  return std::min(window - std::min(window, in_flight()), window / 8);
}

void fields(tunnel::Archive& field, Framing& framing) {
  field("peer", framing.peer_);
  field("unfinished", framing.unfinished_);
  field("received", framing.received_);
  field("told", framing.told_);
  field("sent", framing.sent_);
  field("acknowledged", framing.acknowledged_);
  field("window", framing.window_);
  field("round_trip", framing.round_trip_);
  tunnel::require_intact(framing.unfinished_.size() < size_of_frame(framing.unfinished_) &&
                         framing.window_ <= Framing::kLargestWindow);
}

}  // namespace gcmcrypt::daemon
