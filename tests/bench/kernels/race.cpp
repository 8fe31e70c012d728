#include "race.h"

#include <algorithm>
#include <chrono>

#include "support/openssl.h"
#include "support/samples.h"

namespace gcmcrypt::bench {
namespace {

constexpr size_t kRounds = 201;
constexpr double kRoundSeconds = 0.001;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Runner {
 public:
  explicit Runner(const Contender& contender) : contender_(contender) {}

  double seconds_each(size_t calls) {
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
      if (!contender.has_output) continue;
      std::ranges::fill(work.all_output(), 0);
      contender.run(number);
      if (expected.empty()) append(expected, work.all_output());
      if (!std::ranges::equal(expected, work.all_output())) {
        throw std::runtime_error(contender.name + " and " + contenders.front().name + " disagree");
      }
    }
  }
}

}  // namespace

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(std::string(what) + " failed");
}

Work::Work(const Shape& shape)
    : Shape(shape), ivs_(kRecords), tags_(kRecords), stride_(round_up(size + 16, alignment)) {
  test::Samples samples(1);
  keys_ = samples.bytes(32 * streams);
  aad_ = samples.bytes(aad_size);

  constexpr size_t kPage = 4096;
  const size_t half = round_up(streams * stride_, kPage);
  memory_ = samples.bytes(2 * half + kPage);
  in_ = memory_.data() + -reinterpret_cast<uintptr_t>(memory_.data()) % kPage;
  out_ = in_ + half;

  for (uint64_t number = 0; number < kRecords; ++number) {
    std::ranges::copy(big_endian(number), ivs_[number].begin() + 4);
    if (mode != Mode::kOpen) continue;
    const ByteView iv(gcm_iv(number), 12);
    const Bytes plaintext = test::openssl_gcm(key(), iv, aad_, {in_, size});
    tags_[number] =
        test::to_block(ByteView(test::openssl_gcm(key(), iv, aad_, {plaintext.data(), size})).last(16));
  }
}

void race(const Work& work, const std::vector<Contender>& contenders, Result& result) {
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
    for (size_t i = 0; i < runners.size(); ++i)
      speeds[i].push_back(gigabytes / runners[i].seconds_each(calls[i]));
  }

  size_t fastest = 1;
  for (size_t i = 2; i < speeds.size(); ++i) {
    if (median(speeds[i]) > median(speeds[fastest])) fastest = i;
  }
  std::vector<double> ratios(kRounds);
  std::ranges::transform(speeds[0], speeds[fastest], ratios.begin(), std::divides());
  result.peer = contenders[fastest].name;
  result.our_speed = median(speeds[0]);
  result.peer_speed = median(speeds[fastest]);
  result.ratio = median(ratios);
}

}  // namespace gcmcrypt::bench
