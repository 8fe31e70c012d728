#!/usr/bin/env bats
# The ways to give `gcmcrypt connect` its key.

load ../helpers/common
load ../helpers/tunnel

@test "connect takes its one key from -i or --key-env too" {
  prepare_tunnel
  start_target echo
  start_server
  assert_equal "$(gcmcrypt connect -i shared.key "$SERVER" <<<text)" text
  assert_equal "$(KEY=$(<shared.key) gcmcrypt connect --key-env KEY "$SERVER" <<<text)" text
  run -2 gcmcrypt connect -k shared.key -i shared.key "$SERVER"
  assert_output --partial "only once"
}
