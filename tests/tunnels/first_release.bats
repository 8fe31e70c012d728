# Release 1.0.0 at either end of a tunnel.

load ../helpers/common
load ../helpers/tunnel

setup() {
  OLD=$("$PROJECT/tests/compat/build-1.0.0")/bin || skip "release 1.0.0 cannot be built here"
  enter_scratch
  prepare_tunnel
  make_key server
  make_key alice
  start_target echo
}

# carries_data SERVER-PATH CLIENT-PATH: with each kind of key, through a client daemon and through connect.
carries_data() {
  PATH=$1 start_server 'keys = ["shared.key", "server.key"]' 'peers_file = "alice.pub"'
  PATH=$2 start_client
  run -0 app call "$CLIENT" swap=1000000
  assert_output "eof after 1000000 bytes"
  kill_now client
  PATH=$2 start_client 'keys = ["alice.key"]' 'peers_file = "server.pub"'
  run -0 app call "$CLIENT" swap=1000000
  assert_output "eof after 1000000 bytes"
  run -0 env PATH="$2" gcmcrypt connect -k alice.key --peer "$(gcmcrypt pubkey server.key)" "$SERVER" <<<hello
  assert_output hello
}

@test "an old client reaches a new server" {
  carries_data "$PATH" "$OLD:$PATH"
}

@test "a new client reaches an old server, and --probe says that it is not post-quantum" {
  carries_data "$OLD:$PATH" "$PATH"
  run -0 gcmcrypt connect -k shared.key --probe "$SERVER"
  assert_line --index 1 --partial "is not post-quantum"
}

@test "an end that requires post_quantum refuses an old one, and says why" {
  start_server 'post_quantum = "require"'
  run -3 "$OLD/gcmcrypt" connect -k shared.key "$SERVER" <<<hello
  await_log server 'post_quantum is "require" here'

  kill_now server
  PATH=$OLD:$PATH start_server
  start_client 'post_quantum = "require"'
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
  await_log client 'post_quantum is "require" here'
  refute logged target accepted
}

@test "a relay turns an old client away, and an agent an old server" {
  printf '[[tunnel]]\nname = "t"\nmode = "relay"\nlisten = "%s"\nexpose = "%s"\nkeys = ["shared.key"]\n' "$RELAY" "$CLIENT" |
    configure relay
  start_daemon relay
  run -1 "$OLD/gcmcrypt" connect -k shared.key "$RELAY" <<<hello
  assert_output --partial "aborted by the peer"
  await_log relay 'incompatible modes'

  PATH=$OLD:$PATH start_server
  printf '[[tunnel]]\nname = "t"\nmode = "agent"\nrelay = "%s"\nconnect = "%s"\nkeys = ["shared.key"]\n' "$SERVER" "$TARGET" |
    configure agent
  start_daemon agent
  await_log agent 'the peer is not a relay'
  refute logged target accepted
}
