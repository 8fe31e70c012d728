#include "daemon/connections/connection.h"

#include "base/text.h"
#include "daemon/datagrams/carrier.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;
using tunnel::Cause;

// Port scans, resets, idleness and shutdowns are routine, and so are not warnings.
Level level_of(const tunnel::Outcome& outcome) {
  if (!outcome.has_reason()) return outcome.cause == Cause::kNotATunnel ? Level::kInfo : Level::kWarning;
  const bool routine = outcome.reason == AbortReason::kApplicationReset ||
                       outcome.reason == AbortReason::kIdle || outcome.reason == AbortReason::kShuttingDown;
  return routine ? Level::kInfo : Level::kWarning;
}

std::string_view label_of(const tunnel::Outcome& outcome) {
  return outcome.has_reason() ? label(outcome.reason) : label(outcome.cause);
}

}  // namespace

Connection::Connection(Host& host, Arrival& arrival)
    : host_(host),
      tunnel_(std::move(arrival.tunnel)),
      registration_(std::move(arrival.registration)),
      load_(std::move(arrival.load)),
      address_(arrival.address),
      started_(arrival.time),
      pump_(host.scheduler(), [this] { act([] {}); }) {}

bool Connection::review() {
  if (flow().is_suspended() && host_.duty() == Duty::kDraining) pump_.abort(AbortReason::kShuttingDown);
  follow();
  follow_carrier();
  follow_wire();
  follow_presence();
  count_traffic();
  if (flow().has_failed() && !std::exchange(is_reported_, true)) report(flow().outcome());
  if (flow().has_spare()) return_wire();
  if (!flow().is_finished()) return true;
  if (!is_reported_ && is_admitted() && is_logged(Level::kDebug))
    log(Level::kDebug, subject() + describe(flow().outcome()));
  if (host_.roster().log_connections && is_on_record()) log_record("connection", record().fields());
  return false;
}

// The wire needs a new place as a spare, within the current limits. A flow that is still delivering keeps its
// own.
void Connection::return_wire() {
  const PeerId far_peer = peer();
  if (flow().is_finished()) place_.reset();
  const bool is_wanted = is_worth_keeping() && (!config().initiates() || far_ends(*tunnel_)->has(far_end()));
  Place place = is_wanted ? state().quota->admit_wire(far_peer, limits_of(*tunnel_)).place : nullptr;
  host_.keep({tunnel_, std::move(place), far_end(), origin_, pump_.take_spare()});
}

bool Connection::is_worth_keeping() const {
  return host_.duty() == Duty::kServing && flow().link()->edition() == tunnel_->edition;
}

const Carrier* Connection::carrier() const {
  return config().is_udp ? dynamic_cast<const Carrier*>(pump_.application()) : nullptr;
}

void Connection::follow_carrier() {
  if (carrier() == nullptr || flow().has_failed() || flow().is_finished()) return;
  // A carrier never ends by itself, so a drain would wait for ever.
  if (host_.duty() == Duty::kDraining) return pump_.abort(AbortReason::kShuttingDown);
  if (!carrier()->failure()) return;
  pump_.drop(*carrier()->failure());
  // A frozen server still accepts connections, so the next carrier would wait there for handshake_timeout.
  if (config().mode == TunnelMode::kClient)
    tunnel_->destination->note_failure(far_end(), net::Destination::Stage::kHandshake,
                                       describe(flow().outcome()));
}

// Keeps this connection's entries in PeerWatch and ResumeTable up to date.
void Connection::follow_wire() {
  const bool can_be_asked =
      !flow().is_in_doubt() && !flow().is_suspended() &&
      (flow().ticket() != nullptr || (flow().is_spare() && flow().link()->features().echo));
  if (can_be_asked != (watched_ != nullptr))
    watched_ = can_be_asked ? state().peer_watch.add(id(), peer(), far_end()) : nullptr;
  if (flow().resumes() != resumes_) {
    state().resumes += flow().resumes() - std::exchange(resumes_, flow().resumes());
    log_limited(Level::kInfo, config().name + ": resumed", subject() + "resumed");
  }
  if (flow().is_suspended() == (waiting_ != nullptr)) return;
  waiting_.reset();
  if (!flow().is_suspended()) return;
  waiting_ = state().resume_table.add_waiting(id(), peer(), flow().link()->parties().instance);
  if (!flow().link()->has_failed()) return;  // it was only in doubt
  post_to_each(state().peer_watch.note_failure(peer(), loop().now()), &Connection::doubt);
  log_limited(Level::kInfo, config().name + ": waiting",
              subject() + "waiting to resume: " + describe(flow().link()->outcome()));
}

