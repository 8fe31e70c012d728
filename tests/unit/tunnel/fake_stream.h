// Connected streams in memory that behave as TCP does where it matters: writes are partial, bytes are
// in flight for a while, and a reset destroys those.
#pragma once

#include <algorithm>
#include <cerrno>
#include <functional>

#include "tunnel/flow.h"

namespace gcmcrypt::tunnel {

// One direction.
struct Pipe {
  size_t in_flight() const { return written.size() - arrived; }
  size_t unread() const { return arrived - taken; }
  bool has_room() const { return written.size() - taken < capacity; }
  bool has_ended() const { return shut_down && in_flight() == 0; }
  void arrive() { arrived = written.size(); }
  void destroy() {
    was_reset = !has_ended();
    written.resize(arrived);
    refuses_writes = true;
  }

  size_t capacity = SIZE_MAX;
  Bytes written;  // ever
  size_t arrived = 0;
  size_t taken = 0;
  bool shut_down = false;
  bool was_reset = false;
  bool refuses_writes = false;
};

class FakeStream final : public Stream {
 public:
  FakeStream(Pipe& input, Pipe& output) : in(input), out(output) {}

  Readiness readiness() const {
    return {in.unread() != 0 || in.has_ended() || in.was_reset, out.has_room() || out.refuses_writes};
  }

  Transfer read(std::span<const MutableBytes> pieces) override {
    if (in.unread() == 0)
      return in.was_reset ? Transfer{.error = ECONNRESET} : Transfer{.end = in.has_ended()};
    const size_t most = std::min(in.unread(), limit());
    size_t size = 0;
    for (const MutableBytes piece : pieces) {
      const size_t part = std::min(piece.size(), most - size);
      std::copy_n(in.written.data() + in.taken + size, part, piece.begin());
      size += part;
    }
    in.taken += size;
    return {size};
  }

  Transfer write(std::span<const ByteView> pieces) override {
    if (out.refuses_writes) return {.error = EPIPE};
    const size_t most = std::min(out.capacity - (out.written.size() - out.taken), limit());
    size_t size = 0;
    for (const ByteView piece : pieces) {
      const size_t part = std::min(piece.size(), most - size);
      append(out.written, piece.first(part));
      size += part;
    }
    return {size};
  }

  int shut_down() override {
    if (out.refuses_writes) return ENOTCONN;
    out.shut_down = true;
    return 0;
  }

  size_t unread() override { return in.unread(); }
  bool is_sending() override { return out.in_flight() != 0; }

  size_t room() override { return out.capacity - std::min(out.capacity, out.written.size() - out.taken); }
  size_t unsent() override { return out.in_flight(); }
  bool was_reset() override { return in.was_reset; }
  void mark_whole() override { whole = true; }

  void close() override {
    closed = true;
    if (!whole || in.unread() != 0) return reset();
    if (!out.refuses_writes) out.shut_down = true;
    in.refuses_writes = true;
  }

  void reset() {
    if (!out.refuses_writes) out.destroy();
    in.refuses_writes = true;
  }

  Pipe& in;
  Pipe& out;
  std::function<size_t()> limit = [] { return SIZE_MAX; };  // of one call
  bool whole = false;
  bool closed = false;
};

struct StreamPair {
  Pipe forth;
  Pipe back;
  FakeStream near{back, forth};
  FakeStream far{forth, back};
};

// Closing a wire never resets it.
struct WirePair : StreamPair {
  WirePair() { near.whole = far.whole = true; }
};

// What the flow waits for and can have.
inline Events ready_events(const Flow& flow, const FakeStream& wire, const FakeStream& application) {
  const auto both = [](Readiness a, Readiness b) { return Readiness{a.read && b.read, a.write && b.write}; };
  return {both(flow.interest().wire, wire.readiness()),
          both(flow.interest().application, application.readiness())};
}

// By way of its bytes, as in an upgrade.
inline SavedFlow saved(const Flow& flow, Time now) {
  return decode<SavedFlow>(encode(flow.save(), now), now);
}

inline bool any(Events events) { return events.wire != Readiness{} || events.application != Readiness{}; }

inline std::shared_ptr<const Credentials> shared_credentials() {
  return std::make_shared<const Credentials>(Credentials{{TunnelKey(keys::SharedKey{})}});
}

inline Services one_service(const Terms& terms) {
  return std::make_shared<const std::vector<Terms>>(1, terms);
}

}  // namespace gcmcrypt::tunnel
