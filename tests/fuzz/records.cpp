// A tunnel after its handshake. The input is a list of events: authentic records of any content, forgeries,
// an application's bytes, ends, errors, full buffers, aborts, hand-overs and the passing of time.
#include <bitset>

#include "peer.h"

namespace gcmcrypt::fuzz {
namespace {

using std::chrono::seconds;
using tunnel::Mode;

// As on the wire.
enum Type : uint8_t { kData, kOpen, kEnd, kAbort, kPing, kReady, kDone, kKey, kStandby };

// The records of one direction, judged by the protocol's text and not by the product's code.
class Direction {
 public:
  Direction(bool sender_opens, bool was_spare)
      : start_(sender_opens ? kOpen : kReady), was_spare_(was_spare) {}

  // False, now and from then on, if the record breaks the rules or follows the last.
  bool add(ByteView record) {
    is_valid = is_valid && !is_over() && !record.empty() && allows(record[0], record.subspan(1));
    if (!is_valid) return false;
    if (record[0] == kData) append(data, record.subspan(1));
    seen_.set(record[0]);
    return true;
  }

  bool has(Type type) const { return seen_[type]; }
  bool is_over() const { return has(kAbort) || has(kDone); }
  Bytes first_record() const { return start_ == kOpen ? Bytes{kOpen, 0} : Bytes{kReady}; }
  bool has_started() const { return has(start_); }

  Bytes data;
  bool is_valid = true;

 private:
  bool allows(uint8_t type, ByteView body) const {
    if (type == start_) {
      if (has_started() || type == kReady) return !has_started() && body.empty();
      return !body.empty() && body.size() > (body[0] == 4 ? 12U : body[0] == 6 ? 36U : 0U);
    }
    if (!has_started() && start_ == kOpen && !was_spare_) return false;
    if (type == kAbort) return body.size() == 1;
    if (type == kData) return !body.empty() && has_started() && !has(kEnd);
    return body.empty() &&
           (type == kPing || (type == kEnd && has_started() && !has(kEnd)) || (type == kDone && has(kEnd)));
  }

  Type start_;
  bool was_spare_;
  std::bitset<kDone + 1> seen_;
};

class Conversation {
 public:
  Conversation(Role role, tunnel::Features features, const tunnel::Timeouts& timeouts,
               uint16_t peer_heartbeat)
      : opens_((role == Role::kClient) != features.reverse),
        was_spare_(features.standby),
        end_(role, terms(features, timeouts), was_spare_),
        from_peer_(!opens_, was_spare_),
        to_peer_(opens_, was_spare_),
        has_application_(opens_) {
    Bytes payload;
    append(payload, big_endian(peer_heartbeat));
    payload.push_back(features.byte());
    if (role == Role::kServer) {
      shake_hands_as_client(features, payload);
    } else {
      shake_hands_as_server(features, payload);
    }
    if (was_spare_) become_spare(role);
    if (was_spare_ && opens_) end_.flow->open(end_.application, {}, end_.now);
  }

  void play(Choices& choices) {
    FakeStream& stream = choices.flag() ? end_.application : end_.wire;
    const bool is_wire = &stream == &end_.wire;
    const auto choose_size = [&] { return choices.flag() ? choices.below(70000) : choices.below(40); };
    switch (choices.below(12)) {
      case 0:
        return send_chosen_record(choices);
      case 1:
        if (!is_wire) return application_writes(choose_size());
        return send_data(std::min(choose_size(), tunnel::kMaxBody), choices.below(16) == 15 ? 70 : 1);
      case 2:
        return send_forgery(choices);
      case 3:
        stream.has_end = true;
        is_troubled_ |= is_wire;
        return;
      case 4:
        (choices.flag() ? stream.read_error : stream.write_error) = ECONNRESET;
        is_troubled_ = true;
        return;
      case 5:
        stream.room = choose_size();
        return;
      case 6:
        stream.most_per_read = 1 + choose_size();
        stream.has_send_queue = choices.flag();
        return;
      case 7:
        is_troubled_ = true;
        return end_.wait(tunnel::Duration(choices.below(65536)));
      case 8:
        is_troubled_ = true;
        return end_.flow->abort(static_cast<tunnel::AbortReason>(choices.below(tunnel::kAbortReasons)),
                                end_.now);
      case 9:
        return connect_target();
      case 10:
        // A handshake would start again, on another wire.
        return end_.flow->link()->is_authentic() || !opens_ ? end_.hand_over() : run();
      default:
        return run();
    }
  }

