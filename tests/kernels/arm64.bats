#!/usr/bin/env bats
# Cross-builds the kernels' suite for arm64, and runs it under qemu-user.

load ../helpers/common

setup() {
  skip_if_sanitized
  [[ $(uname -m) != aarch64 ]] || skip "the unit tests cover this machine's own kernels"
  command -v aarch64-linux-gnu-g++ >/dev/null || skip "g++-aarch64-linux-gnu is not installed"
  command -v qemu-aarch64 >/dev/null || skip "qemu-user is not installed"
  cd "$PROJECT" || return
  run packaging/arm64-sysroot
  ((status != 69)) || skip "apt offers no arm64 libraries here"
  assert_success
  [[ -f build/arm64/build.ninja ]] || cmake --preset arm64
  cmake --build build/arm64 --target unit_kernels
}

suite() {
  run -0 qemu-aarch64 -L build/sysroot-arm64 build/arm64/bin/unit_kernels --gtest_filter="$1"
}

@test "the armv8 kernel passes the whole suite" {
  suite 'Kernels.*:*/armv8'
  assert_line --partial "OK ] Every/KernelTest.GcmAtEveryLength/armv8"
}

@test "the portable kernel passes the suite's short tests on arm64" {
  suite '*.PaperVectors/portable:*.EveryAlignment/portable:*.Ghash*/portable:*.MultiBufferCbc/portable'
  assert_line "[  PASSED  ] 5 tests."
}
