#include "daemon/serve/connection.h"

#include "base/text.h"
#include "net/proxy_header.h"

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

}  // namespace

Connection::Connection(net::Scheduler& scheduler, Accepted& accepted, net::Task on_progress)
    : id_(accepted.id),
      tunnel_(accepted.tunnel),
      from_(accepted.from),
      accepted_at_(accepted.time),
      origin_(net::origin_of(from_, net::Address::local_of(accepted.socket.get()))),
      loop_(scheduler.loop()),
      on_progress_(std::move(on_progress)),
      relay_(scheduler, on_progress_) {
  auto socket = std::make_unique<net::Socket>(loop_, std::move(accepted.socket));
  if (is_server()) {
    relay_.accept(std::move(socket), std::make_shared<const std::vector<tunnel::Terms>>(1, terms()));
  } else {
    relay_.open(std::move(socket), origin_);
    if (take_place()) dial();
  }
}

tunnel::Terms Connection::terms() const {
  const TunnelConfig& config = tunnel_->config;
  tunnel::Terms terms{tunnel_->credentials, config.timeouts,
                      static_cast<tunnel::PostQuantum>(config.post_quantum)};
  terms.timeouts.peer = config.peer_timeout.value_or(tunnel::kDefaultPeerTimeout);
  return terms;
}

tunnel::Identity Connection::identity() const {
  if (flow().link() != nullptr) return flow().link()->identity();
  return {tunnel_->credentials->keys.front().id(), tunnel_->credentials->server};
}

void Connection::dial(Bytes greeting) {
  const auto on_dialed = [this, first = std::move(greeting)](std::unique_ptr<net::Socket> socket,
                                                             std::string error) {
    dialer_.reset();
    if (socket && is_server()) {
      relay_.answer(std::move(socket), first);
    } else if (socket) {
      relay_.connect(std::move(socket), {terms()});
    } else if (is_server()) {
      relay_.abort(AbortReason::kTargetUnreachable, std::move(error));
    } else {
      relay_.drop({.cause = Cause::kUnreachable, .detail = std::move(error)});
    }
    on_progress_();
  };
  dialer_ = std::make_unique<net::Dialer>(loop_, tunnel_->destination,
                                          is_server() ? net::Carries::kPlaintext : net::Carries::kRecords,
                                          tunnel_->config.timeouts.connect, on_dialed);
}

Connection::~Connection() {
  TunnelState& state = *tunnel_->state;
  if (has_place_) state.free_place();
  if (admitted_) {
    --state.active;
  } else {
    state.handshakes.remove(id_);
  }
}

bool Connection::review() {
  tunnel_->state->add_traffic(id_.worker, relay_.take_traffic());
  if (!opened_ && flow().is_open()) on_open();
  if (!reported_ && flow().has_failed()) report_failure();
  if (!flow().needs_link() && !flow().wants_target()) dialer_.reset();
  if (!flow().is_finished()) return true;
  if (!reported_ && is_logged(Level::kDebug)) log(Level::kDebug, subject() + describe(flow().outcome()));
  return false;
}

bool Connection::take_place() {
  const size_t limit = tunnel_->config.max_connections;
  has_place_ = tunnel_->state->take_place(limit);
  if (!has_place_) relay_.abort(AbortReason::kOverloaded, "max_connections is " + std::to_string(limit));
  return has_place_;
}

void Connection::on_open() {
  opened_ = true;
  TunnelState& state = *tunnel_->state;
  state.handshake_duration.observe(std::chrono::steady_clock::now() - accepted_at_);
  // One that is turned away stays among the handshakes, so that it too gives way to newcomers.
  if (is_server() && !admit_client()) return;
  admitted_ = true;
  state.handshakes.remove(id_);
  ++state.active;
  ++state.total;
  if (is_logged(Level::kDebug)) log(Level::kDebug, subject() + "opened");
}

// Step 5. The tunnel is the current one, though the handshake may have begun before a reload.
bool Connection::admit_client() {
  if (!tunnel_->has_key(identity().key)) {
    relay_.abort(AbortReason::kKeyRevoked, "its key was removed");
    return false;
  }
  if (service_changed_) {
    relay_.abort(AbortReason::kKeyRevoked, "its service was removed");
    return false;
  }
  if (!tunnel_->has_peer(identity())) {
    relay_.abort(AbortReason::kNotAuthorised, "the client is not listed");
    return false;
  }
  if (!flow().wants_target() || !take_place()) return false;
  const ProxyProtocol proxy = tunnel_->config.proxy_protocol;
  const tunnel::Origin& origin = proxy == ProxyProtocol::kOpen ? flow().origin() : origin_;
  dial(proxy == ProxyProtocol::kOff ? Bytes() : net::proxy_header(origin));
  return true;
}

bool Connection::abort(AbortReason reason, std::string detail) {
  const bool was_sound = !flow().has_failed();
  relay_.abort(reason, std::move(detail));
  return was_sound;
}

bool Connection::reconfigure(std::shared_ptr<const Tunnel> successor) {
  if (!successor) return abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  // A server learns who is there only at OPEN, and admit_client() judges then.
  if (admitted_ || !is_server()) {
    if (!successor->has_key(identity().key)) return abort(AbortReason::kKeyRevoked, "its key was removed");
    if (!successor->has_peer(identity())) return abort(AbortReason::kKeyRevoked, "its peer was removed");
  }
  if (successor->config.service != tunnel_->config.service) service_changed_ = true;
  tunnel_ = std::move(successor);
  return false;
}

void Connection::evict() {
  if (!admitted_) relay_.drop({Cause::kEvicted});
}

std::string Connection::peer_name() const { return tunnel_->peer_name(identity()); }

void Connection::report_failure() {
  reported_ = true;
  const tunnel::Outcome& outcome = flow().outcome();
  if (outcome.cause == Cause::kHealthCheck) return;
  tunnel_->state->count_failure(outcome);
  const std::string_view kind = outcome.has_reason() ? label(outcome.reason) : label(outcome.cause);
  log_limited(level_of(outcome), tunnel_->config.name + ": " + std::string(kind),
              subject() + describe(outcome));
}

std::string Connection::subject() const {
  std::string text = tunnel_->config.name + ": " + from_.text();
  if (!is_server()) text += " to " + tunnel_->config.connect.front().text();
  // Until OPEN, the name in a client's handshake may be a replay.
  const std::string peer = opened_ || !is_server() ? peer_name() : "";
  return text + (peer.empty() ? ": " : " (" + peer + "): ");
}

}  // namespace gcmcrypt::daemon
