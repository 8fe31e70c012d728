// What a daemon passes to the program that replaces it. Descriptors go by number, and
// nothing here touches one. To add a field, give it a default here and a name in state_format.cpp.
#pragma once

#include "daemon/config/config.h"
#include "daemon/datagrams/saved.h"
#include "daemon/peers/counters.h"
#include "daemon/peers/presence.h"
#include "net/destination.h"

namespace gcmcrypt::daemon {

// A program reads its own version, and that of the release before.
using tunnel::kStateVersion;

struct SavedListener {
  std::string endpoint = {};  // as Endpoint::text() has it
  int socket = -1;
  std::string path = {};  // that the daemon has bound and must remove, with that file's identity
  uint64_t device = 0;
  uint64_t inode = 0;
};

// A socket from systemd, whether or not anything listens on it.
struct SavedActivation {
  std::string name = {};
  int socket = -1;
};

struct SavedTunnel {
  std::string name = {};
  TunnelMode mode = TunnelMode::kServer;
  Totals totals = {};
  std::vector<tunnel::FinishedFlow> finished_flows = {};
  std::optional<SavedSources> sources = {};  // of a UDP tunnel
  Sightings sightings = {};
};

struct SavedConnection {
  enum class Kind : uint8_t {
    kApplication,
    kWire,
    kProxiedWire,  // its PROXY header has yet to end, and `state` is what has come of it
    kSocks,        // an application that names its agent
  };

  Kind kind = Kind::kApplication;
  uint64_t serial = 0;
  size_t tunnel = 0;          // among the saved ones
  std::string port = {};      // of a wire that has yet to name its service
  std::string group = {};     // the PeerId of its wire, if it has one
  net::Address address = {};  // for logs
  net::Address server = {};   // that an application's link goes to
  tunnel::Origin origin = {};
  tunnel::Duration age = {};
  tunnel::Traffic traffic = {};
  size_t tries = 0;
  bool is_admitted = false;
  bool is_reported = false;
  SecretBytes state = {};  // a tunnel::SavedFlow, encoded
  int wire = -1;
  int application = -1;
  std::string endpoint = {};                 // that a client dialled, if it can resume
  std::optional<CarrierState> carrier = {};  // in place of `application`
  Bytes socks_request = {};                  // or what has come of it
};

struct SavedState {
  // Every one that is named here.
  std::vector<int> descriptors() const;

  std::string note = {};
  uint64_t next_serial = 0;
  std::vector<SavedListener> listeners = {};
  std::vector<SavedActivation> activations = {};
  std::vector<SavedTunnel> tunnels = {};
  std::vector<SavedConnection> connections = {};
  net::Destination::Answers answers = {};
  std::optional<tunnel::InstanceId> instance = {};
};

// Of the bytes of a sockaddr. Throws Failure::kDamaged.
net::Address address_in(ByteView bytes);

}  // namespace gcmcrypt::daemon
