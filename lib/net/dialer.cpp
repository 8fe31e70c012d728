#include "net/dialer.h"

#include <algorithm>

#include "base/text.h"
#include "tunnel/outcome.h"

namespace gcmcrypt::net {
namespace {

constexpr Duration kHeadStart{250};
constexpr Duration kLongestLookupPause{50};
// After a failure the name may have moved; but a dead target must not cost a lookup for each connection.
constexpr Duration kLookupAfterFailure = std::chrono::seconds(1);

}  // namespace

Dialer::Dialer(Transport& transport, std::shared_ptr<Destination> destination, Carries carries,
               Duration timeout, Done done, const std::optional<Address>& first, Addresses tried)
    : transport_(transport),
      destination_(std::move(destination)),
      carries_(carries),
      timeout_(timeout),
      deadline_(transport.loop().now() + timeout),
      done_(std::move(done)),
      timer_(transport.loop(), [this] { on_time(); }),
      tried_(std::move(tried)) {
  if (!first && !destination_->lookup_errors().empty()) destination_->refresh(kLookupAfterFailure);
  try_next(first);
}

// Always leaves the timer running.
void Dialer::try_next(std::optional<Address> address) {
  is_overdue_ = false;
  const Duration left = deadline_ - transport_.loop().now();
  const bool is_looking = destination_->is_looking();
  Addresses begun = tried_;
  for (const Attempt& attempt : attempts_) begun.push_back(attempt.address);
  // A name that is slow to resolve, like an address that never answers, must leave time for the others.
  if (!address) address = destination_->choose(begun, is_looking && left > timeout_ / 2);
  if (address) {
    const Duration share = left / static_cast<int>(std::max<size_t>(destination_->count_untried(begun), 1));
    timer_.fire_after(destination_->is_worth_a_race(*address, begun) ? std::min(share, kHeadStart) : share);
    const auto attempt = attempts_.insert(attempts_.end(), {*address});
    attempt->running =
        transport_.dial(*address, carries_, std::bind_front(&Dialer::on_dialled, this, attempt));
  } else if (is_looking) {
    pause_ = std::min(pause_ + Duration(1), kLongestLookupPause);
    timer_.fire_after(pause_);
  } else {
    if (attempts_.empty()) deadline_ = {};
    timer_.fire_after(attempts_.empty() ? Duration() : left);
  }
}

void Dialer::on_dialled(Attempts::iterator attempt, std::unique_ptr<PolledStream> stream,
                        const Transport::Fault& fault) try {
  if (!stream) {
    const bool was_latest = std::next(attempt) == attempts_.end();
    note_failure(attempt, fault);
    if (was_latest) try_next();
    return;
  }
  while (attempts_.begin() != attempt) time_out_oldest();
  address_ = attempt->address;
  attempts_.clear();
  timer_.stop();
  if (carries_ == Carries::kPlaintext) destination_->note_success(address_, Destination::Stage::kTarget);
  std::exchange(done_, {})(std::move(stream), {});
} catch (const std::bad_alloc&) {
  give_up_for_memory();
}

void Dialer::on_time() try {
  // If this process was the one that stalled, the next poll brings the answer.
  if (!attempts_.empty() && !std::exchange(is_overdue_, true)) return timer_.fire_after(Duration(1));
  if (transport_.loop().now() < deadline_) return try_next();
  while (!attempts_.empty()) time_out_oldest();
  for (std::string& error : destination_->lookup_errors()) errors_.push_back(std::move(error));
  destination_->refresh(kLookupAfterFailure);
  std::string error = joined(errors_, "; ", std::identity());
  std::exchange(done_, {})(nullptr, std::move(error));
} catch (const std::bad_alloc&) {
  give_up_for_memory();
}

// Its owner would otherwise wait for ever. The message is short enough to need no allocation.
void Dialer::give_up_for_memory() {
  attempts_.clear();
  timer_.stop();
  std::exchange(done_, {})(nullptr, "out of memory");
}

void Dialer::note_failure(Attempts::iterator attempt, const Transport::Fault& fault) {
  const int error = fault.error;
  const std::string cause = fault.text.empty() ? tunnel::error_text(error) : fault.text;
  // Running out of descriptors or memory says nothing about the address.
  if (error != EMFILE && error != ENFILE && error != ENOMEM && error != ENOBUFS)
    destination_->note_failure(attempt->address, Destination::Stage::kHandshake, cause);
  errors_.push_back(attempt->address.text() + ": " + cause);
  tried_.push_back(attempt->address);
  attempts_.erase(attempt);
}

}  // namespace gcmcrypt::net
