#include "daemon/upgrade/version_1.h"

#include <algorithm>
#include <bitset>

#include "base/error.h"

namespace gcmcrypt::daemon::version_1 {
namespace {

using tunnel::require_intact;

// Times are relative to 0.
class Reader {
 public:
  explicit Reader(ByteView in) : in_(in) { require_intact(number<uint8_t>() == kVersion); }

  bool is_at_end() const { return in_.empty(); }

  // LEB128: seven bits a byte, the lowest first.
  template <class T = uint64_t>
  T number(T most = std::numeric_limits<T>::max()) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const uint64_t byte = take(1)[0];
      require_intact(shift < 63 || byte <= 1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    require_intact(value <= static_cast<uint64_t>(most));
    return static_cast<T>(value);
  }
  bool flag() { return number<bool>(); }
  int descriptor() { return number<int>() - 1; }
  tunnel::Duration duration() { return tunnel::Duration(number(int64_t{1} << 56)); }
  tunnel::Time time() {
    const int when = number(2);  // never, past or future
    return when == 0 ? tunnel::kNever : when == 1 ? -duration() : duration();
  }
  void fill(MutableBytes out) { std::ranges::copy(take(out.size()), out.begin()); }
  ByteView sized() { return take(number()); }
  std::string text() { return std::string(as_text(sized())); }
  SecretBytes secret() {
    const ByteView bytes = sized();
    return {bytes.begin(), bytes.end()};
  }
  tunnel::Origin origin() {
    const auto origin = tunnel::Origin::parse(sized());
    require_intact(origin.has_value());
    return *origin;
  }
  tunnel::Outcome outcome() {
    const auto cause = tunnel::cause_labelled(text());
    require_intact(cause.has_value());
    return {*cause, number(tunnel::AbortReason::kIncompatible), text()};
  }

 private:
  ByteView take(uint64_t size) {
    require_intact(size <= in_.size());
    return std::exchange(in_, in_.subspan(size)).first(size);
  }

