#include "tunnel/state.h"

#include "base/text.h"

namespace gcmcrypt::tunnel {

void fields(Archive& field, Origin& origin) {
  Bytes body = origin.body();
  field("body", body);
  const std::optional<Origin> parsed = Origin::parse(body);
  require_intact(parsed.has_value());
  origin = *parsed;
}

void fields(Archive& field, Traffic& traffic) {
  field("sent", traffic.sent);
  field("received", traffic.received);
}

void fields(Archive& field, Parties& parties) {
  field("key", parties.key);
  std::optional<decltype(keys::PublicKey::bytes)> peer;
  if (parties.peer) peer = parties.peer->bytes;
  if (field("peer", peer)) parties.peer = {*peer};
  field("service", parties.service);
  field("instance", parties.instance);
}

static void fields(Archive& field, Outcome& outcome) {
  std::string name(label(outcome.cause));
  field("cause", name);
  const std::optional<Cause> cause = cause_labelled(name);
  require_intact(cause.has_value());
  outcome.cause = *cause;
  field("reason", outcome.reason, static_cast<AbortReason>(kAbortReasons - 1));
  field("detail", outcome.detail);
  if (field.is_loading()) outcome.detail = printable(outcome.detail);
}

static void fields(Archive& field, Features& features) {
  uint8_t byte = features.byte();
  field("bits", byte);
  features = Features::from_byte(byte);
}

static void fields(Archive& field, Timeouts& timeouts) {
  field("connect", timeouts.connect);
  field("handshake", timeouts.handshake);
  field("heartbeat_seconds", timeouts.heartbeat_seconds);
  field("idle", timeouts.idle);
  field("peer", timeouts.peer);
}

static void fields(Archive& field, SavedKey& saved) {
  field("key", saved.key);
  field("number", saved.number);
  require_intact(saved.number <= INT64_MAX);
}

static void fields(Archive& field, HybridSecrets& secrets) {
  field("seed", secrets.seed);
  field("sending", secrets.noise.sending);
  field("receiving", secrets.noise.receiving);
  field("handshake_hash", secrets.handshake_hash);
}

static void fields(Archive& field, Ack& ack) {
  field("received", ack.received);
  field("limit", ack.limit);
}

static void fields(Archive& field, ResumeRequest& request) {
  field("id", request.id);
  field("attempt", request.attempt);
  field("ack", request.ack);
  field("mac", request.mac);
}

static void fields(Archive& field, Ticket& ticket) {
  field("id", ticket.id);
  field("secret", ticket.secret);
  field("parties", ticket.parties);
  field("is_hybrid", ticket.is_hybrid);
  field("attempts", ticket.attempts);
}

static void fields(Archive& field, Resumption& resumption) {
  field("stage", resumption.stage, Resumption::Stage::kOver);
  field("ticket", resumption.ticket);
  field("bytes_sent", resumption.out.bytes);
  field("next", resumption.out.next);
  field("peer_ack", resumption.out.peer);
  field("bytes_received", resumption.in.bytes);
  field("own_ack", resumption.in.told);
  field("delivered_when_told", resumption.in.delivered_when_told);
  field("window", resumption.in.size);
  field("grown_at", resumption.in.grown_at);
  field.time("ack_time", resumption.in.ack_time);
  field("timeout", resumption.timeout);
  field.time("suspended_since", resumption.suspended_since);
  field.time("deadline", resumption.deadline);
  field("resumes", resumption.resumes);
  field("setbacks", resumption.setbacks);
}

void fields(Archive& field, FinishedFlow& finished) {
  field("ticket", finished.ticket);
  field("ack", finished.ack);
  field("sent", finished.sent);
  field("outcome", finished.outcome);
  field.time("forget_at", finished.forget_at);
}

static void fields(Archive& field, SavedLink& saved) {
  LinkState& link = saved.state;
  field("role", link.role, Role::kServer);
  field("phase", link.phase, LinkPhase::kResuming);
  field("timeouts", link.timeouts);
  field("parties", link.parties);
  field("offered", link.offered);
  field("features", link.features);
  field("outcome", link.outcome);
  field("is_relay", link.is_relay);
  field("is_authentic", link.is_authentic);
  field.time("deadline", link.deadline);
  field.time("last_sent", link.last_sent);
  field.time("last_heard", link.last_heard);
  field("ping_interval", link.ping_interval);
  field("bytes_since_heard", link.bytes_since_heard);
  field("write_error", link.write_error);
  field("heard_anything", link.heard_anything);
  field("sent_last_record", link.sent_last_record);
  field("shut_down", link.shut_down);
  field("abort_was_read", link.abort_was_read);
  field.time("doubted_since", link.doubted_since);
  field.time("answer_due", link.answer_due);
  field.time("open_due", link.open_due);
  field.time("speak_by", link.speak_by);
  field("watches_open", link.watches_open);
  field("echoes_asked", link.echoes_asked);
  field("owed_echo", link.owed_echo);
  field("resume_timeout", link.resume_timeout);
  field("handshake_hash", link.handshake_hash);
  field("request", link.request);
  field("sent_done", link.sent_done);
  field("received_done", link.received_done);
  field("was_deaf", link.was_deaf);
  field.time("retire_at", link.retire_at);
  field("sending", saved.sending);
  field("receiving", saved.receiving);
  field("hybrid", saved.hybrid);
  field("inbox", saved.inbox);
  field("outbox", saved.outbox);
}

void fields(Archive& field, SavedFlow& saved) {
  FlowState& flow = saved.state;
  field("phase", flow.phase, FlowPhase::kResuming);
  field("origin", flow.origin);
  field("outcome", flow.outcome);
  field("traffic", flow.traffic);
  field("retry", flow.retry, Retry::kIfSafe);
  field("has_opened", flow.has_opened);
  field("is_open", flow.is_open);
  field("is_ready", flow.is_ready);
  field("sent_end", flow.sent_end);
  field("end_has_left", flow.end_has_left);
  field("sent_done", flow.sent_done);
  field("received_end", flow.received_end);
  field("received_done", flow.received_done);
  field("shut_down", flow.shut_down);
  field("application_closed", flow.application_closed);
  field("write_error", flow.write_error);
  field.time("deadline", flow.deadline);
  field.time("last_data", flow.last_data);
  field("unsent_when_idle", flow.unsent_when_idle);
  field("left_to_forward", flow.left_to_forward);
  field("link", saved.link);
  field("has_application", saved.has_application);
  field("outbox", saved.outbox);
  field("kept", saved.kept);
  field("resumption", saved.resumption);
}

namespace {

bool is_sound(const Outcome& outcome) { return outcome.cause == Cause::kClean; }

bool is_consistent(const SavedLink& saved, bool has_wire) {
  using enum LinkPhase;
  const LinkState& link = saved.state;
  if (link.last_sent == kNever || link.last_heard == kNever || saved.inbox.size() >= kMaxFrame) return false;
  if (saved.sending.has_value() != saved.receiving.has_value()) return false;
  if (link.phase == kClosed) return !has_wire && saved.outbox.empty() && link.deadline == kNever;
  const bool is_server = link.role == Role::kServer;
  const bool has_heartbeat = link.phase == kSpare || link.phase == kCarrying || link.phase == kResuming;
  if (link.phase == kResuming && !link.request) return false;
  return has_wire && (link.phase == kHandshaking ? is_server && !saved.sending : saved.sending.has_value()) &&
         is_sound(link.outcome) == (link.phase != kClosing) && has_heartbeat == (link.deadline == kNever) &&
         (!link.shut_down || (link.phase == kClosing && saved.outbox.empty() && link.sent_last_record)) &&
         (!saved.hybrid || (is_server && link.features.hybrid && link.phase == kKeyed));
}

bool is_consistent(const Resumption& resumption, const SavedFlow& saved) {
  const FlowState& flow = saved.state;
  const SendWindow& out = resumption.out;
  const ReceiveWindow& in = resumption.in;
  const uint64_t numbered = out.bytes + (flow.sent_end ? 1 : 0) + (flow.sent_done ? 1 : 0);
  const uint64_t received = in.bytes + (flow.received_end ? 1 : 0) + (flow.received_done ? 1 : 0);
  return flow.is_open && out.bytes <= INT64_MAX && out.bytes <= out.peer.limit &&
         out.peer.received <= out.next && out.next <= numbered && in.bytes <= INT64_MAX &&
         in.bytes <= in.told.limit && in.told.limit - in.bytes <= kLargestWindow &&
         in.told.received <= received && in.delivered_when_told <= in.bytes && in.grown_at <= in.bytes &&
         in.size <= kLargestWindow &&
         (flow.is_ready || (resumption.stage != Resumption::Stage::kResumable && out.bytes <= kMaxKept)) &&
         (flow.phase == FlowPhase::kFinished || saved.kept.size() == out.unacknowledged_bytes());
}

}  // namespace

bool is_consistent(const SavedFlow& saved, bool has_wire) {
  const FlowState& flow = saved.state;
  if (saved.link ? !is_consistent(*saved.link, has_wire) : has_wire || flow.is_open) return false;
  if (saved.resumption ? !is_consistent(*saved.resumption, saved) : saved.kept.size() > kMaxKept)
    return false;
  if (flow.last_data == kNever) return false;
  if (flow.application_closed && (saved.has_application || !saved.outbox.empty() || flow.deadline != kNever))
    return false;
  if (flow.shut_down && (!saved.outbox.empty() || !flow.received_end)) return false;
  const bool is_delivered = flow.shut_down && flow.end_has_left;
  if ((flow.sent_done && !is_delivered) || (flow.end_has_left && !flow.sent_end)) return false;
  if ((flow.is_ready || flow.received_end) && !flow.is_open) return false;
  const bool opens =
      saved.link && (saved.link->state.role == Role::kClient) != saved.link->state.features.reverse;
  if (flow.received_end && opens && !flow.is_ready) return false;
  if (flow.received_done && !(flow.received_end && flow.sent_end)) return false;
  if (flow.phase == FlowPhase::kFinished) return flow.application_closed && !has_wire;

  const bool link_is_sound = saved.link && is_sound(saved.link->state.outcome);
  const bool is_carried = saved.link && saved.link->state.phase == LinkPhase::kCarrying;
  const bool is_suspended = flow.phase == FlowPhase::kSuspended;
  if (is_suspended && (has_wire || !saved.resumption || !flow.is_ready)) return false;
  if (flow.phase == FlowPhase::kResuming && (!saved.resumption || !flow.is_ready)) return false;
  if (!is_sound(flow.outcome)) {
    if (flow.retry != Retry::kNo) return false;
    if (saved.resumption) return !(link_is_sound && has_wire) || is_carried;
    return !(link_is_sound && has_wire) && (flow.application_closed ? has_wire : flow.is_open);
  }
  if (flow.deadline != kNever || flow.left_to_forward != 0 || flow.write_error != 0) return false;
  if (flow.phase == FlowPhase::kStreaming || flow.phase == FlowPhase::kResuming || is_suspended) {
    const bool has_path = is_suspended || (link_is_sound && (is_carried || (is_delivered && !has_wire)));
    return flow.is_ready && has_path && flow.retry == Retry::kNo &&
           (saved.resumption || saved.kept.empty()) && (is_delivered || saved.has_application);
  }
  if (flow.is_ready || flow.application_closed || flow.shut_down) return false;
  if (flow.phase == FlowPhase::kOpening) {
    return flow.is_open && is_carried && saved.has_application == opens;
  }
  if (!saved.outbox.empty() || flow.received_end) return false;
  if (flow.phase == FlowPhase::kStranded)
    return saved.has_application && saved.link && !has_wire && !link_is_sound;
  return !flow.is_open && !is_carried && (!saved.link || (link_is_sound && has_wire));
}

}  // namespace gcmcrypt::tunnel
