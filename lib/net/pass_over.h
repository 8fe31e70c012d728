// Remembers that something has failed, and says when to try it again.
#pragma once

#include <algorithm>
#include <chrono>

namespace gcmcrypt::net {

class PassOver {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kFirstPeriod{2};
  static constexpr std::chrono::seconds kLongestPeriod{32};
  static constexpr std::chrono::seconds kTrialTime{10};

  bool is_up() const { return period_ == Clock::duration::zero(); }
  bool may_try(Clock::time_point now) const { return is_up() || now >= until_; }
  // Zero while it is up, and longer with each trial that fails.
  Clock::duration period() const { return period_; }

  // One caller makes the trial, and the others go on passing it over meanwhile.
  void note_try(Clock::time_point now) {
    if (is_up() || now < until_) return;
    on_trial_ = true;
    until_ = now + kTrialTime;
  }

  // Tries that were under way when the first one failed do not lengthen the period.
  void note_failure(Clock::time_point now) {
    if (is_up() || on_trial_)
      period_ = std::clamp<Clock::duration>(2 * period_, kFirstPeriod, kLongestPeriod);
    on_trial_ = false;
    until_ = now + period_;
  }

  void note_success() { *this = {}; }

 private:
  Clock::duration period_{};
  Clock::time_point until_;
  bool on_trial_ = false;
};

}  // namespace gcmcrypt::net
