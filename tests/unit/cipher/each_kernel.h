// Runs a suite once for each kernel that this CPU supports.
#pragma once

#include <gtest/gtest.h>

#include "kernels/dispatch.h"
#include "support/openssl.h"
#include "support/samples.h"

namespace gcmcrypt::test {

class EachKernel : public testing::TestWithParam<const kernels::Kernel*> {
 protected:
  const kernels::Kernel& kernel = *GetParam();
  Samples samples{1};
};

}  // namespace gcmcrypt::test

#define FOR_EACH_KERNEL(Suite)                                                                     \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      Kernels, Suite,                                                                              \
      testing::ValuesIn(kernels::supported_kernels().begin(), kernels::supported_kernels().end()), \
      [](const auto& each) { return std::string(each.param->name); })
