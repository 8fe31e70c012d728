#include "race.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace gcmcrypt::bench {
namespace {

constexpr size_t kRounds = 501;
constexpr double kRoundSeconds = 0.0002;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Runner {
 public:
  explicit Runner(const Contender& contender) : contender_(contender) {}

  // The stack moves down by `depth`, for the reason that Work::start_round gives.
  [[gnu::noinline]] double seconds_each(size_t calls, size_t depth = 0) {
    asm volatile("" : : "r"(__builtin_alloca(depth + 1)) : "memory");
    const auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < calls; ++i) contender_.run(number_++ % Work::kRecords);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           static_cast<double>(calls);
  }

 private:
  const Contender& contender_;
  uint64_t number_ = 0;
};

// Runs through enough records for a counter table to be filled, and then replaced.
void check_agreement(const Work& work, const std::vector<Contender>& contenders) {
  for (uint64_t number = 236; number < 276; ++number) {
    Bytes expected;
    for (const Contender& contender : contenders) {
      if (contender.output == Output::kNone) continue;
      std::ranges::fill(work.all_output(), 0);
      if (contender.output == Output::kInPlace) std::copy_n(work.in(), work.size, work.out());
      contender.run(number);
      if (expected.empty()) append(expected, work.all_output());
      if (!std::ranges::equal(expected, work.all_output())) {
        throw std::runtime_error(contender.name + " and " + contenders.front().name + " disagree");
      }
    }
  }
}

}  // namespace

std::vector<Standing> race(Work& work, const std::vector<Contender>& contenders) {
  check_agreement(work, contenders);

  std::vector<Runner> runners(contenders.begin(), contenders.end());
  std::vector<size_t> calls(runners.size(), 1);
  for (size_t i = 0; i < runners.size(); ++i) {
    for (int pass = 0; pass < 3; ++pass)
      calls[i] = 1 + static_cast<size_t>(kRoundSeconds / runners[i].seconds_each(calls[i]));
  }

  const double gigabytes = static_cast<double>(work.size * work.streams) / 1e9;
  std::vector<std::vector<double>> speeds(runners.size());
  for (size_t round = 0; round < kRounds; ++round) {
    work.start_round(round);
    for (size_t i = 0; i < runners.size(); ++i)
      speeds[i].push_back(gigabytes / runners[i].seconds_each(calls[i], round * 80 % 4096));
  }

  std::vector<Standing> standings;
  for (size_t i = 0; i < contenders.size(); ++i) {
    std::vector<double> ratios(kRounds);
    std::ranges::transform(speeds[0], speeds[i], ratios.begin(), std::divides());
    standings.push_back({contenders[i].name, median(speeds[i]), median(ratios)});
  }
  return standings;
}

}  // namespace gcmcrypt::bench
