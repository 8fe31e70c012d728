// Measures what runs on a CPU without AES or carry-less instructions: each GHASH method, the two software
// kernels against BearSSL, and the headline ratios of Käsper and Schwabe's paper and of Umair's thesis.
#include <bearssl.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>

#include "cipher/gcm.h"
#include "ghash_methods.h"
#include "kernels/dispatch.h"
#include "support/samples.h"

namespace gcmcrypt::test {
namespace {

using kernels::Block;
using kernels::kBlockSize;

// Writes its result to the buffer, which is one block longer than the message.
using Work = std::function<void(MutableBytes out)>;

double seconds_each(const Work& work, MutableBytes out, size_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < calls; ++i) work(out);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(calls);
}

// Checks that the contestants agree. Returns their median seconds a call, over alternating rounds.
std::vector<double> race(size_t size, const std::vector<Work>& contestants) {
  constexpr size_t kRounds = 41;
  constexpr double kRoundSeconds = 0.002;
  Bytes expected(size + kBlockSize), out;
  contestants.front()(expected);
  std::vector<size_t> calls;
  for (const Work& work : contestants) {
    out.assign(expected.size(), 0);
    work(out);
    if (out != expected) throw std::runtime_error("the contestants' outputs differ");
    calls.push_back(1 + static_cast<size_t>(kRoundSeconds / seconds_each(work, out, 3)));
  }
  std::vector<std::vector<double>> times(contestants.size());
  for (size_t round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < times.size(); ++i) times[i].push_back(seconds_each(contestants[i], out, calls[i]));
  }
  std::vector<double> medians;
  for (std::vector<double>& rounds : times) {
    std::sort(rounds.begin(), rounds.end());
    medians.push_back(rounds[kRounds / 2]);
  }
  return medians;
}

double speed(size_t size, double seconds) { return static_cast<double>(size) / seconds / 1e6; }

class Benchmark {
 public:
  void compare_ghash_methods() const {
    std::printf("\nGHASH, MB/s\n%8s", "bytes");
    for (const GhashMethod* method : kGhashMethods) std::printf("  %s", method->name);
    std::printf("  bearssl_ctmul64\n");
    for (const size_t size : {size_t{64}, kKiB, 16 * kKiB, 256 * kKiB}) {
      std::vector<Work> works;
      works.reserve(kGhashMethods.size() + 1);
      for (const GhashMethod* method : kGhashMethods) works.push_back(hash(method->make(h_), size));
      works.emplace_back(
          [&](MutableBytes out) { br_ghash_ctmul64(out.data(), h_.data(), text_.data(), size); });
      const std::vector<double> times = race(size, works);
      std::printf("%8zu", size);
      for (size_t i = 0; i < times.size(); ++i) {
        const size_t width = i < kGhashMethods.size() ? std::strlen(kGhashMethods[i]->name) : 15;
        std::printf("  %*.0f", static_cast<int>(width), speed(size, times[i]));
      }
      std::printf("\n");
    }
  }

  void compare_kernels() const {
    std::printf("\nAES-256-GCM seal against BearSSL's aes_ct64 and ghash_ctmul64, MB/s\n");
    for (const char* name : {"bitsliced", "portable"}) {
      const kernels::Kernel* kernel = kernels::find_kernel(name);
      if (kernel == nullptr) continue;
      const cipher::Gcm gcm(key_, *kernel);
      for (const size_t size : {size_t{64}, kKiB, 16 * kKiB}) {
        const auto ours = [&](MutableBytes out) { gcm.seal(iv_, {}, ByteView(text_).first(size), out); };
        const std::vector<double> times = race(size, {ours, bearssl_gcm(size)});
        std::printf("%-10s %6zu bytes %6.0f against %4.0f: %.2fx\n", name, size, speed(size, times[0]),
                    speed(size, times[1]), times[1] / times[0]);
      }
    }
  }

