#!/usr/bin/env bats
# sshd's options before a key in a list of peers: from=, expiry-time=, and those that a tunnel cannot enforce.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  for name in host alice bob; do ssh-keygen -q -t ed25519 -N '' -C "$name" -f "$name"; done
}

# list OPTIONS...: lists alice's key once for each, and bob's.
list() {
  local options
  { for options; do echo "$options $(<alice.pub)"; done && cat bob.pub; } >authorized_keys
}
probe_as() { gcmcrypt connect -k "$1" --peer "$(<host.pub)" --probe "$SERVER"; }
serve_list() { start_server 'keys = ["host"]' 'peers_file = "authorized_keys"' "$@"; }
expiring_in() { echo "expiry-time=\"$(date -u -d "@$((EPOCHSECONDS + $1))" +%Y%m%d%H%M%SZ)\""; }
# reverse NAME MODE LINE...
reverse() { printf '%s\n' '[[tunnel]]' 'name = "t"' "mode = \"$2\"" "${@:3}" | configure "$1"; }

@test "the daemon admits a key exactly when sshd does" {
  # Ten hours ahead of UTC, so that a time in five hours is past here.
  export TZ=EAST-10
  local soon options words verdict ours theirs
  soon=$(date -u -d '+5 hours' +%Y%m%d%H%M)
  ((EUID != 0)) || mkdir -p /run/sshd
  list no-pty
  # Since OpenSSH 9.8, sshd shuts out an address that has failed a few times.
  local lenient=(-o 'PerSourcePenalties no')
  /usr/sbin/sshd -t -f /dev/null -h "$PWD/host" "${lenient[@]}" || lenient=()
  spawn sshd /usr/sbin/sshd -D -e -f /dev/null "${lenient[@]}" -h "$PWD/host" -o "ListenAddress $TARGET" -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/authorized_keys" -o StrictModes=no -o PasswordAuthentication=no -o PermitUserRC=no
  wait_until is_listening "$TARGET"
  echo "box $(<host.pub)" >known_hosts
  serve_list
  while read -r verdict options; do
    read -ra words <<<"$options"
    list "${words[@]}"
    control server reload
    ours=refused theirs=refused
    if probe_as alice </dev/null; then ours=admitted; fi
    if ssh -n -F /dev/null -i alice -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
      -o HostKeyAlias=box -o KexAlgorithms=curve25519-sha256 -p "${TARGET#*:}" 127.0.0.1 true; then theirs=admitted; fi
    assert_equal "$options: $ours, sshd $theirs" "$options: $verdict, sshd $verdict"
  done <<END
admitted restrict,FROM="10.0.0.0/8,127.0.0.0/9"
admitted from="127.?.0.*,!127.0.0.2"
refused from="*,!127.0.0.0/24"
refused from="!10.0.0.1"
refused from="127.0.0.1/8"
refused from="127.0.0.1,"
refused from="localhost"
refused from="*",from="*"
refused from=127.0.0.1
refused unheard-of,from="127.0.0.1"
refused expiry-time="$soon"
admitted expiry-time="${soon}Z"
refused expiry-time="20200101",expiry-time="99991231"
refused expiry-time="9999123"
admitted expiry-time="20200101" from="127.0.0.1"
refused expiry-time="20200101",from="127.0.0.1" from="192.0.2.9"
END
}

@test "a key with an option that cannot be enforced is not admitted and fails check, but stops nothing" {
  start_target echo
  list 'no-pty,command="a, \"b\""'
  serve_list "peers = ['permitopen=\"db:5432\" $(<host.pub)']"
  assert logged server 'authorized_keys: alice is not admitted: a tunnel cannot enforce the option command=$'
  run -3 probe_as alice
  run -3 probe_as host
  run -0 probe_as bob
  run -0 control server reload
  assert_line --regexp '^warning: .*host is not admitted: .*permitopen=$'
  status_is server '.tunnels[0].authorised_peers | map(.name)' '["bob"]'
  run -2 control server check
  assert_output --partial "the options of 2 listed keys cannot be enforced"
}

