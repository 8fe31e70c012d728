// Steps 1 to 3 of docs/tunnel-protocol.md: the preamble and the two handshake messages.
#pragma once

#include <memory>

#include "tunnel/noise.h"
#include "tunnel/outcome.h"

namespace gcmcrypt::tunnel {

inline constexpr size_t kPreambleSize = 6;
inline constexpr size_t kMaxHandshakeMessage = 256;

enum class Mode : uint8_t { kShared = 1, kPublic = 2 };

// Tells keys apart without revealing them.
using KeyId = std::array<uint8_t, 32>;

// A key of either kind, ready for handshakes.
class TunnelKey {
 public:
  explicit TunnelKey(const keys::SharedKey& key);
  explicit TunnelKey(const keys::SecretKey& key);

  Mode mode() const { return secret_ ? Mode::kPublic : Mode::kShared; }
  const KeyId& id() const { return id_; }
  // A client with a secret key names its server; a server names nobody.
  Handshake begin(ByteView prologue, const std::optional<keys::PublicKey>& server) const;

 private:
  std::optional<keys::SecretKey> secret_;
  Key psk_;
  KeyId id_;
};

struct Credentials {
  std::vector<TunnelKey> keys;            // at least one; a client uses the first
  std::optional<keys::PublicKey> server;  // for a client with a secret key
  std::string service;
};

// Who is at the other end.
struct Identity {
  KeyId key{};                          // the key of ours that the handshake used
  std::optional<keys::PublicKey> peer;  // none in shared mode
};

struct Established {
  TransportKeys keys;
  Identity identity;
  uint16_t peer_heartbeat = 0;  // the peer wants a record this often, in seconds
};

class Opening {
 public:
  // What to do next. With neither a failure nor a result, more input is needed.
  struct Step {
    Bytes send = {};
    std::optional<Outcome> failure = {};
    std::optional<Established> established = {};
  };

  Opening(Role role, std::shared_ptr<const Credentials> credentials, uint16_t heartbeat);

  // A client's first bytes. A server has none.
  Step start();
  // Consumes the front of `input`, and nothing past the handshake.
  Step receive(MutableBytes& input);

 private:
  bool gather(MutableBytes& input, size_t size);
  Bytes prologue(Mode mode) const;
  std::optional<Outcome> check_preamble() const;
  Step answer_first(ByteView message);
  Step accept_second(ByteView message);

  Role role_;
  std::shared_ptr<const Credentials> credentials_;
  std::array<uint8_t, 2> payload_;
  std::optional<Handshake> client_handshake_;
  Bytes received_;
};

}  // namespace gcmcrypt::tunnel