void Connection::follow_presence() {
  const tunnel::Link* link = flow().link();
  const bool is_working = link != nullptr && !link->is_closed() && !link->has_failed() &&
                          !link->is_in_doubt() && !flow().has_failed() &&
                          (flow().is_spare() || is_admitted());
  if (is_working == present_.has_value()) return;
  if (!is_working) {
    if (link != nullptr && (link->has_failed() || link->is_in_doubt())) {
      present_->note_end(loop().now() - link->last_heard(), link->outcome().is_dead_wire() || is_revoked());
    }
    return present_.reset();
  }
  const bool is_relay = config().mode == TunnelMode::kRelay;
  if (!link->parties().peer && !is_relay) return;
  const Sighting sighting{
      .name = tunnel_->peer_name(link->parties()), .address = far_end(), .is_online = true};
  present_.emplace(state().presence, PeerId::of_caller(link->parties().peer, far_end()), sighting);
  if (is_relay && present_->brought_peer_online()) log_presence(config().name, sighting);
}

void Connection::post_to_each(const ConnectionIds& ids, void (Connection::*method)()) {
  for (const ConnectionId other : ids) host_.post(other, method);
}

void Connection::count_traffic() {
  const tunnel::Traffic more = pump_.take_traffic();
  if (more.sent == 0 && more.received == 0) return;
  traffic_.sent += more.sent;
  traffic_.received += more.received;
  state().add_traffic(id().worker, more);
  if (peer_counters_ == nullptr) return;
  peer_counters_->sent += more.sent;
  peer_counters_->received += more.received;
}

const tunnel::Parties* Connection::parties() const {
  const tunnel::Link* link = flow().link();
  // Until OPEN or STANDBY, the name in a client's handshake may be a replay.
  return link != nullptr && (config().initiates() || link->is_authentic()) ? &link->parties() : nullptr;
}

void Connection::activate() {
  registration_.end_handshake(tunnel_->state);
  active_ = Tally(state().active);
}

void Connection::find_peer_counters() {
  if (host_.roster().metrics_by_peer && parties() != nullptr && parties()->peer)
    peer_counters_ = &state().peer_counters(peer_name());
}

void Connection::admit() {
  activate();
  ++state().total;
  if (is_logged(Level::kDebug)) log(Level::kDebug, subject() + "opened");
}

void Connection::credit_peer() {
  if (flow().link() != nullptr && flow().link()->features().hybrid) ++state().post_quantum_total;
  const bool misses_resume = config().initiates() && config().resume_timeout != tunnel::Duration() &&
                             flow().link() != nullptr && !flow().link()->features().resume;
  if (misses_resume && !state().has_missed_resume.exchange(true))
    log(Level::kWarning,
        subject() + "the other end does not agree to resume, so connections will end with their wires");
  find_peer_counters();
  if (peer_counters_ == nullptr) return;
  ++peer_counters_->connections;
  peer_counters_->sent += traffic_.sent;
  peer_counters_->received += traffic_.received;
}

Quota::Admission Connection::find_place(const PeerId& peer, size_t richer_than) {
  Quota::Admission admission = state().quota->admit_wire(peer, limits_of(*tunnel_));
  if (admission.place) return admission;
  if (richer_than <= 1 && displace_surplus(admission.refusal)) return state().quota->admit_wire(peer);
  SparePool& spares = state().spare_pool;
  const bool is_peer_full = admission.refusal == Quota::Refusal::kPeerFull;
  if (is_peer_full && richer_than != 0) return admission;
  const auto displaced = is_peer_full ? spares.displace_own(peer) : spares.displace_richer(richer_than);
  if (displaced) host_.post(displaced->id, &Connection::retire);
  return displaced || (richer_than == 0 && displace_waiting(&peer)) ? state().quota->admit_wire(peer)
                                                                    : admission;
}

bool Connection::displace_surplus(Quota::Refusal refusal) {
  if (refusal != Quota::Refusal::kNoDescriptors) return false;
  return std::ranges::any_of(host_.roster().tunnels(), [&](const auto& entry) {
    const Tunnel& other = *entry.second;
    const auto spare =
        other.state->spare_pool.displace_richer(std::max<size_t>(other.config.spare_connections, 1));
    if (spare) host_.post(spare->id, &Connection::retire);
    return spare.has_value();
  });
}

bool Connection::displace_waiting(const PeerId* peer) {
  const std::optional<ConnectionId> longest = state().resume_table.take_longest_waiting(peer);
  if (longest) host_.post(*longest, &Connection::give_way);
  return longest.has_value();
}

void Connection::give_way() {
  if (flow().is_suspended()) pump_.abort(AbortReason::kOverloaded, "it had waited longest for a wire");
}

void Connection::refuse(Quota::Refusal refusal) {
  std::string limit = "max_connections is " + std::to_string(config().max_connections);
  if (refusal == Quota::Refusal::kPeerFull)
    limit = "max_connections_per_peer is " + std::to_string(config().max_connections_per_peer);
  if (refusal == Quota::Refusal::kNoDescriptors) limit = "the tunnels have used up the limit on descriptors";
  pump_.abort(AbortReason::kOverloaded, limit);
}

bool Connection::abort(AbortReason reason, std::string detail) {
  const bool was_sound = !flow().has_failed();
  pump_.abort(reason, std::move(detail));
  return was_sound;
}

void Connection::drop_for_exception() noexcept {
  try {
    pump_.drop({.cause = Cause::kInternalError, .detail = current_error().what()});
    review();
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is no memory to say so, and it is dropped anyway
  }
}

