// Which of a tunnel's peers are online, and when and where each was last seen. All threads share it.
#pragma once

#include <map>
#include <mutex>

#include "daemon/peers/ids.h"
#include "tunnel/timing.h"

namespace gcmcrypt::daemon {

struct Sighting {
  std::string name = {};  // not safe to print
  net::Address address = {};
  uint64_t time = 0;  // in seconds since 1970
  bool is_online = false;
};
// By the bytes of a PeerId.
using Sightings = std::map<std::string, Sighting>;

class Presence {
  using Clock = std::chrono::steady_clock;
  struct Record {
    Sighting sighting = {};
    size_t wires = 0;
    Clock::time_point leaves_at = {};  // if it has no wire by then
  };

 public:
  // A working wire, which keeps its peer online for as long as this lives, and then for a few seconds: the
  // next wire may be on its way.
  class Wire {
   public:
    Wire(Presence& presence, const PeerId& peer, Sighting sighting);
    Wire(const Wire&) = delete;
    Wire& operator=(const Wire&) = delete;
    ~Wire();

    bool brought_peer_online() const { return brought_peer_online_; }
    // How it ended. No wire is expected after one that is lost.
    void note_end(tunnel::Duration silence, bool is_lost) {
      silence_ = silence;
      is_lost_ = is_lost;
    }

   private:
    Presence& presence_;
    Record* record_;
    tunnel::Duration silence_{};
    bool is_lost_ = false;
    bool brought_peer_online_;
  };

  // Takes those offline whose time is up, and returns them. Nobody goes offline otherwise.
  std::vector<Sighting> take_leavers();
  bool is_online(const PeerId& peer) const;
  size_t online() const;
  Sightings sightings() const;
  // After an upgrade, when every spare is dialled anew.
  void restore(const Sightings& sightings);

 private:
  mutable std::mutex mutex_;
  std::map<PeerId, Record> records_;
  size_t online_ = 0;
  size_t with_wires_ = 0;
};

// That an agent has come or gone.
void log_presence(const std::string& tunnel, const Sighting& sighting);

}  // namespace gcmcrypt::daemon
