#include "daemon/connections/wire_connection.h"

#include "daemon/datagrams/carrier.h"
#include "net/origin.h"
#include "net/proxy_header.h"

namespace gcmcrypt::daemon {

using tunnel::AbortReason;

WireConnection::WireConnection(Host& host, Arrival& arrival, ReturnedWire& returned)
    : Connection(host, arrival) {
  origin_ = returned.origin;
  if (returned.place) {
    state().spare_pool.reserve({id(), std::move(returned.place), address_});
  } else {
    // Before it reads, since the next OPEN may be waiting.
    returned.spare.link->fail({tunnel::Cause::kAbortedHere, AbortReason::kRetired});
  }
  pump_.keep(std::move(returned.spare));
}

void WireConnection::follow() {
  // Even after the peer's abort: the target is owed what has verified.
  if (flow().wants_target() && !target_dialer_) dial_target();
  if (flow().is_spare()) list_spare();
  // During an upgrade, the flow that it names may have yet to be restored.
  if (has_come_to_resume() && host_.duty() != Duty::kUpgrading && !std::exchange(has_passed_link_, true))
    pass_link_on();
  if (flow().ticket() != nullptr && !findable_)
    findable_ = state().resume_table.add(flow().ticket()->id, id());
  if (auto remains = findable_ && flow().is_finished() ? flow().remains() : std::nullopt) {
    state().resume_table.with_finished(
        [&](tunnel::FinishedFlows& all) { all.remember(std::move(*remains)); });
  }
  if (!flow().has_failed() || flow().wants_target()) return;
  target_dialer_.reset();
  if (!is_admitted()) state().spare_pool.remove(id().serial);
}

void WireConnection::list_spare() {
  if (!is_worth_keeping()) return retire();
  constexpr tunnel::Time kInDoubt = tunnel::Time::min();
  const tunnel::Time last_heard = flow().is_in_doubt() ? kInDoubt : flow().link()->last_heard();
  if (listed_as_of_ == last_heard) return;
  if (last_heard == kInDoubt) {
    listed_as_of_ = kInDoubt;
    state().spare_pool.doubt(id().serial);
    return on_doubt();
  }
  load_ = {};
  SparePool::Listing listing = state().spare_pool.list(id().serial, last_heard);
  // It has been claimed or displaced. Word of that is on its way, unless memory ran out.
  if (!listing.is_listed) return retire();
  listed_as_of_ = last_heard;
  if (listing.claim) host_.fetch_link(std::move(*listing.claim));
}

// No limit applies, since the flow has its place already.
void WireConnection::pass_link_on() {
  state().spare_pool.remove(id().serial);
  if (const auto owner = state().resume_table.find(flow().resume_request()->id))
    return host_.fetch_link({{id(), nullptr, address_}, *owner});
  state().resume_table.with_finished([&](tunnel::FinishedFlows& finished) { pump_.answer_resume(finished); });
}

void WireConnection::take_link(net::Pump* holder, const Spare& spare) {
  if (holder == nullptr || holder->flow().resume_request() == nullptr) return;
  if (flow().can_resume_on(*holder->flow().link())) {
    address_ = spare.far_end;
    origin_ = net::origin_of(address_, net::Address::local_of(holder->wire_number()));
    watched_.reset();
    return pump_.resume_on(*holder);
  }
  holder->abort(AbortReason::kUnknownFlow);
  state().count_failure(holder->flow().outcome());
  log_limited(Level::kWarning, config().name + ": unknown_flow",
              subject() + spare.far_end.text() + " tried to resume it, and could not prove its right");
}

bool WireConnection::admit_to_carry() {
  if (refuse_unless_allowed()) return false;
  Quota::Admission admission{state().spare_pool.remove(id().serial)};
  if (!admission.place) admission = find_place(peer());
  if (!admission.place) {
    refuse(admission.refusal);
    return false;
  }
  place_ = std::move(admission.place);
  if (was_listed()) started_ = std::chrono::steady_clock::now();
  if (!load_) load_ = host_.add_load();
  admit();
  credit_peer();
  return true;
}

void WireConnection::dial_target() {
  if (!is_admitted() && !admit_to_carry()) return;
  if (config().is_udp) {
    const CarrierState state = Carrier::answering(flow().link()->parties(), peer());
    return pump_.answer(std::make_unique<Carrier>(loop(), *tunnel_, state));
  }
  const std::shared_ptr<net::Destination> targets = targets_of(*tunnel_, flow().origin().port);
  if (!targets && !flow().link()->features().ports)
    return pump_.abort(AbortReason::kTargetUnreachable, "the relay names no port, and there is no connect");
  if (!targets) return pump_.abort(AbortReason::kPortRefused, "port " + std::to_string(flow().origin().port));
  target_dialer_ = std::make_unique<net::Dialer>(
      host_.transport(), targets, net::Carries::kPlaintext, config().timeouts.connect,
      [this](std::unique_ptr<net::PolledStream> target, std::string error) {
        act([&] {
          target_dialer_.reset();
          if (!target) return pump_.abort(AbortReason::kTargetUnreachable, std::move(error));
          const ProxyProtocol proxy = config().proxy_protocol;
          const tunnel::Origin& origin = proxy == ProxyProtocol::kOpen ? flow().origin() : origin_;
          pump_.answer(std::move(target), proxy == ProxyProtocol::kOff ? Bytes() : net::proxy_header(origin));
        });
      });
}

bool WireConnection::refuse_unless_allowed() {
  if (allows(*tunnel_, flow().link()->features())) return false;
  pump_.abort(AbortReason::kNotAuthorised, "post_quantum is now required");
  return true;
}

void WireConnection::retire() {
  if (flow().is_spare() || flow().asks_standby()) pump_.abort(AbortReason::kRetired);
}

std::optional<SavedConnection> WireConnection::save() {
  // A spare that is still being dialled has nothing to lose.
  if (!flow().saves_wire() && !flow().saves_application() && flow().ticket() == nullptr) return std::nullopt;
  std::optional<SavedConnection> saved = Connection::save();
  saved->kind = SavedConnection::Kind::kWire;
  return saved;
}

}  // namespace gcmcrypt::daemon
