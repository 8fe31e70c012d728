#!/usr/bin/env bats
# A few seconds of tests/soak/run, so that it still works when it is needed.

load ../helpers/common

@test "a short soak passes" {
  # Too short a run to judge memory by.
  TMPDIR=$PWD run python3 "$PROJECT/tests/soak/soak.py" --duration 8 --memory-slack 1000
  assert_success
  assert_line passed
}
