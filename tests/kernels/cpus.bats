#!/usr/bin/env bats
# Each x86 CPU gets the best kernel that it can run. qemu-user plays the older ones, and stops a program at
# any instruction that they lack.

load ../helpers/common

setup() {
  enter_scratch
  [[ $(uname -m) == x86_64 ]] || skip "not an x86-64 machine"
  unset GCMCRYPT_KERNEL
}

need_qemu() {
  skip_if_sanitized
  command -v qemu-x86_64 >/dev/null || skip "qemu-user is not installed"
}

# on CPU PROGRAM ARGUMENT...
on() {
  qemu-x86_64 -cpu "$1,check=off" "$GCMCRYPT_BUILD/bin/$2" "${@:3}"
}

# picks_and_works CPU KERNEL
picks_and_works() {
  need_qemu
  run -0 --separate-stderr on "$1" gcmcrypt --version
  assert_line --index 1 "kernel: $2"

  # Files pass between the emulated CPU and this one, in both directions.
  seq 60000 >plain
  on "$1" gcmcrypt keygen -o key
  on "$1" gcmcrypt encrypt -k key -o emulated.gcm plain
  gcmcrypt decrypt -k key -o from-emulated emulated.gcm
  cmp plain from-emulated
  gcmcrypt encrypt -k key -o native.gcm plain
  on "$1" gcmcrypt decrypt -k key -o from-native native.gcm
  cmp plain from-native

  run -0 on "$1" unit_kernels --gtest_filter="*.PaperVectors/$2:*.EveryAlignment/$2:*.MultiBufferCbc/$2"
  assert_line "[  PASSED  ] 3 tests."
}

has_flags() {
  local flag
  for flag; do
    grep -m1 '^flags' /proc/cpuinfo | grep -qw "$flag" || return
  done
}

@test "a CPU with only SSE2 runs the portable kernel" {
  picks_and_works qemu64 portable
}

@test "a Core 2 runs the bitsliced kernel" {
  picks_and_works core2duo bitsliced
}

@test "a Westmere runs the aesni kernel" {
  picks_and_works Westmere aesni
}

@test "a Haswell runs the aesni kernel" {
  picks_and_works Haswell aesni
}

@test "AES-NI without PCLMULQDQ is not enough for the aesni kernel" {
  picks_and_works Westmere,-pclmulqdq bitsliced
}

# Without XSAVE the CPU still announces AVX2 and VAES, but using them, or asking which registers are saved,
# is an illegal instruction.
@test "no wide register is used if the system does not save them" {
  picks_and_works max,-xsave aesni
}

@test "keys are derived alike without the SHA extensions" {
  need_qemu
  run -0 on Nehalem unit_keys --gtest_filter='Sha256.*:Hmac.*:Hkdf.*'
  assert_line "[  PASSED  ] 3 tests."
}

@test "a kernel that the CPU lacks is refused, not run" {
  need_qemu
  echo text >plain
  gcmcrypt keygen -o key
  GCMCRYPT_KERNEL=aesni run -2 on core2duo gcmcrypt encrypt -k key -o plain.gcm plain
  assert_output --partial "choose one of: bitsliced, portable"
  assert [ ! -e plain.gcm ]
}

@test "this CPU runs the kernel that its flags call for" {
  local expected=portable
  has_flags ssse3 && expected=bitsliced
  has_flags ssse3 sse4_1 aes pclmulqdq && expected=aesni
  has_flags avx2 vaes vpclmulqdq && expected=avx2
  has_flags avx512f avx512bw avx512vl bmi2 vaes vpclmulqdq && expected=avx512
  run -0 gcmcrypt --version
  assert_line --index 1 "kernel: $expected"
}
