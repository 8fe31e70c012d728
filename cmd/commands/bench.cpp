#include <cstdio>

#include "app/json.h"
#include "base/text.h"
#include "cipher/active_kernel.h"
#include "cipher/speed.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/numbers.h"
#include "cmd/process/environment.h"
#include "kernels/dispatch.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kBenchDetails = R"(
It times AES-256 on one core, on every kernel that this CPU has, or on $GCMCRYPT_KERNEL alone.
Operations: gcm-seal, gcm-open, ghash, ctr, cbc-encrypt, cbc-encrypt-multi, cbc-decrypt (all).

Examples:
  gcmcrypt bench
  GCMCRYPT_KERNEL=aesni gcmcrypt bench --json --size 1K gcm-seal
)";

constexpr uint64_t kLargestSize = 1 * kMiB;  // a figure must take under half a second on the slowest kernel

std::vector<const kernels::Kernel*> kernels_to_measure() {
  if (!variable_or("GCMCRYPT_KERNEL").empty()) return {&cipher::active_kernel()};
  std::vector<const kernels::Kernel*> all;
  for (const kernels::Kernel* kernel : kernels::supported_kernels())
    all.push_back(&cipher::choose_kernel(kernel->name));
  return all;
}

}  // namespace

Exit bench(CommandLine& command) {
  command.describe("[--json] [--size BYTES] [OPERATION...]", kBenchDetails);
  bool json = false;
  command.flag("--json", json, "print a JSON array");
  std::optional<std::string> size_text;
  command.option("--size", "BYTES", size_text, "the size of each record or buffer (16K)");
  Words operations = command.parse();

  const uint64_t size = parse_size(size_text.value_or("16K"), "--size");
  if (size == 0 || size > kLargestSize) throw command.usage_error("--size must be from 1 to 1M");
  if (operations.empty()) operations.assign(cipher::kOperations.begin(), cipher::kOperations.end());
  for (const std::string& operation : operations) {
    if (std::ranges::count(cipher::kOperations, operation) == 0) {
      throw command.usage_error("unknown operation " + printable(operation));
    }
  }

  const auto chosen = kernels_to_measure();
  const char* separator = "[\n";
  if (!json) print("kernel     operation             bytes     GB/s\n");
  for (const kernels::Kernel* kernel : chosen) {
    for (const std::string& operation : operations) {
      const std::string name(kernel->name);
      const double speed = cipher::measure_speed(*kernel, operation, size);
      if (json) {
        const Json row{{"kernel", name}, {"operation", operation}, {"bytes", size}, {"gb_per_s", speed}};
        print(std::exchange(separator, ",\n") + json_text(row));
      } else {
        char row[160];
        std::snprintf(row, sizeof row, "%-10s %-18s %8zu %8.3f\n", name.c_str(), operation.c_str(), size,
                      speed);
        print(row);
      }
    }
  }
  if (json) print("\n]\n");
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
