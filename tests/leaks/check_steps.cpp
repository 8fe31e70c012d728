// check_steps KERNEL [--leaky]
//
// Steps through each operation's machine code under two sets of keys, IVs and data. Exits with 1 unless both
// run the same instructions on the same addresses, and with 77 if this CPU lacks the kernel.
#include <sched.h>

#include <cstdio>

#include "kernels/dispatch.h"
#include "lockstep.h"
#include "operations.h"
#include "support/samples.h"

namespace gcmcrypt::test {
namespace {

struct Case {
  size_t key_size, text_size;
};

// Batches have code for each size of key. GCM also has code for each count of vectors up to eight, alone and
// after batches, with the last vector whole or not. Records get a counter table from 2 KiB, and CTR from 12.
std::vector<Case> cases_for(std::string_view kernel, std::string_view operation, Samples& samples) {
  std::vector<Case> cases = {{32, 0}, {16, 2100}, {24, 2100}, {32, 2100}};
  if (operation.starts_with("cbc")) return cases;
  if (operation == "ecb-and-ctr") cases.push_back({32, kLongestText});
  const size_t vector = kernel == "avx512" ? 64 : kernel == "avx2" ? 32 : 16;
  for (const size_t before : {size_t{0}, 2 * kKiB}) {
    for (size_t count = 1; count <= 8; ++count) {
      const size_t missing = samples.below(3) == 0 ? 0 : samples.below(vector);
      cases.push_back({16 + 8 * samples.below(3), before + count * vector - missing});
    }
  }
  return cases;
}

bool is_clean(const kernels::Kernel& kernel, const Operation& operation) {
  static Samples samples(1);
  size_t instructions = 0;
  bool against_zeros = false;
  for (const Case& one : cases_for(kernel.name, operation.name, samples)) {
    Bytes secret = samples.bytes(kSecretsBeforeText + one.text_size);
    // The second set is the first with every bit flipped or, in turn, all zeros.
    const auto prepare = [&](int child) {
      if (child == 0) return;
      for (uint8_t& byte : secret) byte = against_zeros ? 0 : static_cast<uint8_t>(~byte);
    };
    const Comparison result =
        compare_in_lockstep(prepare, [&] { operation.run(kernel, secrets_in(secret, one.key_size)); });
    if (!result.difference.empty()) {
      std::printf("%s: %s differs, with a key of %zu and a text of %zu bytes\n", operation.name,
                  result.difference.c_str(), one.key_size, one.text_size);
      return false;
    }
    instructions += result.instructions;
    against_zeros = !against_zeros;
  }
  std::printf("%s: clean in %zu instructions\n", operation.name, instructions);
  return true;
}

// The three processes take turns, which is quickest on one CPU.
void stay_on_this_cpu() {
  cpu_set_t cpus{};
  CPU_SET(static_cast<size_t>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace
}  // namespace gcmcrypt::test

int main(int argc, char** argv) try {
  using namespace gcmcrypt;
  const bool leaky = argc == 3 && std::string_view(argv[2]) == "--leaky";
  if (argc != 2 && !leaky) {
    std::fprintf(stderr, "usage: check_steps KERNEL [--leaky]\n");
    return 2;
  }
  const kernels::Kernel* kernel = kernels::find_kernel(argv[1]);
  if (kernel == nullptr) return 77;
  std::printf("kernel: %s\n", std::string(kernel->name).c_str());
  test::stay_on_this_cpu();
  bool clean = true;
  for (const test::Operation& operation : leaky ? test::leaky_operations() : test::product_operations()) {
    clean &= test::is_clean(*kernel, operation);
  }
  return clean ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "check_steps: %s\n", error.what());
  return 2;
}
