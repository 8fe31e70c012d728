#!/usr/bin/env bats
# No branch or address depends on a secret: see docs/kernels.md.

load ../helpers/common

# taint KERNEL [--leaky]
taint() {
  skip_if_sanitized
  command -v valgrind >/dev/null || skip "valgrind is not installed"
  run valgrind --quiet --error-limit=no --log-file=reports "$GCMCRYPT_BUILD/bin/check_taint" "$@"
  ((status != 77)) || skip "valgrind cannot run the $1 kernel on this CPU"
  assert_line --index 0 "kernel: $1"
}

# steps KERNEL [--leaky]
steps() {
  skip_if_sanitized
  [[ $(uname -m) == x86_64 ]] || skip "not an x86-64 machine"
  run "$GCMCRYPT_BUILD/bin/check_steps" "$@"
  ((status != 77)) || skip "this CPU cannot run the $1 kernel"
  assert_line --index 0 "kernel: $1"
}

takes_the_same_steps() {
  steps "$1"
  assert_success
  assert_line --regexp '^records: clean in [0-9]{6,} instructions$'
}

is_clean() {
  taint "$1"
  cat reports # shown only if the test fails
  assert_success
  assert_line "records: clean"
}

@test "the portable kernel has no secret branch or address" {
  is_clean portable
}

@test "the bitsliced kernel has no secret branch or address" {
  is_clean bitsliced
}

@test "the aesni kernel has no secret branch or address" {
  is_clean aesni
}

@test "valgrind finds a deliberate secret branch, and a secret address" {
  taint portable --leaky
  assert_failure 1
  assert_line --regexp '^leaky-branch: [1-9][0-9]* reports instead of 0'
  assert_line --regexp '^leaky-index: [1-9][0-9]* reports instead of 0'
  grep -q 'Conditional jump or move depends on uninitialised value' reports
  grep -q 'Use of uninitialised value of size' reports
}

@test "the avx512 kernel takes the same steps under two sets of secrets" {
  takes_the_same_steps avx512
}

@test "the avx2 kernel takes the same steps under two sets of secrets" {
  takes_the_same_steps avx2
}

@test "stepping finds a deliberate secret branch, and a secret address" {
  steps aesni --leaky
  assert_failure 1
  assert_line --regexp '^leaky-branch: the branch "j.* differs'
  assert_line --regexp '^leaky-index: the address of "mov.* differs'
}
