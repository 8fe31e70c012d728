#include "net/connector.h"

#include <algorithm>

namespace gcmcrypt::net {
namespace {

using tunnel::Cause;

constexpr std::chrono::seconds kRefusalMemory{60};
// A server that failed last time may still be frozen. It gets this long, beyond the round trips, if there is
// another.
constexpr Duration kTrialPatience = std::chrono::seconds(1);

}  // namespace

size_t RefusedKeys::first_choice(const Address& address) const {
  const std::lock_guard lock(mutex_);
  const auto found = refusals_.empty() ? refusals_.end() : refusals_.find(address.text());
  if (found == refusals_.end()) return 0;
  const auto& [index, time] = found->second;
  return PassOver::Clock::now() - time < kRefusalMemory ? index + 1 : 0;
}

void RefusedKeys::note_refusal(const Address& address, size_t index) {
  const std::lock_guard lock(mutex_);
  refusals_[address.text()] = {index, PassOver::Clock::now()};
}

void RefusedKeys::forget() {
  const std::lock_guard lock(mutex_);
  refusals_.clear();
}

Connector::Connector(Scheduler& scheduler, Transport& transport, Plan plan, Done done)
    : scheduler_(scheduler), transport_(transport), plan_(std::move(plan)), done_(std::move(done)) {
  if (plan_.proxy) proxied_.emplace(transport, plan_.proxy, plan_.terms.timeouts.connect);
  dial();
}

template <class Step>
void Connector::guarded(const Step& step) {
  try {
    step();
  } catch (const std::bad_alloc&) {
    finish(nullptr, {.cause = Cause::kInternalError, .detail = "out of memory"});
  }
}

void Connector::dial() {
  dialled_at_ = scheduler_.loop().now();
  const auto on_dialled = [this](std::unique_ptr<PolledStream> wire, std::string error) {
    if (wire) return guarded([&] { shake_hands(std::move(wire)); });
    address_ = {};
    finish(nullptr, {.cause = Cause::kUnreachable, .detail = std::move(error)});
  };
  dialer_.emplace(proxied_ ? *proxied_ : transport_, plan_.destination, Carries::kRecords,
                  plan_.terms.timeouts.connect, on_dialled, plan_.first, plan_.tried);
}

void Connector::shake_hands(std::unique_ptr<PolledStream> wire) {
  if (dialer_->address() != address_) {
    address_ = dialer_->address();
    key_ = plan_.refused_keys->first_choice(address_);
    refusals_ = 0;
  }
  plan_.tried = dialer_->tried();
  if (plan_.on_dialled) plan_.on_dialled();

  tunnel::Offer offer{.terms = plan_.terms, .spare = plan_.spare, .key = plan_.key};
  if (!plan_.server_keys.empty()) offer.server = plan_.server_keys[key_ % plan_.server_keys.size()];
  if (plan_.destination->is_on_trial(address_, plan_.tried)) {
    Duration& limit = offer.terms.timeouts.handshake;
    limit = std::min(limit, kTrialPatience + 2 * (scheduler_.loop().now() - dialled_at_));
  }
  pump_ = std::make_unique<Pump>(scheduler_, [this] { guarded([this] { follow_handshake(); }); });
  pump_->connect(std::move(wire), offer);
  follow_handshake();
}

void Connector::follow_handshake() {
  Pump& pump = *pump_;
  // A relay must wait for STANDBY, which has only just gone.
  if (pump.flow().is_open()) pump.drop({.cause = Cause::kProtocolError, .detail = "OPEN came too early"});
  const tunnel::Flow& flow = pump.flow();
  if (!flow.has_failed() && flow.link()->phase() == tunnel::Link::Phase::kHandshaking) return;
  scheduler_.loop().dispose(std::move(pump_));
  if (!flow.has_failed()) return finish(&pump, {});

  // A balancer in between may turn the server's close into a reset.
  const bool may_be_key =
      flow.outcome().cause == Cause::kRefused || flow.outcome().cause == Cause::kHandshakeCut;
  if (!may_be_key || ++refusals_ >= plan_.server_keys.size()) return finish(nullptr, flow.outcome());
  plan_.refused_keys->note_refusal(address_, key_++ % plan_.server_keys.size());
  plan_.first = address_;
  dial();
}

}  // namespace gcmcrypt::net
