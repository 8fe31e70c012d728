# What a reload reports, files that are large or odd, and watch.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  start_target echo
  for name in server alice bob; do make_key "$name"; done
  cat alice.pub bob.pub >clients.pub
}

# configure_server PEERS-FILE [DAEMON-LINE...]
configure_server() {
  tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key"]' "peers_file = \"$1\"" | configure server "${@:2}"
}
connect_as() { gcmcrypt connect -k "$1.key" --peer "$(gcmcrypt pubkey server.key)" "$SERVER"; }

hold_as() {
  mkfifo "$1.in"
  INPUT=/dev/null spawn "$1" bash -c "exec gcmcrypt connect -k $1.key --peer $(gcmcrypt pubkey server.key) $SERVER <>$1.in"
  await_status server ".tunnels[0].peers.$1" 1
}

@test "a reload prints the peers added and removed, and warns of a repeated key and an empty list" {
  configure_server clients.pub
  start_daemon server
  make_key carol
  { cat alice.pub carol.pub && sed 's/alice/again/' alice.pub; } >clients.pub
  run -0 control server reload
  assert_line "warning: ./clients.pub: $(gcmcrypt pubkey alice.key) is listed twice, also as alice"
  assert_line "t: added peer carol ($(gcmcrypt pubkey carol.key))"
  assert_line "t: removed peer bob ($(gcmcrypt pubkey bob.key))"
  refute_line --regexp 'peer (alice|again)'
  assert logged server 't: removed peer bob'

  : >clients.pub
  run -0 control server reload
  assert_line --regexp '^warning: .*empty list of peers, so it admits nobody'
  assert_line --partial "t: removed peer alice"
}

@test "a change to threads is put off, and does not block a revocation" {
  configure_server clients.pub
  start_daemon server
  hold_as bob
  configure_server alice.pub 'threads = 3'
  run -0 control server reload
  assert_line "warning: server.toml: threads will change at the next upgrade or restart"
  assert_line "reloaded; aborted 1 connection"
  finish bob 3
  status_is server '.connections_by_thread | length' 2
}

@test "a pipe, a device or a directory in place of a file is refused, and stalls nothing" {
  configure_server clients.pub
  start_daemon server
  for file in clients.pub server.key server.toml; do
    mv "$file" kept
    for make in mkfifo mkdir 'ln -s /dev/zero'; do
      $make "$file"
      run -2 gcmcryptd --control server.control reload
      assert_output --partial "$file: not a regular file"
      rm -d "$file"
    done
    mv kept "$file"
  done
  run -0 connect_as alice <<<hello
  run -0 control server reload
}

@test "while a reload waits for a file, connections, status and SIGTERM are served" {
  skip_if_sanitized
  ((EUID == 0)) || skip "only root may trace a process that forbids dumps"
  configure_server clients.pub
  start_daemon server
  spawn slow strace -f -p "${PIDS[server]}" -P ./clients.pub -e trace=openat -e inject=openat:delay_enter=25s
  await_log slow attached
  spawn reload gcmcryptd -c server.toml reload
  await_log slow 'openat.*clients.pub'
  run -0 connect_as alice <<<hello
  status_is server .last_reload_successful true
  refute logged server reload
  signal server TERM
  finish reload 2
  assert logged reload 'reload rejected: the daemon is draining'
  await_log server stopped
}