  // The paper's figures are for AES-128 and 4096 bytes on a Core 2 Q9550: its tables 4 and 5.
  void compare_with_kasper_schwabe(const kernels::Kernel& bitsliced) const {
    constexpr size_t kSize = 4096;
    kernels::AesKey key;
    bitsliced.expand_encryption_key(key, ByteView(key_).first(16));
    br_aes_big_ctr_keys table_key;
    br_aes_big_ctr_init(&table_key, key_.data(), 16);
    Block counter{};
    std::copy(iv_.begin(), iv_.end(), counter.begin());

    const Work sliced = [&](MutableBytes out) { bitsliced.ctr(key, counter, out.data(), out.data(), kSize); };
    const Work table = [&](MutableBytes out) {
      br_aes_big_ctr_run(&table_key, iv_.data(), 0, out.data(), kSize);
    };
    const auto ctr_and = [&](const GhashMethod& method) -> Work {
      return [&sliced, ghash = hash(method.make(h_), kSize)](MutableBytes out) { sliced(out), ghash(out); };
    };
    const std::vector<double> ctr = race(kSize, {sliced, table});
    const std::vector<double> gcm =
        race(kSize, {ctr_and(kTables), ctr_and(kKasperSchwabe), ctr_and(kIntegerMultiplies)});
    print_heading("Kasper and Schwabe, AES-128, 4096 bytes");
    print_ratio("bitsliced CTR / table CTR", 10.60 / 7.59, ctr[1] / ctr[0]);
    print_ratio("GCM, their constant-time GHASH / table GHASH", 10.68 / 21.99, gcm[0] / gcm[1]);
    print_ratio("GCM, the shipped GHASH / table GHASH", 10.68 / 21.99, gcm[0] / gcm[2]);
  }

  // The thesis's figures are from its tables 4.2 and 4.3.
  void compare_with_umair() const {
    constexpr size_t kSize = 1536 * kBlockSize;
    const auto gain = [&](auto make) {
      const auto times =
          race(kSize, {hash(make(h_), kSize), hash(characteristic_ghash(make(h_), h_), kSize)});
      return times[0] / times[1];
    };
    print_heading("Umair, 1536 blocks");
    print_ratio("characteristic / bit-serial", 37.400 / 9.240, gain(kBitSerial.make));
    if (const kernels::Kernel* aesni = kernels::find_kernel("aesni")) {
      print_ratio("characteristic / PCLMULQDQ", 1.052 / 6.220,
                  gain([&](const Block& h) { return kernel_ghash(*aesni, h); }));
    }
  }

 private:
  static void print_heading(const char* title) {
    std::printf("\n%-46s paper   here (speed ratios)\n", title);
  }
  static void print_ratio(const char* what, double paper, double ours) {
    std::printf("%-46s %5.2f  %5.2f\n", what, paper, ours);
  }

  Work hash(std::shared_ptr<Ghash> ghash, size_t size) const {
    return [this, ghash = std::move(ghash), size](MutableBytes out) {
      Block state{};
      ghash->absorb(state, ByteView(text_).first(size));
      std::copy(state.begin(), state.end(), out.begin());
    };
  }

  Work bearssl_gcm(size_t size) const {
    struct Context {
      br_aes_ct64_ctr_keys aes;
      br_gcm_context gcm;
    };
    const auto context = std::make_shared<Context>();
    br_aes_ct64_ctr_init(&context->aes, key_.data(), key_.size());
    br_gcm_init(&context->gcm, &context->aes.vtable, br_ghash_ctmul64);
    return [this, context, size](MutableBytes out) {
      std::copy_n(text_.begin(), size, out.begin());
      br_gcm_reset(&context->gcm, iv_.data(), iv_.size());
      br_gcm_flip(&context->gcm);
      br_gcm_run(&context->gcm, 1, out.data(), size);
      br_gcm_get_tag(&context->gcm, &out[size]);
    };
  }

  Samples samples_{1};
  Bytes key_ = samples_.bytes(32), iv_ = samples_.bytes(12), text_ = samples_.bytes(256 * kKiB);
  Block h_ = samples_.block();
};

void print_cpu() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (!line.starts_with("model name")) continue;
    std::printf("CPU%s\n", line.substr(line.find(':')).c_str());
    return;
  }
}

}  // namespace
}  // namespace gcmcrypt::test

int main() try {
  using namespace gcmcrypt;
  test::print_cpu();
  const test::Benchmark benchmark;
  benchmark.compare_ghash_methods();
  benchmark.compare_kernels();
  if (const auto* bitsliced = kernels::find_kernel("bitsliced"))
    benchmark.compare_with_kasper_schwabe(*bitsliced);
  benchmark.compare_with_umair();
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_software: %s\n", error.what());
  return 1;
}
