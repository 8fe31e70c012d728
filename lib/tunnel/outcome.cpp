#include "tunnel/outcome.h"

#include <array>
#include <system_error>

namespace gcmcrypt::tunnel {
namespace {

struct Words {
  std::string_view label;
  std::string_view sentence;
};

constexpr std::array<Words, kAbortReasons> kReasonWords = {{
    {"other", "protocol error or silence"},
    {"target_unreachable", "target unreachable"},
    {"application_reset", "application reset"},
    {"shutting_down", "shutting down"},
    {"idle", "idle"},
    {"key_revoked", "key revoked"},
    {"not_authorised", "not authorised"},
    {"overloaded", "overloaded"},
    {"retired", "spare connection retired"},
    {"incompatible", "incompatible modes: a relay serves only agents"},
    {"unknown_flow", "the connection to resume is unknown"},
    {"port_refused", "the agent does not publish that port"},
    {"only_udp",
     "incompatible tunnels: the end that listens carries UDP, and the end that dials carries streams"},
}};

constexpr std::array<Words, kCauses> kCauseWords = {{
    {"clean", "closed cleanly"},
    {"health_check", "closed without a byte"},
    {"unreachable", "server unreachable"},
    {"not_a_tunnel", "not a gcmcrypt tunnel"},
    {"unknown_version", "unknown version of the tunnel protocol"},
    {"wrong_mode", "wrong kind of key"},
    {"wrong_key", "wrong key or service: no key opens the handshake"},
    {"refused", "the server closed during the handshake: wrong key or service, or not a gcmcrypt server"},
    {"bad_reply", "the server's handshake message does not verify"},
    {"bad_open", "bad first record: a replayed or altered connection"},
    {"cut", "closed during the handshake"},
    {"timeout", "handshake timed out"},
    {"not_post_quantum", "post_quantum is \"require\" here, and the peer has it off or is too old for it"},
    {"no_standby", "the server is too old to keep spare connections"},
    {"not_a_relay", "incompatible modes: this end is an agent, and the peer is not a relay"},
    {"not_udp",
     "incompatible tunnels: this end carries UDP, and the peer carries streams or is too old for UDP"},
    {"socks_refused", "SOCKS request refused"},
    {"evicted", "handshake dropped to make room for a newer one"},
    {"aborted_here", "aborted"},
    {"aborted_by_peer", "aborted by the peer"},
    {"protocol_error", "protocol error"},
    {"silence", "the peer fell silent"},
    {"internal_error", "failed at this end"},
    {"connection_lost", "connection lost before the stream ended"},
}};

}  // namespace

bool allows_retry(AbortReason reason) {
  using enum AbortReason;
  return reason == kTargetUnreachable || reason == kNotAuthorised || reason == kOverloaded ||
         reason == kRetired || reason == kIncompatible || reason == kPortRefused || reason == kOnlyUdp;
}

std::string_view label(Cause cause) { return kCauseWords[static_cast<size_t>(cause)].label; }
std::string_view label(AbortReason reason) { return kReasonWords[static_cast<size_t>(reason)].label; }

std::optional<Cause> cause_labelled(std::string_view label) {
  for (size_t i = 0; i < kCauses; ++i) {
    if (kCauseWords[i].label == label) return static_cast<Cause>(i);
  }
  return std::nullopt;
}

std::string error_text(int error) { return error == 0 ? "" : std::generic_category().message(error); }

std::string describe(const Outcome& outcome) {
  std::string text(kCauseWords[static_cast<size_t>(outcome.cause)].sentence);
  if (outcome.has_reason()) {
    text.append(": ").append(kReasonWords[static_cast<size_t>(outcome.reason)].sentence);
  }
  if (!outcome.detail.empty()) text.append(": ").append(outcome.detail);
  return text;
}

}  // namespace gcmcrypt::tunnel
