// RESUME: what lets a flow go on over another link. docs/tunnel-protocol.md has the rules.
#pragma once

#include <deque>

#include "tunnel/outcome.h"
#include "tunnel/terms.h"

namespace gcmcrypt::tunnel {

using FlowId = std::array<uint8_t, 16>;

// What each flow may send, keep and hold, whatever its thread's budget says.
inline constexpr size_t kLeastWindow = 64 * kKiB;
inline constexpr size_t kLargestWindow = 16 * kMiB;

// The body of ACK. A position counts each byte of DATA, then END, then DONE.
struct Ack {
  static constexpr size_t kSize = 16;
  static Ack parse(ByteView body);
  Bytes body() const;

  uint64_t received = 0;
  uint64_t limit = kLeastWindow;  // on the bytes of DATA
};

// The body of RESUME.
struct ResumeRequest {
  static constexpr size_t kSize = sizeof(FlowId) + sizeof(uint64_t) + Ack::kSize + sizeof(Key);
  static ResumeRequest parse(ByteView body);

  FlowId id{};
  uint64_t attempt = 0;
  Ack ack;
  Key mac;
};

inline constexpr size_t kResumedSize = Ack::kSize + sizeof(Key);

// Who may resume a flow, and how they prove it.
struct Ticket {
  static constexpr size_t kReadySize = sizeof(FlowId) + sizeof(Key);

  // The bodies of READY, RESUME and RESUMED. `hash` is that of the new link's handshake.
  SecretBytes ready() const;
  void read_ready(ByteView body);
  Bytes resume(uint64_t attempt, Ack ack, ByteView hash) const;
  Bytes resumed(Ack ack, ByteView hash) const;
  // Whether it is for this flow, has the right MAC, and is later than any before.
  bool admits(const ResumeRequest& request, ByteView hash) const;

  FlowId id{};
  Key secret;
  Parties parties;
  bool is_hybrid = false;
  uint64_t attempts = 0;  // the highest that was sent, or accepted
};

struct SendWindow {
  // False if `ack` goes back, or covers more than `most`.
  [[nodiscard]] bool take(Ack ack, uint64_t most);
  uint64_t unacknowledged_bytes() const { return bytes - std::min(bytes, peer.received); }

  uint64_t bytes = 0;  // read from the application
  uint64_t next = 0;   // the first position that the present link has not been given
  Ack peer;            // the latest
};

// In these calls, `count` is the position to acknowledge, and `backlog` what the application has yet to take.
struct ReceiveWindow {
  uint64_t delivered(size_t backlog) const { return bytes - std::min<uint64_t>(bytes, backlog); }
  // Brings `ack_time` forward, as far as there is news for the peer.
  void schedule_ack(uint64_t count, size_t backlog, Time now);
  // The next acknowledgement. It grants at most `allowance` beyond what is delivered.
  Ack acknowledge(uint64_t count, size_t backlog, size_t allowance);
  // The peer has reached the limit, though the application keeps up.
  void grow(Time now);

  uint64_t bytes = 0;
  Ack told;  // the latest
  uint64_t delivered_when_told = 0;
  uint64_t size = kLeastWindow;
  uint64_t grown_at = 0;
  Time ack_time = kNever;
};

struct Resumption {
  enum class Stage : uint8_t {
    kUnconfirmed,  // the opener has yet to get READY, or the answerer its acknowledgement
    kResumable,
    kOver,
  };

  Stage stage = Stage::kUnconfirmed;
  Ticket ticket;
  SendWindow out;
  ReceiveWindow in;
  Duration timeout{};
  Time suspended_since = kNever;
  Time deadline = kNever;  // for another link
  uint64_t resumes = 0;
  uint8_t setbacks = 0;  // wires given up in doubt since the last progress
};

// What an answerer keeps of a flow whose end the opener may have missed.
struct FinishedFlow {
  Ticket ticket;
  Ack ack;
  uint64_t sent = 0;  // with DONE
  Outcome outcome;
  Time forget_at{};
};

// It holds a bounded number, and forgets the oldest first.
class FinishedFlows {
 public:
  static constexpr size_t kCapacity = 4096;

  void remember(FinishedFlow flow);
  // Wipes the secrets of those whose time is up. The owner calls it regularly.
  void forget_expired(Time now);
  // Null if there is none. It is valid until the next change.
  FinishedFlow* find(const FlowId& id, Time now);
  std::vector<FinishedFlow> all() const { return {flows_.begin(), flows_.end()}; }

 private:
  std::deque<FinishedFlow> flows_;
};

}  // namespace gcmcrypt::tunnel
