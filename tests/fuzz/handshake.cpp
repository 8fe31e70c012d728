// A tunnel before its handshake. An input that starts as the preamble does is sent to a server as it is. Any
// other chooses an end, its keys and features, a handshake message's payload, and what happens to the message
// on its way.
#include "peer.h"

namespace gcmcrypt::fuzz {
namespace {

using tunnel::Mode;

constexpr size_t kAnswerSize = 2 + 32 + 2 + 16;
constexpr uint8_t kHybrid = 1, kStandby = 2, kReverse = 4, kEcho = 8, kResume = 16;
constexpr size_t kClientKey = 2;
constexpr size_t kEphemeralKey = 3;

void require_refused(End& end, bool hangs_up) {
  end.wire.has_end = hangs_up;
  end.finish();
  require(!end.flow->is_open() && end.flow->has_failed(), "a bad handshake fails");
  require(
      end.application.taken == 0 && end.application.written.empty() && end.application.closed_whole != true,
      "the application has no part in a bad handshake");
}

// The corpus has a client's real first message, so this covers a replay.
void check_stranger(ByteView input) {
  End server(Role::kServer, terms_of({{tunnel_key(Mode::kShared, 0), tunnel_key(Mode::kPublic, 0)}}));
  append(server.wire.incoming, input);
  server.wire.most_per_read = 1 + input.size() % 7 * 20;
  require_refused(server, input.size() % 2 == 0);
  const size_t size = server.wire.written.size();
  require(size == 0 || size == kAnswerSize, "a stranger gets no more than the second message");
}

class Attempt {
 public:
  explicit Attempt(Choices& choices)
      : choices_(choices),
        mode_(choices.flag() ? Mode::kPublic : Mode::kShared),
        server_key_(choices.below(2)),
        hangs_up_(choices.flag()),
        most_per_read_(1 + choices.below(256)),
        service_(as_text(choices.up_to(choices.below(4)))),
        prologue_(preamble(mode_)) {
    append(prologue_, as_bytes(choices.below(8) == 7 ? "another" : service_));
    payload_ = choices.bytes(choices.flag() ? choices.below(256) : 2);
    supported_ = static_cast<uint8_t>(choices.below(32));
    if ((supported_ & kResume) != 0) supported_ |= kEcho;
    if ((supported_ & kReverse) != 0) supported_ |= kStandby;
  }

  void against_server() {
    tunnel::Credentials credentials{.keys = {}, .service = service_};
    bool is_known = false;
    for (size_t count = 1 + choices_.below(3); count > 0; --count) {
      const Mode mode = choices_.flag() ? Mode::kPublic : Mode::kShared;
      const size_t number = choices_.below(2);
      credentials.keys.push_back(tunnel_key(mode, number));
      is_known |= mode == mode_ && number == server_key_;
    }
    End server(Role::kServer, terms_of(credentials, tunnel::Features::from_byte(supported_)));
    tunnel::Handshake client = client_key().begin(prologue_, secret_key(server_key_).public_key());
    const Bytes message = client.write_first(secret_key(kEphemeralKey), payload_).value();
    Bytes first = preamble(mode_);
    append(first, framed(message));
    if (!send(server, first) || !is_known || !is_acceptable(message)) {
      require_refused(server, hangs_up_);
      return require(server.wire.written.empty(), "a bad first message gets no answer");
    }

    const size_t answer_size = server.wire.written.size();
    const Bytes answer = client.read_second(ByteView(server.wire.written).subspan(2)).value();
    uint8_t agreed = features_in(payload_) & supported_;
    if ((agreed & kStandby) == 0) agreed &= kHybrid | kEcho | kResume;
    if ((agreed & kEcho) == 0 || seconds_in(payload_, 3) == 0 ||
        ((agreed & kReverse) != 0 && mode_ == Mode::kShared))
      agreed &= kResume - 1;
    require(features_in(answer) == agreed, "the server agrees to what both support");
    require(!server.flow->link()->is_authentic(), "message 1 proves nothing");
    if (choices_.flag()) server.hand_over();

    const bool is_spare = choices_.flag();
    const bool is_allowed = is_spare ? (agreed & kStandby) != 0 : (agreed & kReverse) == 0;
    if (!send(server, first_records(client, answer, is_spare)) || !is_allowed) {
      require_refused(server, hangs_up_);
      return require(server.wire.written.size() == answer_size, "a bad first record gets no answer");
    }
    if ((supported_ & ~agreed & kReverse) != 0) {
      require(
          server.flow->outcome().reason == tunnel::AbortReason::kIncompatible && !server.flow->wants_target(),
          "a relay serves only agents");
    } else {
      require(is_spare ? server.flow->asks_standby() : server.flow->wants_target(), "a good handshake opens");
    }
    const tunnel::Parties& parties = server.flow->link()->parties();
    require(parties.key == tunnel_key(mode_, server_key_).id(), "the server knows which key was used");
    require(mode_ == Mode::kPublic ? parties.peer == secret_key(kClientKey).public_key() : !parties.peer,
            "the server knows its client");
  }

