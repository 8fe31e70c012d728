#include "net/resumer.h"

#include <algorithm>

#include "net/network_watch.h"

namespace gcmcrypt::net {
namespace {

constexpr Duration kShortestRound{100};
constexpr Duration kLongestRound = std::chrono::seconds(3);
// TCP's own retries would soon come too seldom.
constexpr Duration kLongestDial = std::chrono::seconds(5);

}  // namespace

Resumer::Resumer(Scheduler& scheduler, Transport& transport, Pump& pump, Planner planner, Observer observer)
    : scheduler_(scheduler),
      transport_(transport),
      pump_(pump),
      planner_(std::move(planner)),
      observer_(std::move(observer)),
      timer_(scheduler.loop(), [this] { begin_round(); }) {}

void Resumer::set_searching(bool is_searching) {
  if (std::exchange(is_searching_, is_searching) == is_searching) return;
  connector_.reset();
  plan_.reset();
  is_searching ? timer_.fire_after(next_round_ - scheduler_.loop().now()) : timer_.stop();
}

void Resumer::hurry() {
  next_round_ = {};
  connector_.reset();
  if (is_searching_) timer_.fire_after({});
}

void Resumer::begin_round() {
  const Time now = scheduler_.loop().now();
  const bool is_new_trouble = now - next_round_ > kLongestRound;
  pause_ = is_new_trouble ? kShortestRound : std::min(2 * pause_, kLongestRound);
  next_round_ = now + jittered(pause_);
  timer_.fire_after(next_round_ - now);
  end_if_address_has_gone(pump_.wire_number());
  if (connector_) return;

  plan_ = planner_();
  const std::optional<tunnel::Offer> offer = pump_.flow().resume_offer(plan_->terms);
  if (!offer) return;
  plan_->terms = offer->terms;
  for (Duration* limit : {&plan_->terms.timeouts.connect, &plan_->terms.timeouts.handshake})
    *limit = std::min(*limit, kLongestDial);
  plan_->key = offer->key;
  plan_->server_keys.clear();
  if (offer->server) plan_->server_keys.push_back(*offer->server);
  met_only_strangers_ = true;
  last_address_ = std::exchange(plan_->first, std::nullopt);
  is_replaced_ = false;
  dial();
}

void Resumer::dial() {
  connector_ = std::make_unique<Connector>(scheduler_, transport_, *plan_,
                                           std::bind_front(&Resumer::on_connected, this));
}

void Resumer::on_connected(Pump* holder, const tunnel::Outcome&) try {
  const std::unique_ptr<Connector> connector = std::move(connector_);
  const Address& address = connector->address();
  if (holder != nullptr) plan_->destination->note_success(address, Destination::Stage::kHandshake);
  if (holder != nullptr && pump_.flow().can_resume_on(*holder->flow().link())) {
    pump_.resume_on(*holder);
    return observer_(&address);
  }
  is_replaced_ |= holder != nullptr && address == last_address_;
  met_only_strangers_ &= holder != nullptr && connector->tried() == plan_->tried;
  plan_->tried = connector->tried();
  plan_->tried.push_back(address);
  if (address.size() != 0 && plan_->destination->count_untried(plan_->tried) != 0) return dial();
  const bool is_gone = met_only_strangers_ || is_replaced_;
  if (is_gone) pump_.give_up_resuming("the server has restarted, or no longer agrees to resume");
  observer_(is_gone ? &address : nullptr);
} catch (const std::bad_alloc&) {
  observer_(nullptr);
}

}  // namespace gcmcrypt::net
