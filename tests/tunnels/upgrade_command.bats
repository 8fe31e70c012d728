# gcmcryptd upgrade from the outside: asking the new program, carrying on without it, and real sessions.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/postgres
load ../helpers/sessions
source "$BATS_TEST_DIRNAME/../helpers/guide.bash"

setup() {
  enter_scratch
  prepare_tunnel
  REAL=$GCMCRYPT_BUILD/bin/gcmcryptd
  mkdir bin
  ln -s "$REAL" bin/gcmcryptd
}

teardown() {
  stop_sessions
  stop_all
}

# start_installed NAME: runs bin/gcmcryptd, which a test may replace.
start_installed() { PROGRAM=bin/gcmcryptd start_daemon "$1"; }

# A server from bin/, a client, and the connection "live", which checks every byte.
start_busy_server() {
  start_target echo
  [[ -e server.toml ]] || tunnel t server "$SERVER" "$TARGET" | configure server
  start_installed server
  [[ -e client.toml ]] || tunnel t client "$CLIENT" "$SERVER" | configure client
  start_daemon client
  spawn_app live call "$CLIENT" send=1 read=1 say=open wait=over swap=300000
  await_log live open
}

live_ends_whole() {
  touch over
  finish live
  assert logged live '^eof after 300001 bytes'
}

# install_script LINE...: $1 is --upgrade-check=... when it is asked.
install_script() {
  printf '%s\n' '#!/bin/bash' "$@" >new
  chmod +x new
  mv new bin/gcmcryptd
}

# refused TEXT
refused() {
  run -2 control server upgrade
  assert_output --regexp "upgrade refused, nothing changed: .*$1"
  assert logged server "error: upgrade refused.*$1"
}

@test "the installed program takes over the process, its connections and counters, and applies threads" {
  ((EUID == 0)) || skip "only root may look into a process that forbids dumps"
  rm bin/gcmcryptd
  cp "$REAL" bin/
  start_busy_server
  local process=/proc/${PIDS[server]} start before
  start=$(http server /metrics | sed -n 's/^gcmcrypt_start_time_seconds //p')
  cp "$REAL" new
  mv new bin/gcmcryptd
  assert_equal "$(readlink "$process/exe")" "$PWD/bin/gcmcryptd (deleted)"
  sed -i 's/threads = 2/threads = 3/' server.toml
  run -0 control server upgrade
  assert_line --regexp '^upgraded; aborted 0 connections; serving 1 tunnel on 3 threads'
  assert_equal "$(readlink "$process/exe") $(<"$process/comm")" "$PWD/bin/gcmcryptd gcmcryptd"
  run -1 grep -E 'gcmcryptd.*deleted' "$process/maps"
  run -0 find "$process/fd" -ignore_readdir_race -lname '*gcmcryptd*' -o -lname '*memfd*'
  assert_output ""
  status_is server '[.pid, .upgrades, .tunnels[0].connections]' "[${PIDS[server]},1,1]"
  metric_is server 'connections_total{tunnel="t"}' 1
  metric_is server start_time_seconds "$start"

  wait_until has_no_request server
  before=$(descriptors server)
  signal server USR1
  signal server USR2
  await_status server .upgrades 2
  wait_until has_descriptors server "$before"
  live_ends_whole
}

@test "a new program that is missing, broken or not gcmcryptd leaves the old one serving" {
  start_busy_server
  rm bin/gcmcryptd
  refused 'bin/gcmcryptd: cannot open: No such file'
  mkfifo bin/gcmcryptd
  refused 'cannot execute: Permission denied'
  rm bin/gcmcryptd
  install -m 755 /dev/null bin/gcmcryptd
  refused 'cannot execute: Exec format error'
  head -c 100000 "$REAL" >bin/gcmcryptd
  refused 'bin/gcmcryptd: '
  install_script 'exit 0'
  refused 'does not answer as gcmcryptd does'
  install_script 'kill -KILL $$'
  refused 'it was killed'
  # shellcheck disable=SC2016 # the script expands it
  install_script "exec $REAL "'"${1/=/=99}" "${@:2}"'
  refused 'cannot read version 99[0-9]+ of the saved state'
  status_is server '[.upgrades, .last_reload_successful]' '[0,true]'

  ln -sf "$REAL" bin/gcmcryptd
  run -0 control server upgrade
  live_ends_whole
}

