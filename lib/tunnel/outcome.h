// How a connection ended.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gcmcrypt::tunnel {

// The values are those on the wire.
enum class AbortReason : uint8_t {
  kOther,
  kTargetUnreachable,
  kApplicationReset,
  kShuttingDown,
  kIdle,
  kKeyRevoked,
  kNotAuthorised,
  kOverloaded,
  kRetired,       // a spare was given up
  kIncompatible,  // a relay was dialled by a client that is no agent
  kUnknownFlow,   // the answer to a RESUME that is not accepted
  kPortRefused,   // an agent has no target for the port that OPEN names
  kOnlyUdp,       // a UDP tunnel was dialled by one that carries streams
};
inline constexpr size_t kAbortReasons = 13;

// Whether an ABORT that comes before READY promises that no byte has reached a target.
bool allows_retry(AbortReason reason);

enum class Cause : uint8_t {
  kClean,
  kHealthCheck,  // the client closed without sending a byte

  // The opening failed.
  kUnreachable,  // the client could not connect to the server
  kNotATunnel,
  kUnknownVersion,
  kWrongMode,  // the server has no key of the kind that the client used
  kWrongKey,
  kRefused,  // the server closed before message 2
  kBadReply,
  kBadOpen,  // what a replay looks like
  kHandshakeCut,
  kHandshakeTimeout,
  kNotPostQuantum,  // this end requires HYBRID, and the other has not got it
  kNoStandby,       // a spare's server does not agree to STANDBY
  kNotARelay,       // an agent's server does not agree to REVERSE
  kNotUdp,          // a UDP tunnel's server does not agree to DATAGRAMS
  kSocksRefused,    // a relay cannot serve what an application asks for
  kEvicted,

  // The connection aborted.
  kAbortedHere,
  kAbortedByPeer,
  kProtocolError,
  kSilence,
  kInternalError,  // such as running out of memory
  kWireLost,
};
inline constexpr size_t kCauses = static_cast<size_t>(Cause::kWireLost) + 1;

struct Outcome {
  bool has_reason() const { return cause == Cause::kAbortedHere || cause == Cause::kAbortedByPeer; }
  bool is_dead_wire() const { return cause == Cause::kWireLost || cause == Cause::kSilence; }
  bool is_abort(AbortReason which) const { return has_reason() && reason == which; }
  bool is_peers(AbortReason which) const { return cause == Cause::kAbortedByPeer && reason == which; }

  Cause cause = Cause::kClean;
  AbortReason reason = AbortReason::kOther;
  std::string detail = {};  // safe to print
};

// Words for metrics, such as "wrong_key".
std::string_view label(Cause cause);
std::string_view label(AbortReason reason);
std::optional<Cause> cause_labelled(std::string_view label);

// The system's words for an errno value, or none for 0.
std::string error_text(int error);

// One line for people.
std::string describe(const Outcome& outcome);

}  // namespace gcmcrypt::tunnel