  void against_client() {
    server_key_ = 0;
    const bool is_agent = (supported_ & kReverse) != 0;
    End client(
        Role::kClient,
        terms_of({.keys = {client_key()}, .service = service_}, tunnel::Features::from_byte(supported_)),
        is_agent);
    const uint8_t agreed = features_in(payload_);
    const bool has_key = (agreed & kHybrid) != 0 && choices_.flag();
    if (has_key) {
      static const tunnel::HybridServer kServer;
      payload_.insert(payload_.begin() + 3, kServer.encapsulation_key().begin(),
                      kServer.encapsulation_key().end());
      payload_.resize(payload_.size() + choices_.below(1024));
    }
    const uint32_t seconds = seconds_in(payload_, 3 + (has_key ? keys::ml_kem::kPublicKeySize : 0));
    const bool resumes_fitly =
        (agreed & kResume) == 0 || ((agreed & kEcho) != 0 && seconds != 0 && seconds <= kResumeSeconds);
    const bool is_fit = resumes_fitly && (agreed & ~supported_) == 0 &&
                        has_key == ((agreed & kHybrid) != 0) &&
                        (!is_agent || (agreed & (kStandby | kReverse)) == (kStandby | kReverse));
    append(client.application.incoming, sample_data(10));
    const Bytes first = client.wire.written;
    tunnel::Handshake server = tunnel_key(mode_, server_key_).begin(prologue_, std::nullopt);
    const bool is_read = server.read_first(ByteView(first).subspan(tunnel::kPreambleSize + 2)).has_value();
    require(is_read == has_same_service(), "the first message is bound to its service");
    const Bytes message = server.write_second(secret_key(kEphemeralKey), payload_).value_or(payload_);
    if (send(client, framed(message)) && is_acceptable(message, (supported_ & kHybrid) != 0 ? 2048 : 256) &&
        is_fit) {
      return require(is_agent ? client.flow->link()->phase() == tunnel::Link::Phase::kAsking
                              : client.flow->is_open() && client.application.taken == 10,
                     "a good handshake opens");
    }
    require_refused(client, hangs_up_);
    require(client.wire.written == first, "a bad answer gets no record");
  }

 private:
  static uint8_t features_in(ByteView payload) { return payload.size() > 2 ? payload[2] : 0; }

  // RESUME's time, or 0 if the payload is too short for that and an instance.
  static uint32_t seconds_in(ByteView payload, size_t at) {
    return payload.size() >= at + 20 ? load_big_endian<uint32_t>(&payload[at]) : 0;
  }

  static Bytes first_records(const tunnel::Handshake& client, ByteView answer, bool is_spare) {
    Bytes frames;
    tunnel::Key key = client.split(Role::kClient).sending;
    if ((features_in(answer) & kHybrid) != 0) {
      const auto hybrid =
          tunnel::HybridClient::encapsulate(client, answer.subspan(3, keys::ml_kem::kPublicKeySize)).value();
      Bytes record{7};
      append(record, hybrid.ciphertext);
      frames = sealed_frame(key, 0, record);
      key = hybrid.keys.sending;
    }
    append(frames, sealed_frame(key, 0, is_spare ? Bytes{8} : Bytes{1, 0}));
    return frames;
  }

  const tunnel::TunnelKey& client_key() const {
    return tunnel_key(mode_, mode_ == Mode::kShared ? server_key_ : kClientKey);
  }
  bool has_same_service() const { return as_text(prologue_).substr(tunnel::kPreambleSize) == service_; }
  bool is_acceptable(ByteView message, size_t longest = 256) const {
    return has_same_service() && payload_.size() >= 2 && message.size() <= longest;
  }

  // Returns whether `bytes` arrived unchanged. An overwritten run can make a key one of low order.
  bool send(End& end, const Bytes& bytes) {
    Bytes sent = bytes;
    const size_t harm = choices_.below(4);
    const size_t at = harm == 0 ? 0 : choices_.below(sent.size());
    if (harm == 1) sent[at] ^= static_cast<uint8_t>(1 + choices_.below(255));
    if (harm == 2) sent.resize(at);
    if (harm == 3) std::ranges::copy(choices_.bytes(std::min<size_t>(32, sent.size() - at)), &sent[at]);
    append(end.wire.incoming, sent);
    end.wire.most_per_read = most_per_read_;
    end.run();
    return sent == bytes;
  }

  Choices& choices_;
  Mode mode_;
  size_t server_key_;
  bool hangs_up_;
  size_t most_per_read_;
  std::string service_;
  Bytes prologue_;
  Bytes payload_;
  uint8_t supported_ = 0;  // by the end under test
};

}  // namespace

void check_handshake(ByteView input) {
  if (input.empty() || input[0] == 'G') return check_stranger(input);
  Choices choices(input);
  if (choices.flag()) return Attempt(choices).against_client();
  Attempt(choices).against_server();
}

}  // namespace gcmcrypt::fuzz