@test "a new program that floods, or never answers, is given up" {
  start_busy_server
  install_script 'head -c 2M /dev/zero | tr "\0" "["'
  refused 'does not answer as gcmcryptd does'
  install_script 'exec sleep 60'
  refused '20 s'
  live_ends_whole
}

@test "a bad configuration, or a listener that cannot be had, is refused before anything stops" {
  start_busy_server
  cp server.toml good.toml
  echo 'hartbeat = 5' >>server.toml
  refused 'server.toml:[0-9]+: unknown key "hartbeat"'
  with_listener() { { cat good.toml && tunnel u server "$1" "$RELAY" 'service = "u"'; } >server.toml; }
  with_listener "$TARGET"
  refused 'Address already in use'
  with_listener unix:absent/u.sock
  refused 'No such file'
  with_listener systemd:absent
  refused 'systemd passed no socket'
  with_listener unix:u.sock
  run -0 control server upgrade
  assert [ -S u.sock ]
  live_ends_whole
}

@test "a socket's group is tried before anything stops, and goes when it is no longer named" {
  ((EUID == 0)) || skip "it takes root to give a socket any group"
  configure_with() { tunnel t server unix:s.sock "$TARGET" "$@" | configure server; }
  configure_with 'socket_group = "users"'
  start_daemon server
  configure_with
  run -0 control server upgrade
  assert_equal "$(stat -c %G s.sock)" root
  kill_now server

  start_daemon server setpriv --bounding-set -chown --inh-caps -chown
  configure_with 'socket_group = "users"'
  run -2 control server upgrade
  assert_output --partial "cannot set the mode and group"
  assert is_running server
}

@test "the program and the files that were checked are the ones that take over" {
  start_busy_server
  install_script "[[ \$1 == --upgrade-check* ]] || exec $REAL \"\$@\"" "$REAL \"\$@\"" \
    'echo nonsense >server.toml; rm shared.key bin/gcmcryptd; ln -s /bin/false bin/gcmcryptd'
  run -0 gcmcryptd --control server.control upgrade
  assert [ ! -e shared.key ]
  run -0 app call "$CLIENT" swap=3
  assert_output "eof after 3 bytes"
  live_ends_whole
}

@test "the new program is shown no state, and no socket, until it has agreed" {
  start_busy_server
  install_script 'ls -lL /proc/$$/fd >seen; ls -l /proc/$$/fd >>seen; exit 1'
  refused 'it exited with 1'
  run -0 grep -oE 'socket|memfd:[a-z-]+' seen
  assert_equal "$(sort -u <<<"$output" | xargs)" "memfd:gcmcryptd-answer memfd:gcmcryptd-complaint memfd:gcmcryptd-files"
}

@test "if exec fails, the old program carries on" {
  start_busy_server
  # shellcheck disable=SC2016 # the script expands it
  install_script "$REAL \"\$@\"" 'chmod -x bin/gcmcryptd'
  refused 'cannot execute: Permission denied'
  install_script "$REAL \"\$@\"" 'echo >>bin/gcmcryptd'
  refused 'it was rewritten after it was asked'
  run -0 app call "$CLIENT" swap=3
  assert_output "eof after 3 bytes"
  live_ends_whole
  signal server TERM
  finish server
}

@test "a new program that dies midway resets every application" {
  start_busy_server
  # It only reads: the kernel reports a reset once, to a send or to a read.
  spawn_app reader call "$CLIENT" send=2 read=2 say=open read
  await_log reader open
  install_script "[[ \$1 == --upgrade-check* ]] && exec $REAL \"\$@\"" 'kill -KILL $$'
  run -1 control server upgrade
  assert_output --partial "no whole answer"
  await_log target '^reset after 1 bytes'
  await_log reader '^reset after 2 bytes'
}

# The new program waits for the file `go`, when it is asked or when it takes over.
install_slow() {
  install_script "if [[ \$1 $1 --upgrade-check* ]]; then touch waiting; until [[ -e go ]]; do sleep 0.02; done; fi" "exec $REAL \"\$@\""
}

