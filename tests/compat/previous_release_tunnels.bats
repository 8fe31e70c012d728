# The previous release at either end of a tunnel.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  needs_previous_release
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

@test "a new client reaches an old server, with a post-quantum handshake" {
  carries_data "$OLD:$PATH" "$PATH"
  run -0 gcmcrypt connect -k shared.key --probe "$SERVER"
  refute_output --partial "is not post-quantum"
}

@test "spares are kept between an old end and a new one" {
  for old in server client; do
    tunnel t server "$SERVER" "$TARGET" | configure server
    tunnel t client "$CLIENT" "$SERVER" 'spare_connections = 2' | configure client
    PROGRAM=$OLD/gcmcryptd start_daemon "$old"
    for new in server client; do [[ $new == "$old" ]] || start_daemon "$new"; done
    echoes
    await_spares server 2
    echoes
    kill_now client
    kill_now server
  done
}

@test "an old agent serves a new relay, and a new agent an old relay" {
  start_relay_daemon
  PROGRAM=$OLD/gcmcryptd start_agent agent "$TARGET"
  echoes "$CLIENT" 1000000
  kill_now agent
  kill_now relay
  PROGRAM=$OLD/gcmcryptd start_relay_daemon
  start_agent agent "$TARGET"
  echoes "$CLIENT" 1000000
}

@test "a client or agent that would resume does without at an old server or relay, and says so once" {
  PROGRAM=$OLD/gcmcryptd start_server
  start_client 'resume_timeout = "1h"' 'spare_connections = 1'
  echoes "$CLIENT" 1000000
  echoes
  assert_equal "$(grep -c 'does not agree to resume' client.log)" 1
  run -0 --separate-stderr gcmcrypt connect -k shared.key --resume 1h "$SERVER" <<<hello
  assert_output hello
  # shellcheck disable=SC2154 # set by run
  assert_regex "$stderr" 'does not agree to resume'

  kill_now client
  kill_now server
  PROGRAM=$OLD/gcmcryptd start_relay_daemon 'keys = ["server.key"]' 'peers_file = "alice.pub"'
  start_agent agent "$TARGET" 'keys = ["alice.key"]' 'peers_file = "server.pub"' 'resume_timeout = "1h"'
  echoes "$CLIENT" 1000000
  echoes
  assert_equal "$(grep -c 'does not agree to resume' agent.log)" 1
}

@test "an end that requires post_quantum refuses an old one that has it off, and says why" {
  start_server 'post_quantum = "require"'
  PROGRAM=$OLD/gcmcryptd start_client 'post_quantum = "off"'
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
  await_log server 'post_quantum is "require" here'

  kill_now server
  kill_now client
  PROGRAM=$OLD/gcmcryptd start_server 'post_quantum = "off"'
  start_client 'post_quantum = "require"'
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
  await_log client 'post_quantum is "require" here'
  refute logged target accepted

  run -0 gcmcrypt connect -k shared.key --probe "$SERVER"
  assert_line --index 1 --partial "is not post-quantum"
}

@test "a relay turns an old client away, and an agent an old server" {
  start_relay_daemon
  run -1 "$OLD/gcmcrypt" connect -k shared.key "$SERVER" <<<hello
  assert_output --partial "aborted by the peer"
  await_log relay 'incompatible modes'

  kill_now relay
  PROGRAM=$OLD/gcmcryptd start_server
  start_agent agent "$TARGET"
  await_log agent 'the peer is not a relay'
  refute logged target accepted
}
