#include "daemon/connections/accepted_wire.h"

#include <algorithm>

#include "base/text.h"
#include "daemon/workers/worker_pool.h"

namespace gcmcrypt::daemon {

using tunnel::AbortReason;
using Kind = SavedConnection::Kind;

AcceptedWire::AcceptedWire(Worker& worker, Arrival& arrival)
    : WireConnection(worker, arrival), port_(std::move(arrival.port)) {
  const auto& balancers = config().accept_proxy_from;
  if (std::any_of(balancers.begin(), balancers.end(),
                  [&](const net::Network& network) { return network.contains(address_); })) {
    read_proxy_header(std::move(arrival.socket), {});
  } else {
    pump_.accept(std::make_unique<net::Socket>(worker.loop(), std::move(arrival.socket)), port_->services);
  }
}

AcceptedWire::AcceptedWire(Worker& worker, Inherited& inherited)
    : WireConnection(worker, inherited.arrival), port_(std::move(inherited.arrival.port)) {
  if (inherited.saved.kind == Kind::kProxiedWire) {
    origin_ = inherited.saved.origin;
    read_proxy_header(std::move(inherited.relay.wire), inherited.relay.state);
  } else {
    resume(inherited, port_ ? port_->services : nullptr);
  }
}

std::optional<SavedConnection> AcceptedWire::save() {
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): while it reads the header, its flow has no wire
  std::optional<SavedConnection> saved = proxy_reader_ ? Connection::save() : WireConnection::save();
  if (saved && port_) saved->port = port_->endpoint.value.text();
  if (saved && proxy_reader_) {
    saved->kind = Kind::kProxiedWire;
    saved->state.assign(proxy_reader_->received().begin(), proxy_reader_->received().end());
    saved->wire = proxy_reader_->socket();
  }
  return saved;
}

void AcceptedWire::read_proxy_header(Descriptor socket, ByteView received) {
  proxy_reader_ = std::make_unique<net::ProxyReader>(
      worker_.loop(), std::move(socket), received, config().timeouts.handshake,
      [this](net::ProxyReader::Result result) {
        worker_.act(*this, [&] { on_proxy_header(std::move(result)); });
      });
}

void AcceptedWire::on_proxy_header(net::ProxyReader::Result result) {
  proxy_reader_.reset();
  if (!result.socket) return pump_.drop(std::move(result.failure));
  if (const auto source = net::source_of(result.origin)) {
    address_ = *source;
    origin_ = result.origin;
  }
  pump_.accept(std::move(result.socket), port_->services, result.rest);
}

void AcceptedWire::follow() {
  const tunnel::Link* link = flow().link();
  if (flow().has_failed()) proxy_reader_.reset();
  if (port_ && link != nullptr && link->is_authentic()) judge();
  // A failure belongs to the tunnel whose key opened message 1, if any did.
  if (port_ && link != nullptr && flow().has_failed() && link->parties().key != tunnel::KeyId()) {
    if (auto named = port_->find(link->parties().service)) tunnel_ = std::move(named);
  }
  WireConnection::follow();
}

// Step 5. The tunnel is the current one, though the handshake may have begun before a reload.
void AcceptedWire::judge() {
  const tunnel::Link& link = *flow().link();
  const tunnel::Parties& identity = link.parties();
  const std::shared_ptr<const Tunnel> named = std::exchange(port_, nullptr)->find(identity.service);
  std::shared_ptr<const Tunnel> current = named ? worker_.roster().successor(*named) : nullptr;
  if (current || named) tunnel_ = current ? current : named;
  state().handshake_duration.observe(std::chrono::steady_clock::now() - started_);

  // One that is turned away stays among the handshakes, so that it too gives way to newcomers.
  if (named && !current) return pump_.abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (!tunnel_->has_key(identity.key)) return pump_.abort(AbortReason::kKeyRevoked, "its key was removed");
  if (!current || config().service != identity.service)
    return pump_.abort(AbortReason::kKeyRevoked, "its service was removed");
  if (!tunnel_->has_peer(identity))
    return pump_.abort(AbortReason::kNotAuthorised, "the client is not listed");
  if (flow().has_failed() && !flow().wants_target()) return;
  if (link.features().reverse != (config().mode == TunnelMode::kRelay))
    return pump_.abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (refuse_unless_allowed()) return;

  if (!flow().asks_standby()) {
    if (!take_wire_place(group())) return;
    admit();
    return credit_peer();
  }
  if (!worker_.pool().keeps_spares()) return retire();
  const WireTable::Verdict verdict = state().wires.reserve(id(), group(), limits_of(*tunnel_));
  if (verdict != WireTable::Verdict::kAdmitted) return refuse(verdict);
  registration_.end_handshake(tunnel_->state);
  pump_.grant_standby();
}

// Holders of a shared key can be told apart only by where they call from.
std::string AcceptedWire::group() const {
  const auto& peer = flow().link()->parties().peer;
  return peer ? "key " + std::string(as_text(peer->bytes)) : "address " + std::string(as_text(address_.ip()));
}

bool AcceptedWire::reconfigure() {
  if (!port_) return WireConnection::reconfigure();
  // Who is there is not known yet, and judge() decides then.
  for (const auto& candidate : port_->tunnels) {
    if (auto successor = worker_.roster().successor(*candidate)) {
      tunnel_ = std::move(successor);
      return false;
    }
  }
  return abort(AbortReason::kKeyRevoked, "its tunnel was removed");
}

void AcceptedWire::evict() {
  if (!is_admitted() && !flow().is_spare()) pump_.drop({tunnel::Cause::kEvicted});
}

}  // namespace gcmcrypt::daemon