# The new program has read the key, and has yet to answer, when the key is replaced.
replace_the_key_during_an_upgrade() {
  start_busy_server
  install_script "[[ \$1 == --upgrade-check* ]] || exec $REAL \"\$@\"" "$REAL \"\$@\"" \
    'touch waiting; until [[ -e go ]]; do sleep 0.02; done'
  spawn upgrade gcmcryptd -c server.toml upgrade
  wait_until test -e waiting
  rm shared.key
  make_shared_key shared
}

@test "a SIGHUP while the new program is asked revokes afterwards" {
  replace_the_key_during_an_upgrade
  signal server HUP
  status_is server .upgrades 0
  touch go
  finish upgrade
  await_log client 'key revoked'
}

@test "a reload command while the new program is asked is answered by it" {
  replace_the_key_during_an_upgrade
  spawn_app reload call unix:server.control 'write=reload\n' say=asked show
  await_log reload asked
  status_is server .upgrades 0
  touch go
  finish upgrade
  finish reload
  assert logged reload '^reloaded; aborted [01] connection'
  await_log client 'key revoked'
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
}

@test "an upgrade revokes as a reload does" {
  start_busy_server
  rm shared.key
  make_shared_key shared
  run -0 control server upgrade
  assert_output --partial "upgraded; aborted 1 connection;"
  await_log client 'key revoked'
}

@test "SIGTERM cancels an upgrade that is still asking" {
  start_busy_server
  install_slow '=='
  spawn upgrade gcmcryptd -c server.toml upgrade
  wait_until test -e waiting
  signal server TERM
  finish upgrade 2
  assert logged upgrade 'upgrade refused: the daemon is draining'
  run -2 control server upgrade
  live_ends_whole
  finish server
}

@test "between the two programs, newcomers and signals wait" {
  start_busy_server
  install_slow '!='
  spawn upgrade gcmcryptd -c server.toml upgrade
  wait_until test -e waiting
  spawn_app newcomer call "$CLIENT" say=called swap=3
  await_log newcomer called
  signal server HUP
  signal server USR2
  is_running upgrade
  touch go
  finish upgrade
  await_log newcomer '^eof after 3 bytes'
  await_log server reloaded
  await_status server .upgrades 2
  live_ends_whole
}

@test "sockets from systemd, the watchdog and readiness outlast an upgrade" {
  start_target echo
  tunnel t server systemd:in "$TARGET" | configure server
  spawn manager socat -u UNIX-RECV:notify -
  wait_until test -S notify
  spawn server systemd-socket-activate -l "$SERVER" -l "$RELAY" --fdname in:later -E NOTIFY_SOCKET="$PWD/notify" \
    -E WATCHDOG_USEC=600000000 "$PWD/bin/gcmcryptd" -c server.toml
  wait_until is_listening "$RELAY"
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  run -0 control server upgrade
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  await_log manager 'RELOADING=1'
  await_log manager 'WATCHDOG=1'
  assert_equal "$(grep -o READY=1 manager.log | wc -l)" 2
  tunnel t server systemd:later "$TARGET" | configure server
  run -0 control server upgrade
  run -0 gcmcrypt connect -k shared.key "$RELAY" <<<hello
}

@test "pgbench, a replication stream and ssh go on while both ends are upgraded" {
  local sshd ssh
  sshd=$(free_address) ssh=$(free_address)
  start_services "${TARGET#*:}" "${sshd#*:}"
  { tunnel db server "$SERVER" "$TARGET" && tunnel ssh server "$SERVER" "$sshd" 'service = "ssh"'; } | configure server
  { tunnel db client "$CLIENT" "$SERVER" 'spare_connections = 2' && tunnel ssh client "$ssh" "$SERVER" 'service = "ssh"'; } | configure client
  start_installed server
  start_installed client
  start_sessions "${CLIENT#*:}" "${ssh#*:}"
  for threads in 1 3 2; do
    sed -i "s/^threads = .*/threads = $threads/" server.toml client.toml
    control server upgrade
    control client upgrade
    check_sessions
  done
  status_is server .upgrades 3
  refute logged server 'warning: (db|ssh): [0-9]|error'
  refute logged client 'warning: (db|ssh): [0-9]|error'
}
