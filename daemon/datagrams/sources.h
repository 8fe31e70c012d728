// The plaintext side of a UDP tunnel: its sockets, and the sources that use them. It outlasts wires and
// reloads. All threads share it, and its lock is never held while datagrams are sent or received.
#pragma once

#include "daemon/datagrams/saved.h"
#include "daemon/datagrams/source_table.h"
#include "daemon/peers/counters.h"

namespace gcmcrypt::daemon {

// One carrier's way to the sources.
struct Tap {
  std::shared_ptr<SocketSet> sockets;
  std::string peer = {};
  std::string opener = {};            // its key and instance, once its HELLO has come
  size_t largest = kLargestDatagram;  // in the latest batch
  size_t turn = 0;
};

class Sources {
 public:
  virtual ~Sources() = default;

  size_t size() const;
  const tunnel::InstanceId& instance() const { return instance_; }

  // For the main thread.
  virtual void configure(const Tunnel& tunnel);
  // Forgets the sources that are idle, or lead nowhere.
  void sweep();
  virtual void close();
  SavedSources save() const;
  // Takes over the descriptors.
  void restore(const SavedSources& saved);

  // For carriers.
  virtual std::shared_ptr<SocketSet> make_set() = 0;
  // The opener's replies take this tap from now on.
  virtual void attach(const Tap&) {}
  virtual void detach(const Tap&) {}
  // Frames what is waiting, until that makes `enough` or fills `room`. Returns whether nothing is left.
  bool collect(Tap& tap, Bytes& out, size_t enough, size_t room);
  void discard(Tap& tap, DropReason reason);
  // Returns false if a newer tap has taken the place of this one.
  bool deliver(const Tap& tap, std::span<Datagram> datagrams);

 protected:
  using Clock = Source::Clock;
  using Batch = std::span<const UdpSocket::Incoming>;

  explicit Sources(TunnelState& state);

  // These run under the lock.
  virtual std::shared_ptr<UdpSocket> socket_of(uint64_t tag) = 0;
  // Gives the id of each datagram's source, or 0.
  virtual void identify(uint64_t tag, Batch batch, std::span<uint64_t> ids) = 0;
  virtual bool is_current(const Tap&) const { return true; }
  // Null if it can have no socket.
  virtual SourcePointer source_for(const Tap& tap, uint64_t id, Clock::time_point now) = 0;
  virtual void note_error(uint64_t /*serial*/, int /*error*/) {}
  virtual void begin_sweep() {}
  // Returns whether to keep it.
  virtual bool review(Source&, Clock::time_point) { return true; }
  // Completes a saved source, and returns whether to keep it.
  virtual bool revive(Source& source, Descriptor socket) = 0;
  void make_room_for(const std::string& peer);

  void count_dropped(DropReason reason, size_t count);

  TunnelState& state_;
  mutable std::mutex mutex_;
  SourceTable table_;
  uint64_t last_serial_ = 0;

 private:
  template <class Take>
  bool read(Tap& tap, size_t enough, size_t room, const Take& take);
  Batch receive(uint64_t tag, size_t most);

  tunnel::InstanceId instance_{};
  Quota::Limits limits_;
  tunnel::Duration idle_timeout_{};
};

}  // namespace gcmcrypt::daemon
