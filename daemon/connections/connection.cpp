#include "daemon/connections/connection.h"

#include "base/text.h"
#include "daemon/connection_log.h"
#include "daemon/workers/worker_pool.h"
#include "keys/key_text.h"
#include "net/origin.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;
using tunnel::Cause;

// What the internet and applications do all day is no warning.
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

Connection::Connection(Worker& worker, Arrival& arrival)
    : worker_(worker),
      tunnel_(std::move(arrival.tunnel)),
      registration_(std::move(arrival.registration)),
      load_(std::move(arrival.load)),
      address_(arrival.address),
      started_(arrival.time),
      pump_(worker.scheduler(), [this] { worker_.review(*this); }) {
  if (arrival.socket) origin_ = net::origin_of(address_, net::Address::local_of(arrival.socket.get()));
}

bool Connection::review() {
  follow();
  count_traffic();
  if (flow().has_failed() && !std::exchange(is_reported_, true)) report(flow().outcome());
  if (!flow().is_finished()) return true;
  if (!is_reported_ && is_admitted() && is_logged(Level::kDebug))
    log(Level::kDebug, subject() + describe(flow().outcome()));
  if (worker_.roster().log_connections && is_on_record()) log_connection(record());
  return false;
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

const tunnel::Parties* Connection::identity() const {
  const tunnel::Link* link = flow().link();
  // Until OPEN or STANDBY, the name in a client's handshake may be a replay.
  return link != nullptr && (config().initiates() || link->is_authentic()) ? &link->parties() : nullptr;
}

void Connection::activate() {
  registration_.end_handshake(tunnel_->state);
  active_ = Tally(state().active);
}

void Connection::find_peer_counters() {
  if (worker_.roster().metrics_by_peer && identity() != nullptr && identity()->peer)
    peer_counters_ = &state().peer_counters(tunnel_->peer_name(*identity()));
}

void Connection::admit() {
  activate();
  ++state().total;
  if (is_logged(Level::kDebug)) log(Level::kDebug, subject() + "opened");
}

void Connection::credit_peer() {
  if (flow().link() != nullptr && flow().link()->features().hybrid) ++state().post_quantum_total;
  find_peer_counters();
  if (peer_counters_ == nullptr) return;
  ++peer_counters_->connections;
  peer_counters_->sent += traffic_.sent;
  peer_counters_->received += traffic_.received;
}

bool Connection::take_wire_place(const std::string& group) {
  const WireTable::Admission admission = state().wires.admit(id(), group, limits_of(*tunnel_));
  if (admission.displaced) worker_.pool().retire(*admission.displaced);
  if (admission.verdict != WireTable::Verdict::kAdmitted) refuse(admission.verdict);
  return admission.verdict == WireTable::Verdict::kAdmitted;
}

void Connection::refuse(WireTable::Verdict verdict) {
  pump_.abort(AbortReason::kOverloaded,
              verdict == WireTable::Verdict::kGroupFull
                  ? "max_connections_per_peer is " + std::to_string(config().max_connections_per_peer)
                  : "max_connections is " + std::to_string(config().max_connections));
}

bool Connection::abort(AbortReason reason, std::string detail) {
  const bool was_sound = !flow().has_failed();
  pump_.abort(reason, std::move(detail));
  return was_sound;
}

void Connection::drop_for_exception() {
  pump_.drop({.cause = Cause::kInternalError, .detail = current_error().what()});
}

bool Connection::revoke_unless_in(const Tunnel& tunnel) {
  const tunnel::Parties* known = flow().needs_link() ? nullptr : identity();
  if (known == nullptr || (tunnel.has_key(known->key) && tunnel.has_peer(*known))) return false;
  abort(AbortReason::kKeyRevoked,
        tunnel.has_key(known->key) ? "its peer was removed" : "its key was removed");
  return true;
}

bool Connection::reconfigure() {
  const bool was_sound = !flow().has_failed();
  std::shared_ptr<const Tunnel> successor = worker_.roster().successor(*tunnel_);
  if (!successor) return abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (revoke_unless_in(*successor)) return was_sound;
  tunnel_ = std::move(successor);
  if (config().post_quantum == tunnel::PostQuantum::kRequire) pump_.require_hybrid();
  return false;
}

void Connection::report(const tunnel::Outcome& outcome) {
  if (outcome.cause == Cause::kHealthCheck) return;
  if (outcome.has_reason() && outcome.reason == AbortReason::kRetired && !flow().is_open()) return;
  state().count_failure(outcome);
  const std::string address = address_.text();
  const std::string peer = identity() != nullptr ? tunnel_->peer_name(*identity()) : "";
  const Fields fields = {
      {"tunnel", config().name}, {"address", address}, {"peer", peer}, {"outcome", label_of(outcome)}};
  const std::string message = subject() + describe(outcome);
  if (outcome.cause == Cause::kAbortedHere && outcome.reason == AbortReason::kNotAuthorised)
    return log_refused_key(config().name, peer, message, fields);
  log_limited(level_of(outcome), config().name + ": " + std::string(label_of(outcome)), message, fields);
}

std::string Connection::subject() const {
  const std::string peer = identity() != nullptr ? tunnel_->peer_name(*identity()) : "";
  return config().name + ": " + route() + (peer.empty() ? ": " : " (" + peer + "): ");
}

ConnectionRecord Connection::record() const {
  const tunnel::Parties* known = identity();
  return {
      .id = id().serial,
      .tunnel = config().name,
      .peer = known != nullptr ? tunnel_->peer_name(*known) : "",
      .key = known != nullptr ? tunnel_->key_name(known->key) : "",
      .address = address_.text(),
      .sent = traffic_.sent,
      .received = traffic_.received,
      .duration = std::chrono::duration_cast<tunnel::Duration>(std::chrono::steady_clock::now() - started_),
      .outcome = std::string(flow().is_finished() ? label_of(flow().outcome()) : ""),
      .post_quantum = known != nullptr && flow().link()->features().hybrid};
}

std::optional<SavedConnection> Connection::save() {
  net::Pump::Saved relay = pump_.save();
  return SavedConnection{
      .serial = id().serial,
      .group = flow().is_open() && !flow().needs_link() ? state().wires.group_of(id().serial) : "",
      .address = address_,
      .origin = origin_,
      .age = std::chrono::duration_cast<tunnel::Duration>(std::chrono::steady_clock::now() - started_),
      .traffic = traffic_,
      .is_admitted = is_admitted(),
      .is_reported = is_reported_,
      .state = std::move(relay.state),
      .wire = relay.wire,
      .application = relay.application};
}

// What was admitted stays so, even beyond limits that have been lowered.
void Connection::resume(Inherited& inherited, tunnel::Services services) {
  const SavedConnection& saved = inherited.saved;
  origin_ = saved.origin;
  traffic_ = saved.traffic;
  is_reported_ = saved.is_reported;
  pump_.restore(std::move(inherited.relay), std::move(services));
  if (!saved.group.empty()) state().wires.admit(id(), saved.group, {});
  if (!saved.is_admitted) return;
  activate();
  if (flow().is_ready() || flow().has_failed() || flow().wants_target()) find_peer_counters();
}

}  // namespace gcmcrypt::daemon
