// Our kernels against release 1.1.0, Intel IPsec-MB, ring, OpenSSL and BearSSL, as Markdown tables. The
// script `run` supplies the release and ring.
//
//     bench_kernels [TEXT]
//
// TEXT picks the rows whose "label, kernel" holds it. Kernels that this CPU lacks are left out.
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "kernels/dispatch.h"
#include "race.h"

namespace gcmcrypt::bench {
namespace {

struct Row {
  std::string label;
  const char* kernel;
  Shape shape;
  std::vector<Contender (*)(const Work&, const kernels::Kernel&)> peers;
  double paper = 0;  // its figure, for the last column; other rows have our ratio to release 1.1.0 there
};

constexpr size_t kLong = 16 * kKiB;

std::string size_name(size_t size) {
  return size % kKiB == 0 ? std::to_string(size / kKiB) + " KiB" : std::to_string(size) + " B";
}

std::string gcm_label(const Shape& shape) {
  const std::string iv = shape.any_iv ? ", any IV of " + size_name(shape.iv_size) : "";
  return (shape.mode == Mode::kSeal ? "GCM seal, " : "GCM open, ") + size_name(shape.size) + iv;
}

std::vector<Row> gcm_rows() {
  std::vector<Row> rows;
  for (const char* kernel : {"avx512", "avx2"}) {
    const auto add = [&](const Shape& shape) {
      rows.push_back({gcm_label(shape), kernel, shape, {ipsec_mb}});
      if (shape.iv_size == 12) rows.back().peers.push_back(ring);
    };
    for (const size_t size : std::array<size_t, 6>{64, 256, 576, 1024, 1500, kLong}) {
      for (const Mode mode : {Mode::kSeal, Mode::kOpen}) add({mode, size});
    }
    for (const size_t size : std::array<size_t, 4>{64, 256, 1500, kLong}) {
      for (const Mode mode : {Mode::kSeal, Mode::kOpen}) add({.mode = mode, .size = size, .any_iv = true});
      add({.mode = Mode::kSeal, .size = size, .any_iv = true, .iv_size = 16});
    }
  }
  for (const size_t size : std::array<size_t, 2>{64, kLong}) {
    for (const Mode mode : {Mode::kSeal, Mode::kOpen})
      rows.push_back({gcm_label({mode, size}), "aesni", {mode, size}, {ipsec_mb}});
  }
  for (const char* kernel : {"bitsliced", "portable"})
    rows.push_back({"GCM seal, 16 KiB", kernel, {Mode::kSeal, kLong}, {bearssl_constant_time}});
  return rows;
}

std::vector<Row> mode_rows() {
  std::vector<Row> rows;
  for (const char* kernel : {"avx512", "avx2", "aesni"}) {
    rows.push_back({"CTR, 16 KiB", kernel, {Mode::kCtr, kLong}, {ipsec_mb, openssl}});
    rows.push_back({"CBC decrypt, 16 KiB", kernel, {Mode::kCbcDecrypt, kLong}, {ipsec_mb, openssl}});
    rows.push_back({"CBC encrypt, 16 streams of 16 KiB", kernel, {Mode::kCbcEncrypt, kLong, 16}, {ipsec_mb}});
  }
  for (const size_t streams : {2U, 20U, 32U}) {
    rows.push_back({"CBC encrypt, " + std::to_string(streams) + " streams of 16 KiB",
                    "avx512",
                    {Mode::kCbcEncrypt, kLong, streams},
                    {ipsec_mb}});
  }
  rows.push_back({"CBC encrypt, 16 streams of 16 KiB on pages",
                  "avx512",
                  {Mode::kCbcEncrypt, kLong, 16, 32, 0, 4 * kKiB},
                  {ipsec_mb}});
  rows.push_back(
      {"CBC encrypt, 4 streams of 16 KiB", "aesni", {Mode::kCbcEncrypt, kLong, 4}, {ours_in_turn}});
  return rows;
}

std::vector<Row> other_rows() {
  return {
      {"GCM seal, 16 KiB", "avx512", {Mode::kSeal, kLong}, {bare_instructions}},
      {"GCM open, 16 KiB", "avx512", {Mode::kOpen, kLong}, {bare_instructions}},
      {"CBC decrypt, 16 KiB", "avx512", {Mode::kCbcDecrypt, kLong}, {bare_instructions}},
      {"CBC encrypt, 16 streams of 16 KiB", "avx512", {Mode::kCbcEncrypt, kLong, 16}, {bare_instructions}},
      {"GCM seal, 16 KiB", "avx512", {Mode::kSeal, kLong}, {openssl}},
      {"GCM open, 16 KiB", "avx512", {Mode::kOpen, kLong}, {openssl}},
      {"CBC encrypt, 16 KiB", "avx512", {Mode::kCbcEncrypt, kLong}, {openssl}},
  };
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

Result run_row(const Row& row, const kernels::Kernel& kernel) {
  Work work(row.shape);
  std::vector<Contender> contenders = {ours(work, kernel)};
  for (const auto peer : row.peers) contenders.push_back(peer(work, kernel));
  std::erase_if(contenders, [](const Contender& contender) { return !contender.run; });
  const Contender release = row.paper == 0 ? previous_release(work, kernel) : Contender{};
  if (release.run) contenders.push_back(release);

  std::vector<Standing> standings = race(work, contenders);
  double reference = row.paper;
  if (release.run) {
    reference = standings.back().ratio;
    standings.pop_back();
  }
  return {row.label, standings.front(),
          std::ranges::max(std::span(standings).subspan(1), {}, &Standing::speed), reference};
}

void run_table(std::string_view title, std::string_view reference, const std::vector<Row>& rows,
               std::string_view filter) {
  bool started = false;
  for (const Row& row : rows) {
    const kernels::Kernel* kernel = kernels::find_kernel(row.kernel);
    if (kernel == nullptr || (row.label + ", " + row.kernel).find(filter) == std::string::npos) continue;
    if (!std::exchange(started, true)) print_heading(title, reference);
    print_row(run_row(row, *kernel));
  }
}

void run(std::span<char*> arguments) {
  const std::string_view filter = arguments.size() == 2 ? arguments[1] : "";
  if (arguments.size() > 2 || filter.starts_with('-'))
    throw std::runtime_error("usage: bench_kernels [TEXT]");

  std::printf("%s; IPsec-MB %s; OpenSSL %s\n", cpu_name().c_str(), imb_get_version_str(),
              OpenSSL_version(OPENSSL_VERSION_STRING));
  if (ring_library() == nullptr) {
    std::printf("Skipped: ring, which needs cargo. Without it, avx2's peer may be code that has no VAES.\n");
  }
#if !defined(GCMCRYPT_WITH_PREVIOUS)
  std::printf("Skipped: release 1.1.0, which tests/bench/kernels/run builds from the history.\n");
#endif
  run_table("AES-256-GCM", "To 1.1.0", gcm_rows(), filter);
  run_table("AES-256, other modes", "To 1.1.0", mode_rows(), filter);
  run_table("AES-256, limits and OpenSSL", "To 1.1.0", other_rows(), filter);
  run_table("AES-128, as in the papers", "Paper", paper_rows(), filter);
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
