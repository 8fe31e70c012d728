#!/usr/bin/env bats
# ML-KEM's built code takes a time that does not depend on its secrets: see docs/kernels.md.

load ../helpers/common

# divisions OBJECT...: each x86 or ARM division instruction, and each call to the compiler's routines.
divisions() {
  objdump --disassemble --reloc --no-show-raw-insn "$@" >code
  grep -E '^ *[0-9a-f]+:\s+[a-z]*div|__u?(div|mod)[a-z]*[0-9]' code || true
}

@test "ML-KEM has no secret branch or address" {
  skip_if_sanitized
  command -v valgrind >/dev/null || skip "valgrind is not installed"
  run -0 valgrind --quiet --error-limit=no --log-file=reports "$GCMCRYPT_BUILD/bin/check_ml_kem_taint"
  cat reports # shown only if the test fails
  assert_output "key generation: 0 reports, result secret
encapsulation: 0 reports, result secret
decapsulation: 0 reports, result secret
rejection: 0 reports, result secret
a deliberate branch: 1 reports, result secret"
}

@test "ML-KEM and SHA-3 divide nothing" {
  skip_if_sanitized
  run -0 divisions "$GCMCRYPT_BUILD"/lib/keys/CMakeFiles/gcmcrypt_keys.dir/pq/{ml_kem,ml_kem_pke,ml_kem_ring,sha3}.cpp.o
  assert_output ""
  grep -q compress code
}

@test "the search finds a division, and a call to a routine that divides" {
  c++ -O2 -c -x c++ -o narrow.o - <<<'int f(int a, int b) { return a % b; }'
  c++ -O2 -c -x c++ -o wide.o - <<<'__int128 f(__int128 a, __int128 b) { return a % b; }'
  run -0 divisions narrow.o
  assert_output --regexp '[is]div'
  run -0 divisions wide.o
  assert_output --partial __modti3
}
