#include "tunnel/opening.h"

#include <algorithm>

#include "keys/derive.h"

namespace gcmcrypt::tunnel {
namespace {

constexpr std::string_view kMagic = "GCMT";
constexpr uint8_t kVersion = 1;
constexpr size_t kVersionOffset = 4;
constexpr size_t kModeOffset = 5;

Opening::Step failed(Cause cause, std::string detail = {}) {
  return {.failure = Outcome{.cause = cause, .detail = std::move(detail)}};
}

void append_frame(Bytes& to, ByteView message) {
  append(to, big_endian(static_cast<uint16_t>(message.size())));
  append(to, message);
}

Established establish(Role role, const Handshake& handshake, const TunnelKey& key, ByteView payload) {
  return {handshake.split(role),
          {key.id(), handshake.remote_static()},
          load_big_endian<uint16_t>(payload.data())};
}

}  // namespace

TunnelKey::TunnelKey(const keys::SharedKey& key) {
  keys::hkdf_sha256(key.bytes, {}, as_bytes("gcmcrypt/v1/tunnel"), psk_);
  id_ = keys::sha256({as_bytes("gcmcrypt/v1/key-id"), psk_});
}

TunnelKey::TunnelKey(const keys::SecretKey& key) : secret_(key), id_(key.public_key().bytes) {}

Handshake TunnelKey::begin(ByteView prologue, const std::optional<keys::PublicKey>& server) const {
  if (!secret_) return Handshake::shared(prologue, psk_);
  return server ? Handshake::public_client(prologue, *secret_, *server)
                : Handshake::public_server(prologue, *secret_);
}

Opening::Opening(Role role, std::shared_ptr<const Credentials> credentials, uint16_t heartbeat)
    : role_(role), credentials_(std::move(credentials)), payload_(big_endian(heartbeat)) {}

Bytes Opening::prologue(Mode mode) const {
  Bytes bytes(kMagic.begin(), kMagic.end());
  bytes.push_back(kVersion);
  bytes.push_back(static_cast<uint8_t>(mode));
  append(bytes, as_bytes(credentials_->service));
  return bytes;
}

// Steps 1 and 2, for the client.
Opening::Step Opening::start() {
  if (role_ == Role::kServer) return {};
  const TunnelKey& key = credentials_->keys.front();
  Bytes send = prologue(key.mode());
  // Without a server's key, begin() would play the server. The zero key fails instead.
  Handshake& handshake =
      client_handshake_.emplace(key.begin(send, credentials_->server.value_or(keys::PublicKey{})));
  const auto message = handshake.write_first(keys::SecretKey::generate(), payload_);
  if (!message) return failed(Cause::kWrongKey, "the server's public key is not a usable one");
  send.resize(kPreambleSize);
  append_frame(send, *message);
  return {.send = std::move(send)};
}

// Moves input to received_ until that has `size` bytes.
bool Opening::gather(MutableBytes& input, size_t size) {
  if (received_.size() < size) {
    const size_t taken = std::min(size - received_.size(), input.size());
    append(received_, input.first(taken));
    input = input.subspan(taken);
  }
  return received_.size() >= size;
}

Opening::Step Opening::receive(MutableBytes& input) {
  const size_t frame = role_ == Role::kServer ? kPreambleSize : 0;
  if (role_ == Role::kServer) {
    const bool whole = gather(input, kPreambleSize);
    if (auto failure = check_preamble()) return {.failure = std::move(failure)};
    if (!whole) return {};
  }
  if (!gather(input, frame + 2)) return {};
  const size_t size = load_big_endian<uint16_t>(&received_[frame]);
  if (size > kMaxHandshakeMessage) return failed(Cause::kNotATunnel, "the handshake message is too long");
  if (!gather(input, frame + 2 + size)) return {};
  const ByteView message = ByteView(received_).last(size);
  return role_ == Role::kServer ? answer_first(message) : accept_second(message);
}

// Judges as much as has come, so that junk is turned away at its first byte.
std::optional<Outcome> Opening::check_preamble() const {
  if (!kMagic.starts_with(as_text(received_).substr(0, kMagic.size()))) return Outcome{Cause::kNotATunnel};
  if (received_.size() < kPreambleSize) return std::nullopt;
  const auto mode = static_cast<Mode>(received_[kModeOffset]);
  if (received_[kVersionOffset] != kVersion || (mode != Mode::kShared && mode != Mode::kPublic)) {
    return Outcome{Cause::kUnknownVersion};
  }
  const auto& keys = credentials_->keys;
  if (std::any_of(keys.begin(), keys.end(), [&](const TunnelKey& key) { return key.mode() == mode; })) {
    return std::nullopt;
  }
  return Outcome{.cause = Cause::kWrongMode,
                 .detail = mode == Mode::kShared ? "the client has a shared key, and this end has none"
                                                 : "the client has a secret key, and this end has none"};
}

// Steps 2 and 3, for the server.
Opening::Step Opening::answer_first(ByteView message) {
  const auto mode = static_cast<Mode>(received_[kModeOffset]);
  for (const TunnelKey& key : credentials_->keys) {
    if (key.mode() != mode) continue;
    Handshake handshake = key.begin(prologue(mode), std::nullopt);
    const auto payload = handshake.read_first(message);
    if (!payload) continue;
    if (payload->size() < payload_.size()) return failed(Cause::kNotATunnel, "the handshake has no payload");
    const auto answer = handshake.write_second(keys::SecretKey::generate(), payload_);
    if (!answer) break;
    Step step{.established = establish(role_, handshake, key, *payload)};
    append_frame(step.send, *answer);
    return step;
  }
  return failed(Cause::kWrongKey);
}

// Step 3, for the client.
Opening::Step Opening::accept_second(ByteView message) {
  if (!client_handshake_) return failed(Cause::kBadReply);
  Handshake& handshake = *client_handshake_;
  const auto payload = handshake.read_second(message);
  if (!payload || payload->size() < payload_.size()) return failed(Cause::kBadReply);
  return {.established = establish(role_, handshake, credentials_->keys.front(), *payload)};
}

}  // namespace gcmcrypt::tunnel