bool Connection::revoke_unless_in(const Tunnel& tunnel, const tunnel::Parties& parties) {
  std::string_view cause = tunnel.refusal(parties, far_end());
  if (!cause.empty() && tunnel.peers.find(*parties.peer) == nullptr) cause = "its peer was removed";
  if (!tunnel.has_key(parties.key)) cause = "its key was removed";
  if (cause.empty()) return false;
  abort(AbortReason::kKeyRevoked, std::string(cause));
  return true;
}

bool Connection::reconfigure() {
  const bool was_sound = !flow().has_failed();
  std::shared_ptr<const Tunnel> current = host_.roster().current(*tunnel_);
  if (!current) return abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (!flow().needs_link() && parties() != nullptr && revoke_unless_in(*current, *parties()))
    return was_sound;
  if (config().mode == TunnelMode::kAgent && flow().is_open() && !targets_of(*current, flow().origin().port))
    return abort(AbortReason::kPortRefused, "a reload has withdrawn it");
  // A carrier would otherwise never follow the new settings.
  const bool is_outdated = carrier() != nullptr && !makes_same_wires(*tunnel_, *current);
  tunnel_ = std::move(current);
  if (is_outdated) return abort(AbortReason::kShuttingDown, "a reload has changed its wire's settings");
  return false;
}

void Connection::report(const tunnel::Outcome& outcome) {
  if (outcome.cause == Cause::kHealthCheck) return;
  if (outcome.is_abort(AbortReason::kRetired) && !flow().is_open()) return;
  state().count_failure(outcome);
  if (outcome.is_dead_wire() && parties() != nullptr)
    post_to_each(state().peer_watch.note_failure(peer(), loop().now()), &Connection::doubt);
  const std::string address = address_.text();
  const std::string peer = peer_name();
  const Fields fields = {
      {"tunnel", config().name}, {"address", address}, {"peer", peer}, {"outcome", label_of(outcome)}};
  const std::string message = subject() + describe(outcome);
  if (outcome.cause == Cause::kAbortedHere && outcome.reason == AbortReason::kNotAuthorised)
    return log_refused_key(config().name, peer, message, fields);
  log_limited(level_of(outcome), config().name + ": " + std::string(label_of(outcome)), message, fields);
}

std::string Connection::subject() const {
  const std::string peer = peer_name();
  return config().name + ": " + route() + (peer.empty() ? ": " : " (" + peer + "): ");
}

ConnectionRecord Connection::record() const {
  const tunnel::Parties* known = parties();
  return {.id = id().serial,
          .tunnel = config().name,
          .peer = peer_name(),
          .key = known != nullptr ? tunnel_->key_name(known->key) : "",
          .address = address_.text(),
          .sent = traffic_.sent,
          .received = traffic_.received,
          .duration = std::chrono::duration_cast<tunnel::Duration>(age()),
          .outcome = std::string(flow().is_finished() ? label_of(flow().outcome()) : ""),
          .post_quantum = known != nullptr && flow().link()->features().hybrid,
          .resumes = flow().resumes()};
}

std::optional<WireRecord> Connection::wire_record() const {
  const tunnel::Parties* known = parties();
  if (known == nullptr || !known->peer || flow().has_failed() || !(is_admitted() || flow().is_spare()))
    return std::nullopt;
  return WireRecord{&state(), *known->peer, known->key, is_admitted(),
                    flow().is_spare() && !flow().is_in_doubt()};
}

std::optional<SavedConnection> Connection::save() {
  net::Pump::Saved pump = pump_.save();
  return SavedConnection{.serial = id().serial,
                         .group = flow().is_open() && place_ ? place_->bytes : "",
                         .address = address_,
                         .origin = origin_,
                         .age = std::chrono::duration_cast<tunnel::Duration>(age()),
                         .traffic = traffic_,
                         .is_admitted = is_admitted(),
                         .is_reported = is_reported_,
                         .state = std::move(pump.state),
                         .wire = pump.wire,
                         .application = pump.application,
                         .carrier = carrier() != nullptr && flow().saves_application()
                                        ? std::optional(carrier()->state())
                                        : std::nullopt};
}

// What was admitted stays so, even beyond limits that have been lowered.
void Connection::restore(Inherited& inherited, tunnel::Services services) {
  const SavedConnection& saved = inherited.saved;
  origin_ = saved.origin;
  traffic_ = saved.traffic;
  is_reported_ = saved.is_reported;
  if (saved.carrier) inherited.pump.stream = std::make_unique<Carrier>(loop(), *tunnel_, *saved.carrier);
  pump_.restore(std::move(inherited.pump), std::move(services));
  resumes_ = flow().resumes();
  if (!saved.group.empty()) place_ = state().quota->admit_wire({saved.group}).place;
  if (!saved.is_admitted) return;
  activate();
  if (flow().is_ready() || flow().has_failed() || flow().wants_target()) find_peer_counters();
}

}  // namespace gcmcrypt::daemon
