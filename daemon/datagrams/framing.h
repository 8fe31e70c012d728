// One end of the stream that carries a tunnel's datagrams: its frames, its acknowledgements, and how much may
// be under way. It has no sockets and no clock. docs/tunnel-protocol.md specifies the bytes.
#pragma once

#include "tunnel/archive.h"
#include "tunnel/terms.h"

namespace gcmcrypt::daemon {

inline constexpr size_t kLargestDatagram = 65'507;
inline constexpr size_t kDatagramHeader = 10;
// How long datagrams may wait, in a socket for the wire or on the wire itself.
inline constexpr tunnel::Duration kLongestQueue{100};

struct Datagram {
  uint64_t source = 0;
  ByteView payload = {};
};

void append_frame(Bytes& out, Datagram datagram);

class Framing {
 public:
  static constexpr uint64_t kLeastWindow = 4 * kKiB;
  static constexpr uint64_t kLargestWindow = 16 * kMiB;

  // The peer's HELLO, once that has come.
  const std::optional<tunnel::InstanceId>& peer() const { return peer_; }
  // Adds the datagrams that `bytes` complete, which stay valid until the next call. Returns the rule that the
  // peer has broken, if any.
  std::string_view receive(ByteView bytes, tunnel::Time now, std::vector<Datagram>& datagrams);
  uint64_t owed() const { return received_ - told_; }
  void append_ack(Bytes& out);

  bool has_sent() const { return sent_ != 0; }
  // Of any frames but acknowledgements.
  void note_sent(size_t size, tunnel::Time now);
  uint64_t acknowledged() const { return acknowledged_; }
  uint64_t in_flight() const { return sent_ - acknowledged_; }
  // How much the next write may have, so that nothing queues for long. Its last datagram may exceed that.
  size_t room(tunnel::Time now) const;

  friend void fields(tunnel::Archive& field, Framing& framing);

 private:
  // The latest bytes of one write, whose acknowledgement is being timed.
  struct Probe {
    uint64_t end = 0;
    uint64_t in_flight = 0;
    tunnel::Time sent_at{};
  };

  std::string_view take(ByteView frame, tunnel::Time now, std::vector<Datagram>& datagrams);
  void fit_window(const Probe& probe, tunnel::Time now);

  std::optional<tunnel::InstanceId> peer_;
  Bytes unfinished_;
  Bytes finished_;
  uint64_t received_ = 0;
  uint64_t told_ = 0;
  uint64_t sent_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t window_ = 64 * kKiB;
  tunnel::Duration round_trip_ = std::chrono::seconds(1);  // with no queue
  std::optional<Probe> probe_;
};

}  // namespace gcmcrypt::daemon