  ByteView in_;
};

// The link noted each type of record that had passed, which is now the flow's to know.
tunnel::SavedLink read_link(Reader& in, tunnel::FlowState& flow) {
  enum Type : uint8_t { kOpen = 1, kEnd = 2, kReady = 5, kDone = 6, kStandby = 8 };
  tunnel::SavedLink saved;
  tunnel::LinkState& link = saved.state;
  link.role = in.number(tunnel::Role::kServer);
  link.phase = in.number(tunnel::LinkPhase::kClosed);
  link.timeouts = {in.duration(), in.duration(), in.number<uint16_t>(), in.duration()};
  if (in.flag()) link.timeouts.peer = in.duration();
  in.fill(link.parties.key);
  if (in.flag()) in.fill(link.parties.peer.emplace().bytes);
  link.parties.service = in.text();
  link.offered = tunnel::Features::from_byte(in.number<uint8_t>(7));
  link.features = tunnel::Features::from_byte(in.number<uint8_t>(7));
  link.outcome = in.outcome();
  if (in.flag()) {
    for (auto* key : {&saved.sending, &saved.receiving}) {
      in.fill(key->emplace().key);
      (*key)->number = in.number(uint64_t{INT64_MAX});
    }
    const std::bitset<9> sent = in.number();
    const std::bitset<9> received = in.number();
    in.flag();  // whether a record was bad, as the outcome also tells
    link.is_authentic = link.role == tunnel::Role::kClient || received[kOpen] || received[kStandby];
    flow.is_open = sent[kOpen] || received[kOpen];
    flow.is_ready = sent[kReady] || received[kReady];
    flow.sent_end = sent[kEnd];
    flow.sent_done = sent[kDone];
    flow.received_end = received[kEnd];
    flow.received_done = received[kDone];
  }
  if (in.flag()) {
    tunnel::HybridSecrets& hybrid = saved.hybrid.emplace();
    in.fill(hybrid.seed);
    for (auto* key : {&hybrid.noise.sending, &hybrid.noise.receiving, &hybrid.handshake_hash}) in.fill(*key);
  }
  saved.inbox = in.secret();
  saved.outbox = in.secret();
  for (auto* time : {&link.deadline, &link.last_sent, &link.last_heard}) *time = in.time();
  link.ping_interval = in.duration();
  link.bytes_since_heard = in.number<size_t>();
  link.write_error = in.number<int>();
  for (bool* flag : {&link.is_relay, &link.heard_anything, &flow.end_has_left}) *flag = in.flag();
  const bool owes_abort = in.flag();
  link.sent_last_record = link.phase == tunnel::LinkPhase::kClosing ? !owes_abort : flow.sent_done;
  link.shut_down = in.flag();
  return saved;
}

SavedConnection read_connection(Reader& in) {
  SavedConnection connection;
  connection.kind = in.number(SavedConnection::Kind::kProxiedWire);
  connection.serial = in.number();
  connection.tunnel = in.number<size_t>();
  connection.port = in.text();
  connection.group = in.text();
  connection.address = address_in(in.sized());
  connection.server = address_in(in.sized());
  connection.origin = in.origin();
  connection.age = in.duration();
  connection.traffic = {in.number(), in.number()};
  connection.tries = in.number<uint16_t>();
  connection.is_admitted = in.flag();
  connection.is_reported = in.flag();
  connection.state = in.secret();
  connection.wire = in.descriptor();
  connection.application = in.descriptor();
  try {
    if (connection.kind != SavedConnection::Kind::kProxiedWire)
      connection.state = convert_flow(connection.state);
  } catch (const Error&) {
    connection.state.clear();  // so that only this connection is lost
  }
  return connection;
}

}  // namespace

SecretBytes convert_flow(ByteView bytes) {
  using Phase = tunnel::FlowPhase;
  Reader in(bytes);
  tunnel::SavedFlow saved;
  tunnel::FlowState& flow = saved.state;
  if (in.flag()) saved.link = read_link(in, flow);
  // To abort was a phase of its own, the fifth.
  const Phase aborting_in = flow.is_ready  ? Phase::kStreaming
                            : flow.is_open ? Phase::kOpening
                                           : Phase::kWaiting;
  flow.phase = std::array{Phase::kWaiting,  Phase::kOpening, Phase::kStreaming,
                          Phase::kStranded, aborting_in,     Phase::kFinished}[in.number(size_t{5})];
  saved.has_application = in.flag();
  flow.origin = in.origin();
  flow.outcome = in.outcome();
  flow.traffic = {in.number(), in.number()};
  saved.outbox = in.secret();
  flow.retry = in.number(tunnel::Retry::kIfSafe);
  saved.kept = in.secret();
  flow.deadline = in.time();
  flow.last_data = in.time();
  flow.unsent_when_idle = in.number<size_t>();
  flow.left_to_forward = in.number<size_t>();
  flow.write_error = in.number<int>();
  flow.sent_end |= in.flag();
  for (bool* flag : {&flow.has_opened, &flow.shut_down, &flow.application_closed}) *flag = in.flag();
  require_intact(in.is_at_end());
  return tunnel::encode(saved);
}

SavedState read_state(ByteView bytes) {
  Reader in(bytes);
  SavedState state;
  state.note = in.text();
  state.next_serial = in.number();
  for (uint64_t left = in.number(); left > 0; --left) {
    state.listeners.push_back({.endpoint = in.text(),
                               .socket = in.descriptor(),
                               .path = in.text(),
                               .device = in.number(),
                               .inode = in.number()});
  }
  for (uint64_t left = in.number(); left > 0; --left)
    state.activations.push_back({.name = in.text(), .socket = in.descriptor()});
  for (uint64_t left = in.number(); left > 0; --left) {
    SavedTunnel& tunnel = state.tunnels.emplace_back();
    tunnel.name = in.text();
    tunnel.mode = in.number(TunnelMode::kRelay);
    for (uint64_t counters = in.number(); counters > 0; --counters) {
      const std::string name = in.text();
      tunnel.totals.counters[name] = in.number();
    }
    for (uint64_t peers = in.number(); peers > 0; --peers) {
      const std::string name = in.text();
      tunnel.totals.peers[name] = {in.number(), in.number(), in.number()};
    }
  }
  for (uint64_t left = in.number(); left > 0; --left) state.connections.push_back(read_connection(in));
  require_intact(in.is_at_end());
  return state;
}

}  // namespace gcmcrypt::daemon::version_1
