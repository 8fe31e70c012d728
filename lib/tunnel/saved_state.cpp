// What is saved of a connection, in order. A change here needs a new kStateVersion, and must still load the
// states in tests/samples.
#include "base/error.h"
#include "base/text.h"
#include "tunnel/flow.h"

namespace gcmcrypt::tunnel {
namespace {

constexpr int kMaxErrno = 4095;

// By its label, so that the values may change.
template <class Enum>
void archive_named(Archive& archive, Enum& value, size_t count) {
  std::string name(label(value));
  archive.text(name);
  size_t index = 0;
  while (index < count && label(static_cast<Enum>(index)) != name) ++index;
  archive.require(index < count);
  value = static_cast<Enum>(index);
}

void archive_outcome(Archive& archive, Outcome& outcome) {
  archive_named(archive, outcome.cause, kCauses);
  archive.number(outcome.reason, static_cast<AbortReason>(kAbortReasons - 1));
  archive.text(outcome.detail);
  if (archive.is_loading()) outcome.detail = printable(outcome.detail);
}

void archive_features(Archive& archive, Features& features) {
  uint8_t byte = features.byte();
  archive.number(byte, Features{true, true, true}.byte());
  features = Features::from_byte(byte);
}

void archive_timeouts(Archive& archive, Timeouts& timeouts) {
  archive.duration(timeouts.connect);
  archive.duration(timeouts.handshake);
  archive.number(timeouts.heartbeat_seconds, UINT16_MAX);
  archive.duration(timeouts.idle);
  if (archive.present(timeouts.peer)) archive.duration(*timeouts.peer);
}

void archive_identity(Archive& archive, Identity& identity) {
  archive.fixed(identity.key);
  if (archive.present(identity.peer)) archive.fixed(identity.peer->bytes);
  archive.text(identity.service);
}

void archive_origin(Archive& archive, Origin& origin) {
  const Bytes body = origin.body();
  const auto parsed = Origin::parse(archive.sized(body, 1 + sizeof origin.bytes));
  archive.require(parsed.has_value());
  origin = parsed.value_or(origin);
}

void archive_past(Archive& archive, Time& time) {
  archive.time(time);
  archive.require(time != kNever);
}

}  // namespace

void RecordKey::archive(Archive& archive) {
  archive.fixed(key_);
  archive.number(number_, INT64_MAX);
}

void Channel::archive(Archive& archive) {
  sending_.archive(archive);
  receiving_.archive(archive);
  for (std::bitset<kRecordTypes>* types : {&sent_, &received_}) {
    auto bits = types->to_ulong();
    archive.number(bits, (1U << kRecordTypes) - 1);
    *types = bits;
  }
  archive.flag(failed_);
}

Link::Link(Archive& saved, Services services, Stream* wire, Workspace& workspace)
    : Link(Role::kServer, {}, wire, workspace, saved.now()) {
  archive(saved);
  saved.require(is_consistent());
  if (phase_ != Phase::kHandshaking) return;
  opening_ = std::make_unique<ServerOpening>(services ? std::move(services)
                                                      : std::make_shared<const std::vector<Terms>>());
  is_busy_ = !inbox_.empty();
}

void Link::archive(Archive& archive) {
  archive.number(role_, Role::kServer);
  archive.number(phase_, Phase::kClosed);
  archive_timeouts(archive, timeouts_);
  archive_identity(archive, identity_);
  archive_features(archive, offered_);
  archive_features(archive, features_);
  archive_outcome(archive, outcome_);

  bool has_channel = channel_.has_value();
  archive.flag(has_channel);
  if (has_channel && !channel_) channel_.emplace(role_, TransportKeys(), workspace_.ciphers(), features_);
  if (channel_) channel_->archive(archive);
  bool awaits_key = hybrid_ != nullptr;
  archive.flag(awaits_key);
  if (hybrid_) hybrid_->archive(archive);
  if (awaits_key && !hybrid_) hybrid_ = std::make_unique<HybridServer>(archive);
  inbox_.archive(archive, kMaxFrame - 1);
  outbox_.archive(archive, SIZE_MAX);

  archive.time(deadline_);
  archive_past(archive, last_sent_);
  archive_past(archive, last_heard_);
  archive.duration(ping_interval_);
  archive.number(bytes_since_heard_, kMaxFrame);
  archive.number(write_error_, kMaxErrno);
  for (bool* flag : {&is_relay_, &heard_anything_, &end_written_, &owes_abort_, &shut_down_})
    archive.flag(*flag);
}

bool Link::is_consistent() const {
  if (is_closed()) return wire_ == nullptr && outbox_.empty() && deadline_ == kNever;
  const bool has_opened = sent(RecordType::kOpen) || received(RecordType::kOpen);
  return wire_ != nullptr && can_be_saved() && channel_.has_value() == (phase_ != Phase::kHandshaking) &&
         has_failed() == (phase_ == Phase::kClosing) && has_heartbeat() == (deadline_ == kNever) &&
         (has_failed() || (has_opened == (phase_ == Phase::kCarrying) && !shut_down_)) &&
         (!shut_down_ || (outbox_.empty() && !owes_abort_)) &&
         (hybrid_ != nullptr) == (role_ == Role::kServer && features_.hybrid && !received(RecordType::kKey));
}

SecretBytes Flow::save(Time now) {
  SecretBytes state{kStateVersion};
  // Growing would copy and wipe it many times.
  state.reserve(512 + outbox_.size() + kept_.size() +
                (link_ ? link_->inbox_.size() + link_->outbox_.size() : 0));
  Archive out(state, now);
  bool has_link = link_ && link_->can_be_saved();
  out.flag(has_link);
  if (has_link) link_->archive(out);
  archive(out);
  return state;
}

void Flow::restore(ByteView state, Stream* wire, Stream* application, Services services, Time now) {
  if (!state.empty() && state[0] > kStateVersion)
    throw Error(Failure::kDamaged, "the saved state is of a later version");
  Archive in(state, now);
  uint8_t version = 0;
  in.number(version, kStateVersion);
  bool has_link = false;
  in.flag(has_link);
  in.require(version != 0 && (has_link || wire == nullptr));
  try {
    if (has_link) link_ = std::make_unique<Link>(in, std::move(services), wire, workspace_);
    application_ = application;
    now_ = now;
    archive(in);
    in.require(in.is_at_end() && is_consistent());
  } catch (...) {
    // The streams stay the caller's.
    link_.reset();
    application_ = nullptr;
    drop({Cause::kInternalError});
    throw;
  }
}

void Flow::archive(Archive& archive) {
  archive.number(phase_, Phase::kFinished);
  bool has_application = application_ != nullptr;
  archive.flag(has_application);
  archive.require(has_application == (application_ != nullptr));
  archive_origin(archive, origin_);
  archive_outcome(archive, outcome_);
  archive.number(traffic_.sent, UINT64_MAX);
  archive.number(traffic_.received, UINT64_MAX);
  outbox_.archive(archive, SIZE_MAX);
  archive.number(retry_, Retry::kIfSafe);
  kept_.archive(archive, kMaxKept);

  archive.time(deadline_);
  archive_past(archive, last_data_);
  archive.number(unsent_when_idle_, SIZE_MAX);
  archive.number(left_to_forward_, SIZE_MAX);
  archive.number(write_error_, kMaxErrno);
  for (bool* flag : {&kept_end_, &has_opened_, &shut_down_, &application_closed_}) archive.flag(*flag);
}

bool Flow::is_consistent() const {
  if (application_closed_ && (application_ != nullptr || !outbox_.empty() || deadline_ != kNever))
    return false;
  if (shut_down_ && (!outbox_.empty() || !received(RecordType::kEnd))) return false;
  if (sent(RecordType::kDone) && !is_delivered()) return false;
  if (received(RecordType::kEnd) && !received(link_->opens() ? RecordType::kReady : RecordType::kOpen))
    return false;
  const bool is_sound = !has_failed() && deadline_ == kNever && left_to_forward_ == 0 && write_error_ == 0;
  const bool link_is_sound = link_ && !link_->has_failed();
  switch (phase_) {
    case Phase::kWaiting:
      return is_sound && !application_closed_ && !is_open() && outbox_.empty() &&
             (!link_ || (link_is_sound && has_wire()));
    case Phase::kOpening:
      return is_sound && !application_closed_ && !is_ready() && link_is(Link::Phase::kCarrying) &&
             !shut_down_ && (application_ != nullptr) == link_->opens();
    case Phase::kStreaming:
      return is_sound && is_open() && is_ready() && link_is_sound && retry_ == Retry::kNo && kept_.empty() &&
             (is_delivered() || (application_ != nullptr && has_wire()));
    case Phase::kStranded:
      return is_sound && application_ != nullptr && link_ && !has_wire() && !link_is_sound && !is_ready() &&
             outbox_.empty() && !shut_down_;
    case Phase::kAborting:
      return has_failed() && !(link_is_sound && has_wire()) && retry_ == Retry::kNo &&
             (application_closed_ ? has_wire() : is_open());
    case Phase::kFinished:
      return application_closed_ && !has_wire();
  }
  return false;
}

}  // namespace gcmcrypt::tunnel
