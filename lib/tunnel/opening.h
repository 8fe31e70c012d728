// The preamble and the two handshake messages of docs/tunnel-protocol.md, and the agreement on features.
#pragma once

#include <map>

#include "tunnel/hybrid.h"
#include "tunnel/outcome.h"
#include "tunnel/terms.h"

namespace gcmcrypt::tunnel {

inline constexpr size_t kPreambleSize = 6;
inline constexpr size_t kMaxHandshakeMessage = 256;
inline constexpr size_t kMaxHybridAnswer = 2048;

struct Established {
  TransportKeys keys;
  Parties parties;
  Terms terms;                  // a server's are those of the service that was asked for
  uint16_t peer_heartbeat = 0;  // the peer wants a record this often, in seconds
  Features offered = {};
  Features agreed = {};
  Duration resume_timeout{};  // as agreed
  Key hash = {};
  // With HYBRID, one of these.
  std::optional<HybridClient> hybrid_client = {};
  std::unique_ptr<HybridServer> hybrid_server = {};
};

class Opening {
 public:
  // What to do next. With neither a failure nor a result, receive() must be given the same input again: once
  // there is more of it or, if `is_busy`, when others have had their turn.
  struct Step {
    Bytes send = {};
    std::optional<Outcome> failure = {};
    std::optional<Established> established = {};
    bool is_busy = false;
  };

  virtual ~Opening() = default;

  // `input` is all that has come. What a result leaves of it is past the handshake.
  virtual Step receive(MutableBytes& input) = 0;
};

class ClientOpening final : public Opening {
 public:
  explicit ClientOpening(const Offer& offer);

  // The first bytes.
  Step start();
  Step receive(MutableBytes& input) override;

  const Parties& parties() const { return parties_; }
  Features offered() const { return offered_; }

 private:
  std::optional<Cause> objection_to(Features agreed) const;

  Terms terms_;
  const TunnelKey& key_;
  bool is_spare_;
  Features offered_;
  Parties parties_;
  Handshake handshake_;
};

class ServerOpening final : public Opening {
 public:
  explicit ServerOpening(Services services) : services_(std::move(services)) {}

  Step receive(MutableBytes& input) override;

 private:
  std::optional<Outcome> check_preamble(ByteView input) const;
  Step try_keys(Mode mode, ByteView message);

  Services services_;
  size_t next_service_ = 0;
  size_t next_key_ = 0;
  // Each key's X25519 with the client's ephemeral key, which is the same under every service.
  std::map<KeyId, std::optional<Key>> agreements_;
};

}  // namespace gcmcrypt::tunnel
