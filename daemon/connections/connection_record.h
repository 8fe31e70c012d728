// What the connection log, `status --connections` and `peers` say of one connection.
#pragma once

#include "daemon/log.h"
#include "tunnel/terms.h"

namespace gcmcrypt::daemon {

class TunnelState;

struct ConnectionRecord {
  // They point into this record.
  Fields fields() const {
    return {{"id", id},
            {"tunnel", tunnel},
            {"peer", peer},
            {"address", address},
            {"sent", sent},
            {"received", received},
            {"duration", std::chrono::duration<double>(duration).count()},
            {"outcome", outcome},
            {"post_quantum", post_quantum},
            {"key", key},
            {"resumes", resumes}};
  }

  uint64_t id = 0;  // lasts across an upgrade
  std::string tunnel = {};
  std::string peer = {};     // its name, else its key; empty with a shared key. Not yet safe to print
  std::string key = {};      // the key of ours that it uses
  std::string address = {};  // the caller's, or at an agent the relay's
  uint64_t sent = 0;         // application bytes into the tunnel
  uint64_t received = 0;
  std::chrono::milliseconds duration{};
  std::string outcome = {};  // "clean", or a failure's label in the metrics; empty while it is open
  bool post_quantum = false;
  uint64_t resumes = 0;
};

// A spare or an open connection, with a peer that has a public key.
struct WireRecord {
  const TunnelState* tunnel;
  keys::PublicKey peer;
  tunnel::KeyId key;  // of ours
  bool is_connection;
  bool is_spare;  // and not in doubt
};

}  // namespace gcmcrypt::daemon