  // Both ends now behave, and close. If nothing went wrong before, the outcome must be clean.
  void close_politely() {
    end_.wire.room = end_.application.room = SIZE_MAX;
    end_.application.has_send_queue = false;
    end_.application.has_end = true;
    if (!from_peer_.has_started()) send(from_peer_.first_record());
    if (!from_peer_.has(kEnd)) send(Bytes{kEnd});
    run();
    connect_target();
    run();
    if (!from_peer_.has(kDone)) send(Bytes{kDone});
    run();
    // An emptied send queue is found only by polling.
    end_.wait(tunnel::Duration(500));
    require(is_troubled_ || (end_.flow->is_finished() && !end_.flow->has_failed()),
            "a conversation without a fault ends cleanly");
  }

  void cut() {
    // A slow application is waited for without limit once both ENDs have passed.
    end_.application.room = SIZE_MAX;
    end_.application.has_send_queue = false;
    end_.wire.has_end = true;
    end_.wire.room = SIZE_MAX;
    run();
    connect_target();
    end_.application.has_end = true;
    end_.finish();
    judge();
    require(!has_application_ || end_.application.closed_whole.has_value(), "the application is closed");
    if (end_.flow->has_failed()) return;
    require(from_peer_.has(kDone) && to_peer_.has(kDone) && end_.application.closed_whole == true,
            "a clean outcome means that all arrived, both ways");
  }

 private:
  static tunnel::Terms terms(tunnel::Features features, const tunnel::Timeouts& timeouts) {
    tunnel::Terms terms = terms_of({{tunnel_key(Mode::kShared, 0)}}, features);
    terms.timeouts = timeouts;
    return terms;
  }

  static tunnel::Handshake begin() {
    return tunnel_key(Mode::kShared, 0).begin(preamble(Mode::kShared), std::nullopt);
  }

  void shake_hands_as_client(tunnel::Features features, ByteView payload) {
    tunnel::Handshake peer = begin();
    FakeStream& wire = end_.wire;
    wire.incoming = preamble(Mode::kShared);
    append(wire.incoming, framed(peer.write_first(secret_key(1), payload).value()));
    end_.run();
    const Bytes answer = peer.read_second(ByteView(wire.written).subspan(2)).value();
    judged_ = wire.written.size();
    keys_ = peer.split(Role::kClient);
    if (!features.hybrid) return;
    const auto hybrid = tunnel::HybridClient::encapsulate(peer, ByteView(answer).subspan(3)).value();
    Bytes key{kKey};
    append(key, hybrid.ciphertext);
    append(wire.incoming, sealed_frame(keys_.sending, 0, key));
    keys_ = hybrid.keys;
  }

  void shake_hands_as_server(tunnel::Features features, Bytes payload) {
    tunnel::Handshake peer = begin();
    FakeStream& wire = end_.wire;
    peer.read_first(ByteView(wire.written).subspan(tunnel::kPreambleSize + 2)).value();
    static tunnel::HybridServer hybrid;
    if (features.hybrid) append(payload, hybrid.encapsulation_key());
    append(wire.incoming, framed(peer.write_second(secret_key(1), payload).value()));
    judged_ = wire.written.size();
    keys_ = peer.split(Role::kServer);
    if (!features.hybrid) return;
    end_.run();
    const Bytes key = next_record().value();
    require(key.size() == 1 + keys::ml_kem::kCiphertextSize && key[0] == kKey, "KEY comes first");
    hybrid.bind(peer);
    keys_ = hybrid.decapsulate(ByteView(key).last<keys::ml_kem::kCiphertextSize>());
    received_ = 0;
  }

  void become_spare(Role role) {
    if (role == Role::kClient) end_.run();
    append(end_.wire.incoming, sealed_frame(keys_.sending, sent_++, Bytes{kStandby}));
    end_.run();
    end_.flow->grant_standby(end_.now);
    require(next_record() == Bytes{kStandby} && end_.flow->is_spare(), "STANDBY passes both ways");
  }

  void run() {
    end_.run();
    judge();
  }

  void connect_target() {
    if (!end_.flow->is_open() || !end_.flow->wants_target()) return;
    has_application_ = true;
    end_.flow->answer(end_.application, end_.now);
  }

  void application_writes(size_t size) {
    Bytes& incoming = end_.application.incoming;
    if (end_.application.has_end || incoming.size() > 300 * kKiB) return;
    append(incoming, sample_data(incoming.size() + size).last(size));
  }

  void send(ByteView record) {
    if (end_.wire.has_end) return;
    // Whether an early DONE is in place depends on when it is read.
    const bool is_early = !record.empty() && record[0] == kDone && !to_peer_.has(kEnd);
    is_troubled_ |= !from_peer_.add(record) || from_peer_.has(kAbort) || is_early;
    append(end_.wire.incoming, sealed_frame(keys_.sending, sent_++, record));
  }

