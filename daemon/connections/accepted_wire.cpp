#include "daemon/connections/accepted_wire.h"

#include <algorithm>

#include "net/origin.h"

namespace gcmcrypt::daemon {

using tunnel::AbortReason;

AcceptedWire::AcceptedWire(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> wire)
    : WireConnection(host, arrival), port_(std::move(arrival.port)) {
  origin_ = net::origin_of(address_, net::Address::local_of(wire->number()));
  const auto has_caller = [&](const net::Network& network) { return network.contains(address_); };
  if (std::ranges::any_of(config().accept_proxy_from, has_caller)) {
    read_proxy_header(std::move(wire), {});
  } else {
    pump_.accept(std::move(wire), port_->services);
  }
}

AcceptedWire::AcceptedWire(Host& host, Arrival& arrival, Inherited& inherited)
    : WireConnection(host, arrival), port_(std::move(arrival.port)) {
  if (inherited.saved.kind == SavedConnection::Kind::kProxiedWire) {
    origin_ = inherited.saved.origin;
    read_proxy_header(std::make_unique<net::Socket>(loop(), std::move(inherited.pump.wire)),
                      inherited.pump.state);
  } else {
    restore(inherited, port_ ? port_->services : nullptr);
  }
}

std::optional<SavedConnection> AcceptedWire::save() {
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): while it reads the header, its flow has no wire
  std::optional<SavedConnection> saved = proxy_reader_ ? Connection::save() : WireConnection::save();
  if (saved && port_) saved->port = port_->endpoint.value.text();
  if (saved && proxy_reader_) {
    saved->kind = SavedConnection::Kind::kProxiedWire;
    saved->state.assign(proxy_reader_->received().begin(), proxy_reader_->received().end());
    saved->wire = proxy_reader_->socket();
  }
  return saved;
}

void AcceptedWire::read_proxy_header(std::unique_ptr<net::PolledStream> wire, ByteView received) {
  proxy_reader_ = std::make_unique<net::ProxyReader>(
      loop(), std::move(wire), received, config().timeouts.handshake,
      [this](net::ProxyReader::Result result) { act([&] { on_proxy_header(std::move(result)); }); });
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

// The tunnel is the current one, though the handshake may have begun before a reload.
void AcceptedWire::judge() {
  const tunnel::Link& link = *flow().link();
  const tunnel::Parties& parties = link.parties();
  const std::shared_ptr<const Tunnel> named = std::exchange(port_, nullptr)->find(parties.service);
  std::shared_ptr<const Tunnel> current = named ? host_.roster().current(*named) : nullptr;
  if (current || named) tunnel_ = current ? current : named;
  state().handshake_duration.observe(age());

  // One that is turned away stays among the handshakes, so that it too gives way to newcomers.
  if (named && !current) return pump_.abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (!tunnel_->has_key(parties.key)) return pump_.abort(AbortReason::kKeyRevoked, "its key was removed");
  if (!current || config().service != parties.service)
    return pump_.abort(AbortReason::kKeyRevoked, "its service was removed");
  // A peer that is resuming would try again after any other reason than kKeyRevoked.
  if (const std::string_view refusal = tunnel_->refusal(parties, address_); !refusal.empty())
    return pump_.abort(has_come_to_resume() ? AbortReason::kKeyRevoked : AbortReason::kNotAuthorised,
                       std::string(refusal));
  if (flow().has_failed() && !flow().wants_target()) return;
  if (link.features().reverse != (config().mode == TunnelMode::kRelay))
    return pump_.abort(AbortReason::kKeyRevoked, "its tunnel was removed");
  if (link.features().datagrams != config().is_udp) return pump_.abort(AbortReason::kOnlyUdp);
  post_to_each(state().peer_watch.note_arrival(peer(), address_, loop().now()), &Connection::doubt);
  if (flow().asks_standby()) return keep_as_spare();
  if (!has_come_to_resume()) admit_to_carry();
}

// A full tunnel shares its spares evenly among peers. A spare beyond a peer's share is retired, not refused.
void AcceptedWire::keep_as_spare() {
  if (refuse_unless_allowed()) return;
  if (host_.duty() != Duty::kServing) return retire();
  const PeerId caller = peer();
  const auto [pending, spares] = state().spare_pool.census(caller);
  Quota::Admission admission = find_place(caller, pending + spares + 1);
  if (!admission.place && state().spare_pool.is_awaited(caller))
    admission = state().quota->admit_wire(caller);
  if (!admission.place) return pending + spares != 0 ? retire() : refuse(admission.refusal);
  registration_.end_handshake(tunnel_->state);
  state().spare_pool.reserve({id(), std::move(admission.place), address_});
  if (config().mode == TunnelMode::kRelay) host_.watch_own(net::Address::local_of(pump_.wire_number()));
  pump_.grant_standby();
}

PeerId AcceptedWire::peer() const { return PeerId::of_caller(flow().link()->parties().peer, address_); }

bool AcceptedWire::reconfigure() {
  if (!port_) return WireConnection::reconfigure();
  // The peer is not known yet. judge() will check it against the settings of that time.
  for (const auto& candidate : port_->tunnels) {
    if (auto current = host_.roster().current(*candidate)) {
      tunnel_ = std::move(current);
      return false;
    }
  }
  return abort(AbortReason::kKeyRevoked, "its tunnel was removed");
}

// With a reset, since a plain close is how a server says that no key fits.
void AcceptedWire::evict() {
  if (is_admitted() || flow().is_spare()) return;
  net::set_reset_on_close(proxy_reader_ ? proxy_reader_->socket() : pump_.wire_number(), true);
  pump_.drop({tunnel::Cause::kEvicted});
}

}  // namespace gcmcrypt::daemon
