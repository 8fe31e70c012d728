// Our kernels against Intel IPsec-MB, OpenSSL and BearSSL, as Markdown tables.
//
//     bench_kernels [--chart FILE.svg] [TEXT]
//
// TEXT picks the rows whose "label, kernel" holds it. Kernels that this CPU lacks are left out.
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include <cstdio>
#include <fstream>

#include "kernels/dispatch.h"
#include "race.h"

namespace gcmcrypt::bench {
namespace {

struct Row {
  std::string label;
  const char* kernel;
  Shape shape;
  std::vector<Contender (*)(const Work&, const kernels::Kernel&)> peers;
  double reference = 0;
};

constexpr size_t kLong = 16 * kKiB;

std::string size_name(size_t size) {
  return size % kKiB == 0 ? std::to_string(size / kKiB) + " KiB" : std::to_string(size) + " B";
}

std::vector<Row> target_rows() {
  std::vector<Row> rows;
  for (const Mode mode : {Mode::kSeal, Mode::kOpen}) {
    const std::string name = mode == Mode::kSeal ? "GCM seal, " : "GCM open, ";
    for (const size_t size : std::array<size_t, 6>{64, 256, 576, 1024, 1500, kLong}) {
      rows.push_back({name + size_name(size), "avx512", {mode, size}, {ipsec_mb}, size == kLong ? 1.1 : 1});
    }
    for (const char* kernel : {"avx2", "aesni"})
      rows.push_back({name + "16 KiB", kernel, {mode, kLong}, {ipsec_mb}, 1});
  }
  rows.insert(
      rows.end(),
      {
          {"CTR, 16 KiB", "avx512", {Mode::kCtr, kLong}, {ipsec_mb, openssl}, 1},
          {"CBC decrypt, 16 KiB", "avx512", {Mode::kCbcDecrypt, kLong}, {ipsec_mb, openssl}, 1},
          {"CBC encrypt, 16 streams of 16 KiB", "avx512", {Mode::kCbcEncrypt, kLong, 16}, {ipsec_mb}, 1.2},
          {"CBC encrypt, 16 streams of 16 KiB on pages",
           "avx512",
           {Mode::kCbcEncrypt, kLong, 16, 32, 0, 4 * kKiB},
           {ipsec_mb},
           1.2},
          {"CBC encrypt, 4 streams of 16 KiB", "aesni", {Mode::kCbcEncrypt, kLong, 4}, {ours_in_turn}, 3},
          {"GCM seal, 16 KiB", "bitsliced", {Mode::kSeal, kLong}, {bearssl_constant_time}, 3},
          {"GCM seal, 16 KiB", "portable", {Mode::kSeal, kLong}, {bearssl_constant_time}, 1},
      });
  return rows;
}

std::vector<Row> other_rows() {
  std::vector<Row> rows = {
      {"GCM seal, 16 KiB", "avx512", {Mode::kSeal, kLong}, {bare_instructions}},
      {"CBC decrypt, 16 KiB", "avx512", {Mode::kCbcDecrypt, kLong}, {bare_instructions}},
      {"CBC encrypt, 16 streams of 16 KiB", "avx512", {Mode::kCbcEncrypt, kLong, 16}, {bare_instructions}},
      {"GCM seal, 16 KiB", "avx512", {Mode::kSeal, kLong}, {openssl}},
      {"GCM open, 16 KiB", "avx512", {Mode::kOpen, kLong}, {openssl}},
      {"CBC encrypt, 16 KiB", "avx512", {Mode::kCbcEncrypt, kLong}, {openssl}},
  };
  for (const char* kernel : {"avx2", "aesni"}) {
    rows.push_back({"CTR, 16 KiB", kernel, {Mode::kCtr, kLong}, {ipsec_mb, openssl}});
    rows.push_back({"CBC decrypt, 16 KiB", kernel, {Mode::kCbcDecrypt, kLong}, {ipsec_mb, openssl}});
    rows.push_back({"CBC encrypt, 16 streams of 16 KiB", kernel, {Mode::kCbcEncrypt, kLong, 16}, {ipsec_mb}});
  }
  return rows;
}

// Each on the paper's own work and instruction set. The quotients are of its cycles a byte.
std::vector<Row> paper_rows() {
  return {
      {"Gueron: CTR, 1 KiB", "aesni", {Mode::kCtr, kKiB, 1, 16}, {tables}, 19.60 / 1.38},
      {"Gueron: CBC encrypt, 1 KiB", "aesni", {Mode::kCbcEncrypt, kKiB, 1, 16}, {tables}, 17.66 / 4.15},
      {"Gueron: CBC encrypt, 4 streams of 1 KiB",
       "aesni",
       {Mode::kCbcEncrypt, kKiB, 4, 16},
       {ours_in_turn},
       4.15 / 1.33},
      {"Gueron and Kounavis: GCM seal, 16 KiB", "aesni", {Mode::kSeal, kLong, 1, 16}, {tables}, 21.96 / 3.54},
      {"Ozturk: GCM seal, 64 B, 12 B of AAD", "avx512", {Mode::kSeal, 64, 1, 16, 12}, {ipsec_mb}, 1.43},
      {"Ozturk: GCM seal, 16 KiB, 12 B of AAD", "avx512", {Mode::kSeal, kLong, 1, 16, 12}, {ipsec_mb}, 1.10},
  };
}

std::vector<Result> run_table(std::string_view title, std::string_view reference,
                              const std::vector<Row>& rows, std::string_view filter) {
  std::vector<Result> results;
  for (const Row& row : rows) {
    const kernels::Kernel* kernel = kernels::find_kernel(row.kernel);
    if (kernel == nullptr || (row.label + ", " + row.kernel).find(filter) == std::string::npos) continue;
    if (results.empty()) print_heading(title, reference);
    const Work work(row.shape);
    std::vector<Contender> contenders = {ours(work, *kernel)};
    for (const auto peer : row.peers) contenders.push_back(peer(work, *kernel));
    race(work, contenders, results.emplace_back(Result{row.label, row.kernel, {}, 0, 0, 0, row.reference}));
    print_row(results.back());
  }
  return results;
}

void run(std::span<char*> arguments) {
  std::string chart, filter;
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i] == std::string_view("--chart") && i + 1 < arguments.size()) {
      chart = arguments[++i];
    } else if (arguments[i][0] != '-' && filter.empty()) {
      filter = arguments[i];
    } else {
      throw std::runtime_error("usage: bench_kernels [--chart FILE.svg] [TEXT]");
    }
  }

  std::printf("%s; IPsec-MB %s; OpenSSL %s\n", cpu_name().c_str(), imb_get_version_str(),
              OpenSSL_version(OPENSSL_VERSION_STRING));
  const std::vector<Result> results = run_table("AES-256", "Target", target_rows(), filter);
  run_table("AES-256, limits and other peers", "", other_rows(), filter);
  run_table("AES-128, as in the papers", "Paper", paper_rows(), filter);
  if (!chart.empty()) {
    std::ofstream svg(chart);
    write_chart(svg, results);
    require(svg.flush().good(), "writing the chart");
  }
}

}  // namespace
}  // namespace gcmcrypt::bench

int main(int argc, char** argv) try {
  gcmcrypt::bench::run({argv, static_cast<size_t>(argc)});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_kernels: %s\n", error.what());
  return 1;
}
