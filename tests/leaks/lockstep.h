// Runs the same machine code in two child processes under ptrace, and compares what they do. For x86-64.
#pragma once

#include <functional>
#include <string>

namespace gcmcrypt::test {

struct Comparison {
  size_t instructions = 0;
  std::string difference;  // the first, or empty if both ran the same instructions on the same addresses
};

// Each child calls prepare() unobserved, one with 0 and the other with 1, and then run().
Comparison compare_in_lockstep(const std::function<void(int)>& prepare, const std::function<void()>& run);

}  // namespace gcmcrypt::test
