#!/usr/bin/env bats
# init, admit and revoke.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/guide

setup() {
  enter_scratch
  prepare_tunnel
  for name in server alice bob; do make_key "$name"; done
  cp bob.pub clients.pub
  tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"' | configure server
}

probe_as() { gcmcrypt connect -k "$1" --peer "$(<server.pub)" --probe "$SERVER"; }
snapshot() { find . -type f -printf '%p %i %T@ %m\n' -o -type d -print | sort; }

# refused MESSAGE ARGUMENT...: gcmcryptd exits 2, and changes nothing.
refused() {
  local before
  before=$(snapshot)
  run -2 gcmcryptd "${@:2}"
  assert_output --partial "$1"
  assert_equal "$(snapshot)" "$before"
}

@test "the guide's five commands make a tunnel, and change nothing when run again" {
  start_target echo
  local init admit before
  init=$(GUIDE=$PROJECT/docs/tunnels.md guide_block "First tunnel" 1 | grep ^gcmcryptd | sed "s/0.0.0.0:7000/$SERVER/; s/127.0.0.1:5432/$TARGET/")
  # at MACHINE COMMAND
  at() { (umask 077 && eval "${2/gcmcryptd/gcmcryptd -c $1/d.toml}"); }
  at far "$init" >said
  spawn far gcmcryptd -c far/d.toml
  local other
  other=$(tail -n 1 said)
  assert_equal "${other% --peer *}" "gcmcryptd init db --mode client --listen $TARGET --connect $SERVER"
  admit=$(at near "${other/$TARGET/$CLIENT}" | tail -n 1)
  spawn near gcmcryptd -c near/d.toml
  for name in far near; do await_log $name 'ready: '; done
  at far "$admit"
  run -0 app call "$CLIENT" swap=9
  assert_output "eof after 9 bytes"
  assert_equal "$(stat -c %a far far/{conf.d,conf.d/db.toml,d.toml,db.peers} | xargs)" "755 755 644 644 644"
  assert_regex "$(stat -c '%a %G' far/db.key)" '^(600 |640 gcmcrypt$)'

  before=$(cd far && snapshot && cd ../near && snapshot)
  for step in "far $init" "near ${other/$TARGET/$CLIENT}" "far $admit"; do
    run -0 at "${step%% *}" "${step#* }"
    assert_output --regexp '[Nn]othing changed'
  done
  assert_equal "$(cd far && snapshot && cd ../near && snapshot)" "$before"
}

@test "init sets up a relay and an agent, adds to a file that exists, and keeps a key that is there" {
  start_target echo
  cp alice.key r.key
  run -0 control server init r --mode relay --listen "$RELAY" --expose "$CLIENT" --set "service=it's"
  cmp alice.key r.key
  start_daemon server
  status_is server '[.tunnels[].name]' '["t","r"]'
  local other=${lines[-1]/$CLIENT/$TARGET}
  run -0 eval "${other/gcmcryptd/gcmcryptd -c device/d.toml}"
  eval "${lines[-1]/gcmcryptd/control server}"
  spawn agent gcmcryptd -c device/d.toml
  run -0 app call "$CLIENT" swap=9
  assert_output "eof after 9 bytes"
}

