#include "tunnel/opening.h"

#include <algorithm>

namespace gcmcrypt::tunnel {
namespace {

constexpr std::string_view kMagic = "GCMT";
constexpr uint8_t kVersion = 1;
constexpr size_t kVersionOffset = 4;
constexpr size_t kModeOffset = 5;
constexpr size_t kHeartbeatSize = 2;
constexpr size_t kFixedPayloadSize = kHeartbeatSize + 1;
// About a quarter of a millisecond.
constexpr size_t kKeysInATurn = 4;

Opening::Step failed(Cause cause, std::string detail = {}) {
  return {.failure = Outcome{.cause = cause, .detail = std::move(detail)}};
}

Bytes prologue(Mode mode, std::string_view service) {
  Bytes bytes(kMagic.begin(), kMagic.end());
  bytes.push_back(kVersion);
  bytes.push_back(static_cast<uint8_t>(mode));
  append(bytes, as_bytes(service));
  return bytes;
}

void append_frame(Bytes& to, ByteView message) {
  append(to, big_endian(static_cast<uint16_t>(message.size())));
  append(to, message);
}

// The size that a frame's length gives, once that has come.
std::optional<size_t> message_size(ByteView frame) {
  if (frame.size() < 2) return std::nullopt;
  return load_big_endian<uint16_t>(frame.data());
}

Bytes payload_of(const Terms& terms, Features features) {
  Bytes payload;
  append(payload, big_endian(terms.timeouts.heartbeat_seconds));
  if (features.byte() != 0) payload.push_back(features.byte());
  return payload;
}

uint8_t features_in(ByteView payload) {
  return payload.size() > kHeartbeatSize ? payload[kHeartbeatSize] : 0;
}

// RESUME's part of a payload.
struct ResumeTerms {
  // A timeout of 0 if the bytes are too few.
  static ResumeTerms parse(ByteView bytes) {
    ResumeTerms terms;
    if (bytes.size() < sizeof(uint32_t) + sizeof(InstanceId)) return terms;
    terms.timeout = std::chrono::seconds(load_big_endian<uint32_t>(bytes.data()));
    std::copy_n(bytes.begin() + sizeof(uint32_t), sizeof(InstanceId), terms.instance.begin());
    return terms;
  }
  static ResumeTerms of(const Terms& terms) {
    return {std::min(std::chrono::ceil<std::chrono::seconds>(terms.resume_timeout),
                     std::chrono::seconds(UINT32_MAX)),
            terms.instance};
  }
  void append_to(Bytes& payload) const {
    append(payload, big_endian(static_cast<uint32_t>(timeout.count())));
    append(payload, instance);
  }