@test "a peers file that thirty tunnels name is read once, and held once" {
  skip_if_sanitized
  python3 - >clients.pub <<'END'
import os
for number in range(5000):
    digits = [int.from_bytes(os.urandom(31) + b"\1", "big") << 4 >> shift & 31 for shift in range(255, -1, -5)]
    digits[-1] &= 16
    state = 1
    for value in [3, 3, 3, 0, 7, 3, 13, *digits, *[0] * 6]:
        top, state = state >> 25, (state & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            state ^= term * (top >> bit & 1)
    digits += [(state ^ 1) >> shift & 31 for shift in range(25, -1, -5)]
    print("gcm1" + "".join("qpzry9x8gf2tvdw0s3jn54khce6mua7l"[d] for d in digits), f"c{number}")
END
  configure_server clients.pub
  start_daemon server
  local alone
  alone=$(resident_kib server)
  kill_now server
  for i in {1..29}; do
    tunnel "u$i" server "unix:u$i" "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"'
  done >>server.toml
  start_daemon server
  # A copy for each would take 14 MiB.
  assert [ $(($(resident_kib server) - alone)) -lt 4000 ]
  strace -e trace=openat -o calls gcmcryptd -c server.toml check
  assert_equal "$(grep -c clients.pub calls) $(grep -c server.key calls)" "1 1"

  head -n 4000 clients.pub >fewer
  mv fewer clients.pub
  run -0 control server reload
  assert_line "u7: removed 980 more peers"
}

# publish PEERS...: as the kubelet does. No name that the daemon knows changes.
publish() {
  local old new
  old=$(readlink secret/..data) || true
  new=$(mktemp -d secret/..XXXXXX)
  cat "$@" >"$new/clients.pub"
  ln -s "${new#*/}" secret/..data_tmp
  mv -T secret/..data_tmp secret/..data
  rm -rf "secret/${old:-none}"
}

@test "watch follows a secret that is swapped through a ..data link, again and again" {
  mkdir secret
  publish alice.pub bob.pub
  ln -s ..data/clients.pub secret/clients.pub
  configure_server secret/clients.pub 'watch = true'
  start_daemon server
  hold_as alice
  hold_as bob
  publish alice.pub
  finish bob 3
  is_running alice
  publish bob.pub
  finish alice 3
  run -0 connect_as bob <<<hello
  assert_equal "$(grep -c reloaded server.log)" 2
}

@test "watch sees a file that is written in place, removed, or named before it exists" {
  configure_server clients.pub 'watch = true'
  start_daemon server
  cp alice.pub clients.pub
  await_log server 'removed peer bob'
  rm server.key
  await_log server 'rejected.*server.key: cannot open'
  make_key server
  await_status server .last_reload_successful true
  sed -i s/clients.pub/later.pub/ server.toml
  await_log server 'rejected.*later.pub: cannot open'
  cp bob.pub later.pub
  await_log server 'added peer bob'
  run -0 connect_as bob <<<hello
}

@test "watch waits for a writer that is steady, one that pauses, and one that has only made the file" {
  configure_server clients.pub 'watch = true'
  start_daemon server
  hold_as bob
  {
    for i in {1..30}; do
      echo "# $i"
      sleep 0.05
    done
    sleep 1.5
    cat bob.pub
  } >clients.pub
  await_log server 'removed peer alice'
  rm clients.pub
  { sleep 1.5 && cat alice.pub bob.pub; } >clients.pub
  await_log server 'added peer alice'
  refute logged server 'peer bob'
  is_running bob
}

@test "a long answer to status names every peer of every tunnel, and the table names them once" {
  for i in {1..101}; do make_key "$i"; done
  sed "s/\$/ $(printf %02000d 0)/" {1..101}.pub >clients.pub
  for i in {1..50}; do
    tunnel "u$i" server "unix:u$i" "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"' "peers = '$(<alice.pub)'"
  done | configure server
  start_daemon server
  status_is server '[.tunnels[].authorised_peers | length] | [length, unique]' '[50,[102]]'
  control server status >table
  assert_equal "$(grep -c ' alice ' table) $(grep -c 00000 table)" "50 101"
  grep -x 'Idle peers of u50 are left out: it has the peers_file of u1.' table

  cat alice.pub >clients.pub
  run -0 control server reload
  assert_line --regexp '^warning: .* is listed twice, also as alice'
  assert_line "u50: removed 81 more peers"
  refute_line --partial "peer alice"
}
