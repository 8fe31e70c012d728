// What an end brings to a handshake, and what it learns there.
#pragma once

#include <memory>
#include <string>

#include "tunnel/noise.h"
#include "tunnel/timing.h"

namespace gcmcrypt::tunnel {

enum class Mode : uint8_t { kShared = 1, kPublic = 2 };

// Tells keys apart without revealing them.
using KeyId = std::array<uint8_t, 32>;

// A random name for one run of a daemon, which lasts across its upgrades.
using InstanceId = std::array<uint8_t, 16>;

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
  // Null if there is none.
  const TunnelKey* find(const KeyId& id) const;

  std::vector<TunnelKey> keys;  // at least one; a client uses the first
  std::string service = {};
};

enum class PostQuantum { kPrefer, kRequire, kOff };

struct Terms {
  std::shared_ptr<const Credentials> credentials;
  Timeouts timeouts = {};
  PostQuantum post_quantum = PostQuantum::kPrefer;
  bool standby = false;  // a client offers STANDBY, even on a link that is no spare; a server agrees to it
  bool reverse = false;  // a client is an agent, and a server a relay. Implies `standby`
  bool echo = false;     // offers ECHO or agrees to it, and gives up on an OPEN that nothing acknowledges
  Duration resume_timeout{};  // unless 0, offers RESUME or agrees to it. Implies `echo`
  InstanceId instance{};
  bool ports = false;      // with `reverse`, offers PORTS or agrees to it
  bool reuse = false;      // with STANDBY, offers REUSE or agrees to it. The owner must Flow::take_spare()
  uint64_t edition = 0;    // the owner's name for these terms, which their links keep
  bool datagrams = false;  // a client insists on DATAGRAMS, and a server agrees to it
};

// What a listener answers to: at least one. They are tried in order, and share the first's handshake timeout.
using Services = std::shared_ptr<const std::vector<Terms>>;

// One attempt by a client.
struct Offer {
  Terms terms;
  // With a secret key. A handshake names one server key. A client that lists several offers the next after
  // Cause::kRefused.
  std::optional<keys::PublicKey> server = {};
  bool spare = false;             // sends STANDBY in place of OPEN, as an agent always does
  std::optional<KeyId> key = {};  // which of ours to use, if not the first
};

struct Features {
  static Features from_byte(uint8_t byte);
  uint8_t byte() const;

  bool hybrid = false;
  bool standby = false;
  bool reverse = false;
  bool echo = false;
  bool resume = false;
  bool ports = false;
  bool reuse = false;
  bool datagrams = false;
};

// Who a handshake was between.
struct Parties {
  bool operator==(const Parties&) const = default;

  KeyId key{};                               // the key of ours that the handshake used
  std::optional<keys::PublicKey> peer = {};  // none in shared mode
  std::string service = {};
  InstanceId instance{};  // the peer's, with RESUME
};

}  // namespace gcmcrypt::tunnel
