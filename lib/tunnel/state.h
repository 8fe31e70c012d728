// The state of a link and of a flow, as plain structs. It is what a live upgrade hands over, so state.cpp
// must name every field. docs/architecture.md draws the phases, whose values are those of saved state.
#pragma once

#include "tunnel/archive.h"
#include "tunnel/channel.h"
#include "tunnel/hybrid.h"
#include "tunnel/resume.h"

namespace gcmcrypt::tunnel {

enum class LinkPhase : uint8_t {
  kHandshaking,  // messages 1 and 2
  kKeyed,        // the client's first record is due
  kAsking,       // the client has sent STANDBY, and the server has yet to answer
  kSpare,
  kCarrying,  // a flow's records
  kClosing,   // it has failed, and is telling the peer
  kClosed,
  kResuming,  // RESUME has come, and has yet to be answered
};

struct LinkState {
  Role role = Role::kServer;
  LinkPhase phase = LinkPhase::kHandshaking;
  Timeouts timeouts;
  Parties parties;
  Features offered;
  Features features;
  Outcome outcome;
  bool is_relay = false;
  bool is_authentic = false;

  Time deadline = kNever;  // of the opening, and later of an abort
  Time last_sent{};
  Time last_heard{};
  Duration ping_interval{};
  size_t bytes_since_heard = 0;
  int write_error = 0;
  bool heard_anything = false;
  bool sent_last_record = false;  // so neither PING nor ABORT follows
  bool shut_down = false;
  bool abort_was_read = false;  // as the peer's orderly close suggests

  // Doubt, and ECHO.
  Time doubted_since = kNever;
  Time answer_due = kNever;  // or else it is in doubt
  Time open_due = kNever;    // or else it has failed
  Time speak_by = kNever;    // the peer is waiting for a sign of life
  bool watches_open = false;
  uint32_t echoes_asked = 0;
  std::optional<EchoToken> owed_echo;

  // RESUME.
  Duration resume_timeout{};
  Key handshake_hash;
  std::optional<ResumeRequest> request;  // while kResuming

  // REUSE.
  bool sent_done = false;  // of the present flow, on this link
  bool received_done = false;
  bool was_deaf = false;  // for so long that what it has read since may be old
  Time retire_at = kNever;
  uint64_t edition = 0;  // of its terms; another program's mean nothing, so it is not saved
};

struct SavedLink {
  LinkState state;
  std::optional<SavedKey> sending = {};  // both, once there are keys
  std::optional<SavedKey> receiving = {};
  std::optional<HybridSecrets> hybrid = {};  // until KEY
  SecretBytes inbox = {};
  SecretBytes outbox = {};
};

// A flow can fail in any phase. It then aborts, and goes from there to kFinished.
enum class FlowPhase : uint8_t {
  kWaiting,    // for an application, a link, or OPEN
  kOpening,    // OPEN has passed, and READY has not
  kStreaming,  // until both DONEs
  kStranded,   // its link failed, and no byte reached a target: attach another, or drop()
  kFinished,
  kSuspended,  // its link failed, and it may resume on another
  kResuming,   // it has sent RESUME, and waits for the answer
};

// Application bytes, into the tunnel and out of it.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// Whether the end that sends OPEN has somewhere else to try, should this link fail.
enum class Retry : bool { kNo, kIfSafe };

// The most that is read from the application, and kept, while a retry is possible.
inline constexpr size_t kMaxKept = 64 * kKiB;

struct FlowState {
  FlowPhase phase = FlowPhase::kWaiting;
  Origin origin;
  Outcome outcome;
  Traffic traffic;
  Retry retry = Retry::kNo;  // kNo from READY on

  bool has_opened = false;  // on any link
  bool is_open = false;     // on the latest
  bool is_ready = false;
  bool sent_end = false;
  bool end_has_left = false;  // and is no longer this end's to deliver
  bool sent_done = false;
  bool received_end = false;
  bool received_done = false;

  bool shut_down = false;  // the application has been given the peer's END
  bool application_closed = false;
  int write_error = 0;
  Time deadline = kNever;  // of an abort's delivery
  Time last_data{};
  size_t unsent_when_idle = SIZE_MAX;  // at the last look, if no data has passed since
  size_t left_to_forward = 0;          // while aborting, before ABORT
};

struct SavedFlow {
  FlowState state;
  std::optional<SavedLink> link = {};
  bool has_application = false;
  SecretBytes outbox = {};
  SecretBytes kept = {};
  std::optional<Resumption> resumption = {};
};

void fields(Archive& field, Origin& origin);
void fields(Archive& field, Traffic& traffic);
void fields(Archive& field, Parties& parties);
void fields(Archive& field, SavedFlow& saved);
void fields(Archive& field, FinishedFlow& finished);

// Whether a flow could have been in this state, with or without a wire.
bool is_consistent(const SavedFlow& saved, bool has_wire);

}  // namespace gcmcrypt::tunnel