  void send_chosen_record(Choices& choices) {
    Bytes record{static_cast<uint8_t>(choices.below(kStandby + 2))};
    if (choices.flag()) append(record, choices.bytes(choices.below(48)));
    send(record);
  }

  void send_data(size_t size, size_t count) {
    for (; count > 0 && end_.wire.incoming.size() < 300 * kKiB; --count) {
      Bytes record{kData};
      append(record, sample_data(from_peer_.data.size() + size).last(size));
      send(record);
    }
  }

  void send_forgery(Choices& choices) {
    if (end_.wire.has_end) return;
    const Bytes record = choices.flag() ? Bytes{kData, 0xff} : Bytes{static_cast<uint8_t>(choices.below(7))};
    // Altered, repeated, early, under the other direction's key, empty, or made up.
    const size_t kind = choices.below(6);
    const uint64_t number = kind == 1 ? sent_ - 1 : kind == 2 ? sent_ + 1 : sent_;
    Bytes frame = sealed_frame(kind == 3 ? keys_.receiving : keys_.sending, number,
                               kind == 4 ? ByteView() : ByteView(record));
    if (kind == 0) frame[choices.below(frame.size())] ^= static_cast<uint8_t>(1 << choices.below(8));
    if (kind == 5) frame = choices.bytes(2 + choices.below(40));
    append(end_.wire.incoming, frame);
    from_peer_.is_valid = false;
    is_troubled_ = true;
  }

  // Counter mode is its own inverse, so sealing twice both decrypts and checks the tag.
  std::optional<Bytes> next_record() {
    const ByteView rest = ByteView(end_.wire.written).subspan(judged_);
    if (rest.size() < 2) return std::nullopt;
    const size_t size = 2 + size_t{load_big_endian<uint16_t>(rest.data())};
    require(size > 2 + cipher::kTagSize, "our frames are long enough");
    if (rest.size() < size) return std::nullopt;
    const auto text_of = [&](ByteView frame) { return frame.subspan(2, size - 2 - cipher::kTagSize); };
    const Bytes opened = sealed_frame(keys_.receiving, received_, text_of(rest));
    require(same(sealed_frame(keys_.receiving, received_, text_of(opened)), rest.first(size)),
            "our records verify");
    judged_ += size;
    ++received_;
    return Bytes(text_of(opened).begin(), text_of(opened).end());
  }

  void judge() {
    while (const auto record = next_record()) require(to_peer_.add(*record), "our records keep the rules");
    const FakeStream& application = end_.application;
    require(opens_ || was_spare_ || from_peer_.has_started() || received_ == 0, "no record precedes OPEN");
    require(is_prefix(application.written, from_peer_.data), "the application gets only true data, in order");
    require(is_prefix(to_peer_.data, application.incoming), "the peer gets only true data, in order");
    const bool is_delivered = from_peer_.has(kEnd) && application.written == from_peer_.data;
    require(is_delivered || !application.is_shut_down, "the application sees an end only after all the data");
    require(!to_peer_.has(kEnd) || (application.has_end && to_peer_.data == application.incoming),
            "END follows all the data");
    if (application.closed_whole == true || to_peer_.has(kDone)) {
      require(is_delivered && to_peer_.has(kEnd), "a cut stream never looks complete");
    }
  }

  bool opens_;
  bool was_spare_;
  End end_;
  tunnel::TransportKeys keys_;
  Direction from_peer_, to_peer_;
  uint64_t sent_ = 0, received_ = 0;
  size_t judged_ = 0;  // of what the flow wrote
  bool has_application_;
  bool is_troubled_ = false;
};

}  // namespace

void check_records(ByteView input) {
  Choices choices(input);
  const uint64_t setup = choices.below(16);
  const Role role = setup % 2 != 0 ? Role::kServer : Role::kClient;
  tunnel::Features features = tunnel::Features::from_byte(static_cast<uint8_t>(setup / 2));
  if (features.reverse) features.standby = true;
  const bool is_polite = choices.flag();
  tunnel::Timeouts timeouts;
  timeouts.heartbeat_seconds = static_cast<uint16_t>(choices.below(16));
  timeouts.idle = seconds(choices.below(16));
  Conversation conversation(role, features, timeouts, static_cast<uint16_t>(choices.below(16)));
  for (int step = 0; step < 60 && choices.are_left(); ++step) conversation.play(choices);
  if (is_polite) conversation.close_politely();
  conversation.cut();
}

}  // namespace gcmcrypt::fuzz
