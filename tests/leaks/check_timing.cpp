// check_timing KERNEL [SECONDS]
//
// A statistical test after Reparaz, Balasch and Verbauwhede's dudect. It times each operation on secrets that
// are all zeros and on random ones, in random order, for SECONDS (default 1), and compares the two classes by
// Welch's t-test. Exits with 1 if a product operation differs, and with 3 if a deliberate leak went unseen.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "cipher/active_kernel.h"
#include "operations.h"
#include "support/samples.h"

#if defined(__x86_64__)
#include <x86intrin.h>
#endif

namespace gcmcrypt::test {
namespace {

using Clock = std::chrono::steady_clock;

// Chance alone passes this about once in 150,000 tests.
constexpr double kThreshold = 4.5;

uint64_t ticks() {
#if defined(__x86_64__)
  _mm_mfence();
  _mm_lfence();
  const uint64_t now = __rdtsc();
  _mm_lfence();
  return now;
#else
  return static_cast<uint64_t>(Clock::now().time_since_epoch().count());
#endif
}

struct Timing {
  uint64_t ticks;
  bool random;
};

// Welford's running mean and variance.
struct Moments {
  void add(double x) {
    const double step = x - mean;
    mean += step / ++count;
    squares += step * (x - mean);
  }
  double variance_of_mean() const { return squares / (count - 1) / count; }

  double count = 0, mean = 0, squares = 0;
};

struct Difference {
  double ticks = 0;  // between the means
  double t = 0;
};

// Interrupts give the timings a long tail that hides small differences, so they are also compared with the
// slowest cut off. Returns the clearest difference.
Difference compare_classes(std::vector<Timing> timings) {
  // Stable, so that equal times stay in their random order.
  std::stable_sort(timings.begin(), timings.end(), [](Timing a, Timing b) { return a.ticks < b.ticks; });
  Difference clearest;
  for (const size_t percent : {25U, 50U, 75U, 90U, 99U, 100U}) {
    Moments classes[2];
    for (const Timing& timing : std::span(timings).first(timings.size() * percent / 100)) {
      classes[timing.random ? 1 : 0].add(static_cast<double>(timing.ticks));
    }
    const double error = std::sqrt(classes[0].variance_of_mean() + classes[1].variance_of_mean());
    const double gap = std::abs(classes[0].mean - classes[1].mean);
    if (error > 0 && gap / error > clearest.t) clearest = {gap, gap / error};
  }
  return clearest;
}

std::vector<Timing> measure(const kernels::Kernel& kernel, const Operation& operation, size_t size,
                            double seconds) {
  constexpr size_t kBatch = 64;
  const size_t stride = kSecretsBeforeText + size;
  Samples samples(std::random_device{}());
  Bytes secret(stride);
  const Secrets secrets = secrets_in(secret, 32);
  std::vector<Timing> timings;
  for (const auto end = Clock::now() + std::chrono::duration<double>(seconds); Clock::now() < end;) {
    // Inputs are made ahead and copied to one place, so that the classes differ in nothing but their values.
    Bytes inputs = samples.bytes(kBatch * stride);
    std::array<Timing, kBatch> batch{};
    for (size_t i = 0; i < kBatch; ++i) {
      batch[i].random = samples.below(2) == 1;
      const auto mask = static_cast<uint8_t>(-int{batch[i].random});
      for (uint8_t& byte : std::span(inputs).subspan(i * stride, stride)) byte &= mask;
    }
    for (size_t i = 0; i < kBatch; ++i) {
      std::memcpy(secret.data(), &inputs[i * stride], stride);
      const uint64_t start = ticks();
      operation.run(kernel, secrets);
      batch[i].ticks = ticks() - start;
    }
    timings.insert(timings.end(), batch.begin() + 1, batch.end());  // the first ran cold
  }
  return timings;
}

bool differs(const kernels::Kernel& kernel, const Operation& operation, size_t size, double seconds) {
  const std::vector<Timing> timings = measure(kernel, operation, size, seconds);
  const auto [gap, t] = compare_classes(timings);
  std::printf("%-16s %6zu bytes %9zu timings %8.2f ticks apart  |t| %6.1f%s\n", operation.name, size,
              timings.size(), gap, t, t > kThreshold ? "  DIFFERS" : "");
  return t > kThreshold;
}

int check(const kernels::Kernel& kernel, double seconds) {
  std::printf("kernel: %s\n", std::string(kernel.name).c_str());
  bool leaks = false, sensitive = true;
  for (const Operation& operation : product_operations()) {
    for (const size_t size : {size_t{100}, size_t{1500}, kLongestText}) {
      leaks |= differs(kernel, operation, size, seconds);
    }
  }
  for (const Operation& operation : leaky_operations()) sensitive &= differs(kernel, operation, 100, seconds);
  if (leaks) {
    std::puts("The classes differ: docs/kernels.md says how to read the size of a difference.");
    return 1;
  }
  std::puts(sensitive ? "Only the deliberate leaks were found."
                      : "A deliberate leak went unseen: run for longer.");
  return sensitive ? 0 : 3;
}

}  // namespace
}  // namespace gcmcrypt::test

int main(int argc, char** argv) try {
  const double seconds = argc == 3 ? std::strtod(argv[2], nullptr) : 1;
  if (argc < 2 || argc > 3 || !(seconds > 0)) {
    std::fprintf(stderr, "usage: check_timing KERNEL [SECONDS]\n");
    return 2;
  }
  return gcmcrypt::test::check(gcmcrypt::cipher::choose_kernel(argv[1]), seconds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "check_timing: %s\n", error.what());
  return 2;
}