@test "init sets up a relay with socks, and prints the command for a device, whose ports status and probe show" {
  start_target echo
  refused 'has socks and a shared key' -c far/d.toml init f --mode relay --listen "$RELAY" --set "socks=$CLIENT" --key shared.key
  run -0 gcmcryptd -c far/d.toml init f --mode relay --listen "$RELAY" --set "socks=$CLIENT"
  local other=${lines[-1]/127.0.0.1:22\"/$TARGET\"}
  run -0 eval "${other/gcmcryptd/gcmcryptd -c device/d.toml}"
  control far/d admit f till "${lines[-1]##* }"
  spawn far gcmcryptd -c far/d.toml
  spawn device gcmcryptd -c device/d.toml
  await_log far '\(till\): online'
  run -0 nc -N -X 5 -x "$CLIENT" till 22 <<<hello
  assert_output hello
  status_is far/d '.tunnels[0].socks' "[\"$CLIENT\"]"
  status_is device/d '.tunnels[0].ports' "{\"22\":[\"$TARGET\"]}"
  run -0 control device/d probe
  assert_line --partial "f: target $TARGET: ok"
}

@test "init names a server's newest key, and a client's first" {
  cat server.key alice.key >both.key
  run -0 gcmcryptd -c far/d.toml init t --mode server --listen "$SERVER" --connect "$TARGET" --key both.key
  assert_line --index -1 --partial "--peer '$(gcmcrypt pubkey alice.key) "
  run -0 gcmcryptd -c near/d.toml init t --mode client --listen "$CLIENT" --connect "$SERVER" --key both.key --peer "$(<bob.pub)"
  assert_line --index -1 --regexp "^gcmcryptd admit t .* $(gcmcrypt pubkey server.key)$"
}

@test "init does not take a device's name for that of its tunnel" {
  local flags=(--mode client --listen "$CLIENT" --connect vault-1.fleet:7443 --peer "$(<bob.pub)" --set "proxy=socks5://$RELAY")
  run -0 gcmcryptd -c a/d.toml init vault-1 "${flags[@]}"
  assert_line --index -1 --partial "gcmcryptd admit TUNNEL "
  run -0 gcmcryptd -c b/d.toml init web "${flags[@]}"
  assert_line --index -1 --partial "gcmcryptd admit web "
}

@test "with socks, a name has at most 255 bytes, and NAME.TUNNEL is the same name" {
  local longest
  longest=$(printf 'n%.0s' {1..255})
  gcmcryptd -c far/d.toml init f --mode relay --listen "$RELAY" --set "socks=$CLIENT"
  refused 'over 255 bytes' -c far/d.toml admit f "n$longest" "$(<bob.pub)"
  control far/d admit f "$longest" "$(<bob.pub)"
  control far/d admit f till.f "$(<alice.pub)"
  refused 'is taken' -c far/d.toml admit f TILL "$(<server.pub)"
  refused 'is taken' -c far/d.toml admit f till.f.F "$(<server.pub)"
  run -0 control far/d revoke f "$longest.f"
  assert_line --partial "removed 1 line"
}

@test "--relay and --expose make an agent and a relay with no file" {
  start_target echo
  spawn relay gcmcryptd --mode relay --listen "$RELAY" --expose "$CLIENT" --key shared.key
  await_log relay 'ready: '
  spawn agent gcmcryptd --mode agent --relay "$RELAY" --connect "$TARGET" --key shared.key
  run -0 app call "$CLIENT" swap=9
  assert_output "eof after 9 bytes"
}

@test "a bad argument to init changes nothing" {
  local flags=(--mode server --listen "$RELAY" --connect "$TARGET")
  refused 'cannot name a file' -c server.toml init ../x "${flags[@]}"
  refused 'needs "mode"' -c new/d.toml init a
  refused 'needs from 1 to 16 peers' -c new/d.toml init a --mode client --listen "$CLIENT" --connect "$SERVER"
  refused 'this is a secret key' -c server.toml init a "${flags[@]}" --peer "$(grep ^GCM alice.key)"
  refused 'is already used' -c server.toml init t "${flags[@]}"
  refused 'clashes with' -c server.toml init a --mode server --listen "$SERVER" --connect "$TARGET"
  refused 'belongs under [daemon]' -c server.toml init a "${flags[@]}" --set threads=1
  refused 'admits whoever holds it' -c server.toml init a "${flags[@]}" --key shared.key --peer "$(<bob.pub)"
  control server init a "${flags[@]}"
  refused 'with other settings' -c server.toml init a "${flags[@]}" --set service=other
  refused 'would not admit every --peer' -c server.toml init a "${flags[@]}" --peer "$(<bob.pub)"
  refused 'conf.d/a.toml too' -c second.toml init b --mode server --listen "$CLIENT" --connect "$TARGET"
  sed -i 's|conf.d/\*|other/*|' server.toml
  refused 'does not include' -c server.toml init b --mode server --listen "$CLIENT" --connect "$TARGET"
}

@test "admit and revoke take any kind of key, keep the rest of the file, and disturb nobody else" {
  start_target echo
  ssh-keygen -q -t ed25519 -N '' -C 'old comment' -f ssh
  printf '# staff\r\n%s # since May\r\n\r\n# end' "$(<bob.pub)" >real
  ln -sf real clients.pub
  chmod 640 real
  ((EUID != 0)) || chown 1:2 real
  local owner
  owner=$(stat -c '%a %u %g' real)
  start_daemon server
  start_client 'keys = ["bob.key"]' 'peers_file = "server.pub"'
  spawn_app live call "$CLIENT" send=1 read=1 say=open read
  await_log live open

  run -0 control server admit t 'Ann Lee' "no-pty $(<ssh.pub)"
  assert_line --partial "t: added peer Ann Lee"
  control server admit t alice "$(gcmcrypt pubkey alice.key)"
  for key in ssh alice.key; do run -0 probe_as $key; done
  echo "$(gcmcrypt pubkey ssh | tr '[:lower:]' '[:upper:]') again" >>real
  run -0 control server revoke t 'ann lee'
  assert_line --partial "t: removed 2 lines"
  control server revoke t "$(gcmcrypt pubkey alice.key)"
  for key in ssh alice.key; do run -3 probe_as $key; done
  for again in 'Ann Lee' "$(gcmcrypt pubkey alice.key)"; do
    run -0 control server revoke t "$again"
    assert_line --partial "nothing changed"
  done
  for mistyped in bbo Ann gcm1; do
    run -2 control server revoke t $mistyped
    assert_line --partial "nobody was revoked"
  done
  run -2 control server admit t late "expiry-time=\"20200101\" $(<ssh.pub)"
  assert_output --partial "has passed"

  printf '# staff\r\n%s # since May\r\n\r\n# end\r\n' "$(<bob.pub)" | cmp - real
  assert [ -L clients.pub ]
  assert_equal "$(stat -c '%a %u %g' real)" "$owner"
  refute logged live reset

  # The last key that a tunnel can use goes too.
  ssh-keygen -q -t ecdsa -N '' -f ecdsa
  cat ecdsa.pub >>real
  control server revoke t bob
  await_log live '^reset'
}

@test "revoke removes the peer even if it cannot read or write its record of earlier names" {
  mkdir clients.pub.revoked
  run -0 control server revoke t bob
  assert_line --partial "t: removed 1 line"
  assert_line --regexp "^warning: .*clients.pub.revoked"
  refute grep -q bob clients.pub
}

@test "a bad argument to admit or revoke changes nothing" {
  local alice name
  alice=$(gcmcrypt pubkey alice.key)
  for name in '' ' a' 'a # b' $'a\nb' $'a\e[2J' "$(gcmcrypt pubkey server.key)"; do
    refused "cannot be a peer's name" -c server.toml admit t "$name" "$alice"
  done
  refused 'is taken' -c server.toml admit t BOB "$alice"
  refused 'already listed as bob' -c server.toml admit t carol "$(<bob.pub)"
  refused 'mistyped' -c server.toml admit t alice "${alice%?}"
  refused 'this is a secret key' -c server.toml admit t alice "$(grep ^GCM alice.key)"
  ssh-keygen -q -t ed25519 -N '' -f ssh
  refused 'cannot enforce' -c server.toml admit t alice "command=\"x\" $(<ssh.pub)"
  refused 'there is no tunnel' -c server.toml admit u alice "$alice"
  refused 'needs 2 operands' -c server.toml revoke t
  refused 'is empty' -c server.toml revoke t ''
  refused 'no peers_file' --mode server --listen "$SERVER" --connect "$TARGET" --key shared.key revoke server bob
  refused 'from 1 to 16' --mode client --listen "$CLIENT" --connect "$SERVER" --key alice.key --set peers_file=bob.pub \
    revoke client bob
}

@test "revoke fails while the key may still be admitted, and names the other tunnels that admit it" {
  start_target echo
  cp bob.pub other.pub
  {
    tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"' "peers = '$(<alice.pub)'"
    tunnel same server unix:same "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"'
    tunnel other server unix:other "$TARGET" 'keys = ["server.key"]' 'peers_file = "other.pub"'
  } | configure server
  run -2 control server revoke t alice
  assert_line "the daemon is not running"
  assert_line --partial 'still admits alice'

  start_daemon server
  run -1 control server --control absent revoke t bob
  assert_line --partial "may still be using the old list"
  mv server.key away
  run -2 control server revoke t bob
  assert_line --partial "the daemon still uses the old list"
  run -0 probe_as bob.key
  mv away server.key
  run -0 control server revoke t bob
  assert_equal "$(grep 'still admits' <<<"$output")" "warning: tunnel other still admits bob"
  run -3 probe_as bob.key
}

@test "runs at the same time lose nothing" {
  start_daemon server
  for i in {1..8}; do make_key "p$i"; done
  for i in {1..8}; do
    spawn "admit$i" gcmcryptd -c server.toml admit t "p$i" "$(<"p$i.pub")"
    spawn "init$i" gcmcryptd -c new/d.toml init "t$((i / 2))" --mode server --listen "unix:s$((i / 2))" --connect "$TARGET"
  done
  spawn revoke gcmcryptd -c server.toml revoke t bob
  for name in admit{1..8} init{1..8} revoke; do finish "$name"; done
  status_is server '.tunnels[0].authorised_peers | map(.name) | sort | add' '"p1p2p3p4p5p6p7p8"'
  run -0 gcmcryptd -c new/d.toml check
  assert_output --partial "ok, 5 tunnels"
  for i in {1..8}; do grep -F "$(gcmcrypt pubkey "new/t$((i / 2)).key")" "init$i.log"; done
}
