#include "net/resumer.h"

#include <algorithm>

namespace gcmcrypt::net {
namespace {

constexpr Duration kShortestRound{100};
constexpr Duration kLongestRound = std::chrono::seconds(3);
// TCP's own retries would soon come too seldom.
constexpr Duration kLongestDial = std::chrono::seconds(5);

}  // namespace

Resumer::Resumer(Scheduler& scheduler, Transport& transport, Pump& pump, Address& server, Planner planner,
                 Observer observer)
    : scheduler_(scheduler),
      transport_(transport),
      pump_(pump),
      server_(server),
      planner_(std::move(planner)),
      observer_(std::move(observer)),
      timer_(scheduler.loop(), [this] { begin_round(); }) {}

void Resumer::set_searching(bool is_searching) {
  if (std::exchange(is_searching_, is_searching) == is_searching) return;
  connector_.reset();
  plan_.reset();
  is_searching ? timer_.fire_after(back_off_.until - scheduler_.loop().now()) : timer_.stop();
}

void Resumer::hurry() {
  back_off_ = {};
  connector_.reset();
  if (is_searching_) timer_.fire_after({});
}

void Resumer::begin_round() {
  const Time now = scheduler_.loop().now();
  if (now - back_off_.until > kLongestRound) back_off_ = {};
  back_off_.lengthen(now, kShortestRound, kLongestRound);
  timer_.fire_after(back_off_.until - now);
  pump_.doubt();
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
    server_ = address;
    return observer_(true);
  }
  is_replaced_ |= holder != nullptr && address == server_;
  met_only_strangers_ &= holder != nullptr && connector->tried() == plan_->tried;
  plan_->tried = connector->tried();
  plan_->tried.push_back(address);
  if (address.size() != 0 && plan_->destination->count_untried(plan_->tried) != 0) return dial();
  const bool is_gone = met_only_strangers_ || is_replaced_;
  if (is_gone) pump_.give_up_resuming("the server has restarted, or no longer agrees to resume");
  observer_(is_gone);
} catch (const std::bad_alloc&) {
  observer_(false);
}

}  // namespace gcmcrypt::net