@test "an option after a key admits nobody, and one before a gcm1 key is explained" {
  local key option advice="only before an SSH key"
  start_target echo
  make_key lap
  list no-pty
  serve_list
  for key in lap.key alice; do
    for option in 'expiry-time="20200101" lap' 'lap FROM="10.0.0.0/8"'; do
      cp bob.pub authorized_keys
      run -2 control server admit t "$option" "$(<"${key%.key}.pub")"
      assert_output --partial "$advice"
      run -2 control server admit t lap "$(<"${key%.key}.pub") $option"
      assert_output --partial "$advice"
      cmp bob.pub authorized_keys

      echo "$(<"${key%.key}.pub") $option" >>authorized_keys
      run -0 control server reload
      assert_line --regexp "^warning: .* is not admitted: .*$advice"
      run -3 probe_as $key
      run -2 control server check
    done
  done
  run -0 probe_as bob

  run -2 control server admit t lap "from=\"10.0.0.0/8\" $(<lap.pub)"
  assert_output --partial "$advice"
  echo "expiry-time=\"20200101\" $(<lap.pub)" >>authorized_keys
  run -2 control server check
  assert_output --partial "$advice"
  run -2 control server revoke t bob
  assert_output --regexp "nobody was revoked: .*line 3"
}

@test "from= goes by a balancer's PROXY header" {
  start_target echo
  list 'from="192.0.2.0/24"'
  serve_list 'accept_proxy_from = "127.0.0.1"'
  for case in 192.0.2.7:0 198.51.100.7:3; do
    printf 'PROXY TCP4 %s 192.0.2.1 5000 7000\r\n' "${case%:*}" >header
    spawn balancer socat "TCP-LISTEN:${RELAY#*:},bind=127.0.0.1,reuseaddr" "SYSTEM:cat header - | socat - TCP\\:${SERVER/:/\\:}"
    wait_until is_listening "$RELAY"
    SERVER=$RELAY run "-${case#*:}" probe_as alice
    kill_now balancer
  done
  await_log server '198.51.100.7:5000 .*from= excludes'
}

@test "a reload or an upgrade that adds from= aborts the flows that it excludes" {
  start_target echo
  list no-pty
  serve_list
  start_client 'keys = ["alice"]' 'peers_file = "host.pub"'
  for change in reload upgrade; do
    spawn_app live call "$CLIENT" send=1 read=1 say=open read
    await_log live open
    list 'from="127.0.0.0/8"'
    run -0 control server $change
    assert_output --partial "aborted 0 connections"
    list 'from="192.0.2.9"'
    run -0 control server $change
    assert_output --partial "aborted 1 connection"
    await_log live '^reset'
    list no-pty
    control server reload
  done
}

@test "when a key expires, its flows and spares end, at a server, a relay and a client" {
  start_target echo
  list no-pty
  serve_list
  start_client 'keys = ["alice"]' 'peers_file = "host.pub"' 'spare_connections = 1'
  local exposed other
  exposed=$(free_address) other=$(free_address)
  reverse relay relay "listen = '$RELAY'" "expose = '$exposed'" 'keys = "host"' 'peers_file = "authorized_keys"'
  reverse agent agent "relay = '$RELAY'" "connect = '$TARGET'" 'keys = "alice"' 'peers_file = "host.pub"'
  cp host.pub servers
  tunnel t client "$other" "$SERVER" 'keys = ["bob"]' 'peers_file = "servers"' | configure picky
  for name in relay agent picky; do start_daemon $name; done
  spawn_app bystander call "$other" send=1 read=1 say=open read
  spawn_app forward call "$CLIENT" send=1 read=1 say=open read
  spawn_app backward call "$exposed" send=1 read=1 say=open read
  for name in bystander forward backward; do await_log $name open; done
  await_status server '.tunnels[0].spares' 1

  list "$(expiring_in 3)"
  for name in server relay; do control $name reload; done
  for name in forward backward; do await_log $name '^reset'; done
  for name in server relay; do
    await_status $name '.tunnels[0] | [.spares, (.authorised_peers | map(.name))]' '[0,["bob"]]'
    await_log $name 'alice.*key has expired'
  done
  run -3 probe_as alice
  refute logged bystander reset

  echo "$(expiring_in 2) $(<host.pub)" >servers
  control picky reload
  await_log bystander '^reset'
  run -0 app call "$other" send=1 read
  assert_output "reset after 0 bytes"
}

@test "a client passes over a server's key that has expired, for one that has not" {
  start_target echo
  list no-pty
  start_server 'keys = ["bob", "host"]' 'peers_file = "authorized_keys"'
  { echo "expiry-time=\"20200101\" $(<bob.pub)" && cat host.pub; } >servers
  start_client 'keys = ["alice"]' 'peers_file = "servers"'
  run -0 app call "$CLIENT" swap=3
  assert_output "eof after 3 bytes"
  echo "from=\"192.0.2.9\" $(<host.pub)" >servers
  control client reload
  run -0 app call "$CLIENT" send=1 read
  assert_output "reset after 0 bytes"
  run -1 control client probe
}