  std::chrono::seconds timeout{};
  InstanceId instance{};
};

Features supported_by(const Terms& terms) {
  const bool resumes = terms.resume_timeout > Duration::zero();
  return {terms.post_quantum != PostQuantum::kOff,
          terms.standby || terms.reverse,
          terms.reverse,
          terms.echo || resumes,
          resumes,
          terms.ports && terms.reverse,
          terms.reuse && (terms.standby || terms.reverse),
          terms.datagrams};
}

// Without the features that lack one which they need.
Features coherent(Features features) {
  features.reverse &= features.standby;
  features.resume &= features.echo;
  features.ports &= features.reverse;
  features.reuse &= features.standby;
  return features;
}

const TunnelKey& key_of(const Offer& offer) {
  const Credentials& credentials = *offer.terms.credentials;
  const TunnelKey* named = offer.key ? credentials.find(*offer.key) : nullptr;
  return named != nullptr ? *named : credentials.keys.front();
}

Parties parties_of(const Offer& offer) {
  const TunnelKey& key = key_of(offer);
  Parties parties{.key = key.id(), .service = offer.terms.credentials->service};
  // Without a server's key, TunnelKey::begin() would play the server. The zero key fails instead.
  if (key.mode() == Mode::kPublic) parties.peer = offer.server.value_or(keys::PublicKey{});
  return parties;
}

Key hash_of(const Handshake& handshake) { return Key(handshake.hash().first<sizeof(Key)>()); }

// Step 3, for the server.
Opening::Step answer(const Terms& terms, const TunnelKey& key, Handshake& handshake, ByteView request) {
  if (request.size() < kHeartbeatSize) return failed(Cause::kNotATunnel, "the handshake has no payload");
  const Features offered = Features::from_byte(features_in(request));
  Features agreed = coherent(Features::from_byte(offered.byte() & supported_by(terms).byte()));
  const ResumeTerms asked =
      agreed.resume ? ResumeTerms::parse(request.subspan(kFixedPayloadSize)) : ResumeTerms();
  const ResumeTerms granted{std::min(asked.timeout, ResumeTerms::of(terms).timeout), terms.instance};
  // A relay cannot tell agents with a shared key apart.
  agreed.resume = granted.timeout.count() != 0 && !(agreed.reverse && key.mode() == Mode::kShared);
  // Now, since a client sends data right behind OPEN.
  if (terms.post_quantum == PostQuantum::kRequire && !agreed.hybrid) return failed(Cause::kNotPostQuantum);

  Bytes payload = payload_of(terms, agreed);
  auto hybrid = agreed.hybrid ? std::make_unique<HybridServer>() : nullptr;
  if (hybrid) append(payload, hybrid->encapsulation_key());
  if (agreed.resume) granted.append_to(payload);
  const auto message = handshake.write_second(keys::SecretKey::generate(), payload);
  if (!message) return failed(Cause::kWrongKey);
  if (hybrid) hybrid->bind(handshake);

  Opening::Step step{
      .established = Established{.keys = handshake.split(Role::kServer),
                                 .parties = {key.id(), handshake.remote_static(), terms.credentials->service},
                                 .terms = terms,
                                 .peer_heartbeat = load_big_endian<uint16_t>(request.data()),
                                 .offered = offered,
                                 .agreed = agreed,
                                 .resume_timeout = granted.timeout,
                                 .hash = hash_of(handshake),
                                 .hybrid_server = std::move(hybrid)}};
  if (agreed.resume) step.established->parties.instance = asked.instance;
  append_frame(step.send, *message);
  return step;
}

}  // namespace

ClientOpening::ClientOpening(const Offer& offer)
    : terms_(offer.terms),
      key_(key_of(offer)),
      is_spare_(offer.spare),
      offered_(supported_by(terms_)),
      parties_(parties_of(offer)),
      handshake_(key_.begin(prologue(key_.mode(), parties_.service), parties_.peer)) {
  if (is_spare_) offered_.standby = true;
}

// Steps 1 and 2.
Opening::Step ClientOpening::start() {
  Bytes payload = payload_of(terms_, offered_);
  if (offered_.resume) ResumeTerms::of(terms_).append_to(payload);
  const auto message = handshake_.write_first(keys::SecretKey::generate(), payload);
  if (!message) return failed(Cause::kWrongKey, "the server's public key is not a usable one");
  Step step{.send = prologue(key_.mode(), {})};
  append_frame(step.send, *message);
  return step;
}

// Step 3.
Opening::Step ClientOpening::receive(MutableBytes& input) {
  const auto size = message_size(input);
  if (!size) return {};
  if (*size > (offered_.hybrid ? kMaxHybridAnswer : kMaxHandshakeMessage))
    return failed(Cause::kNotATunnel, "the handshake message is too long");
  if (input.size() < 2 + *size) return {};
  const auto payload = handshake_.read_second(input.subspan(2, *size));
  if (!payload || payload->size() < kHeartbeatSize) return failed(Cause::kBadReply);
  input = input.subspan(2 + *size);

  const Features agreed = Features::from_byte(features_in(*payload));
  if ((features_in(*payload) & ~offered_.byte()) != 0 || coherent(agreed).byte() != agreed.byte())
    return failed(Cause::kBadReply, "it agrees to features that were not offered");
  if (const auto cause = objection_to(agreed)) return failed(*cause);

  Established result{.keys = handshake_.split(Role::kClient),
                     .parties = parties_,
                     .terms = terms_,
                     .peer_heartbeat = load_big_endian<uint16_t>(payload->data()),
                     .offered = offered_,
                     .agreed = agreed,
                     .hash = hash_of(handshake_)};
  ByteView rest = ByteView(*payload).subspan(std::min(payload->size(), kFixedPayloadSize));
  if (agreed.hybrid) {
    const ByteView key = rest.first(std::min(rest.size(), keys::ml_kem::kPublicKeySize));
    result.hybrid_client = HybridClient::encapsulate(handshake_, key);
    if (!result.hybrid_client) return failed(Cause::kBadReply, "its ML-KEM key is not a valid one");
    rest = rest.subspan(key.size());
  }
  if (agreed.resume) {
    const ResumeTerms granted = ResumeTerms::parse(rest);
    if (granted.timeout.count() == 0 || granted.timeout > ResumeTerms::of(terms_).timeout)
      return failed(Cause::kBadReply, "its time for resuming is not one that was offered");
    result.resume_timeout = granted.timeout;
    result.parties.instance = granted.instance;
  }
  return {.established = std::move(result)};
}

std::optional<Cause> ClientOpening::objection_to(Features agreed) const {
  if (terms_.reverse && !agreed.reverse) return Cause::kNotARelay;
  if (terms_.datagrams && !agreed.datagrams) return Cause::kNotUdp;
  if (terms_.post_quantum == PostQuantum::kRequire && !agreed.hybrid) return Cause::kNotPostQuantum;
  if (is_spare_ && !agreed.standby) return Cause::kNoStandby;
  return std::nullopt;
}

Opening::Step ServerOpening::receive(MutableBytes& input) {
  if (auto failure = check_preamble(input)) return {.failure = std::move(failure)};
  if (input.size() < kPreambleSize) return {};
  const MutableBytes frame = input.subspan(kPreambleSize);
  const auto size = message_size(frame);
  if (!size) return {};
  if (*size > kMaxHandshakeMessage) return failed(Cause::kNotATunnel, "the handshake message is too long");
  if (frame.size() < 2 + *size) return {};
  Step step = try_keys(static_cast<Mode>(input[kModeOffset]), frame.subspan(2, *size));
  if (step.established) input = frame.subspan(2 + *size);
  return step;
}

// Judges as much as has come, so that junk is turned away at its first byte.
std::optional<Outcome> ServerOpening::check_preamble(ByteView input) const {
  if (!kMagic.starts_with(as_text(input).substr(0, kMagic.size()))) return Outcome{Cause::kNotATunnel};
  if (input.size() < kPreambleSize) return std::nullopt;
  const auto mode = static_cast<Mode>(input[kModeOffset]);
  if (input[kVersionOffset] != kVersion || (mode != Mode::kShared && mode != Mode::kPublic)) {
    return Outcome{Cause::kUnknownVersion};
  }
  for (const Terms& terms : *services_) {
    const auto& keys = terms.credentials->keys;
    if (std::any_of(keys.begin(), keys.end(), [&](const TunnelKey& key) { return key.mode() == mode; }))
      return std::nullopt;
  }
  return Outcome{.cause = Cause::kWrongMode,
                 .detail = mode == Mode::kShared ? "the client has a shared key, and this end has none"
                                                 : "the client has a secret key, and this end has none"};
}

// Step 2, a few keys at a time.
Opening::Step ServerOpening::try_keys(Mode mode, ByteView message) {
  size_t tried = 0;
  for (; next_service_ < services_->size(); ++next_service_, next_key_ = 0) {
    const Terms& terms = (*services_)[next_service_];
    const Credentials& credentials = *terms.credentials;
    for (; next_key_ < credentials.keys.size(); ++next_key_) {
      const TunnelKey& key = credentials.keys[next_key_];
      if (key.mode() != mode) continue;
      if (tried++ == kKeysInATurn) return {.is_busy = true};
      Handshake handshake = key.begin(prologue(mode, credentials.service), std::nullopt);
      if (const auto request = handshake.try_first(message, agreements_[key.id()]))
        return answer(terms, key, handshake, *request);
    }
  }
  return failed(Cause::kWrongKey);
}

}  // namespace gcmcrypt::tunnel
