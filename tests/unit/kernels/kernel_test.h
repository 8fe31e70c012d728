// The fixture that runs a test once on every kernel: --gtest_filter='*/NAME' selects one.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "guarded_buffer.h"
#include "kernels/kernel.h"

namespace gcmcrypt::test {

using kernels::Block;
using kernels::kBlockSize;

// Each check runs both directions, in place and not, against guard pages. It returns false once it has
// reported a failure, so that a loop can stop at the first.
class KernelTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;
  void TearDown() override;

  const kernels::Kernel& kernel() {
    ran_ = kernel_->name;
    return *kernel_;
  }

  kernels::GcmKey gcm_key(ByteView key);
  kernels::PreCounter pre_counter(const kernels::GcmKey& key, ByteView iv);

  bool check_ecb(ByteView key, ByteView plaintext, ByteView ciphertext);
  bool check_ctr(ByteView key, const Block& counter, ByteView plaintext, ByteView ciphertext);
  bool check_cbc(ByteView key, const Block& iv, ByteView plaintext, ByteView ciphertext);
  bool check_ghash(const Block& h, const Block& state, ByteView data, const Block& expected);
  // `sealed` is the ciphertext and then the tag, which may be cut short. Uses the counter cache too if it
  // can.
  bool check_gcm(ByteView key, ByteView iv, ByteView aad, ByteView plaintext, ByteView sealed);

  // Later checks keep their buffers this far from the guard pages.
  void misalign(size_t in_gap, size_t out_gap) { in_gap_ = in_gap, out_gap_ = out_gap; }

  static bool same(std::string_view what, ByteView actual, ByteView expected);

 private:
  // Returns whether its other results, such as a tag, were right.
  using Operation = std::function<bool(ByteView in, uint8_t* out)>;
  bool check(std::string_view what, ByteView in, ByteView expected, const Operation& operation);

  const kernels::Kernel* kernel_ = nullptr;
  std::string_view ran_;
  GuardedBuffer in_, out_, aad_;
  size_t in_gap_ = 0, out_gap_ = 0;
};

}  // namespace gcmcrypt::test
