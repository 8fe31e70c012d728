# status --connections, probe, a tunnel from flags, and the metrics by peer.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  start_target echo
  for name in server alice bob; do make_key "$name"; done
  cat alice.pub bob.pub >clients.pub
}

# reverse NAME MODE LINE...
reverse() { printf '%s\n' '[[tunnel]]' 'name = "t"' "mode = \"$2\"" "${@:3}" | configure "$1"; }

@test "status lists each connection with its key, and every authorised peer" {
  make_key old
  start_server 'keys = ["server.key", "old.key"]' 'peers_file = "clients.pub"'
  start_client 'keys = ["alice.key"]' 'peers_file = "old.pub"' 'spare_connections = 2'
  spawn_app live call "$CLIENT" send=7 read=7 say=open wait=over
  await_log live open
  await_status server '.tunnels[0] | [.spares, .post_quantum_connections, (.authorised_peers | map(.name) | sort)]' '[2,1,["alice","bob"]]'
  run -0 control server status --connections
  assert_line --regexp "^[0-9]+ +t +alice +127.0.0.1:[0-9]+ +7 +7 +[0-9]+s +yes +$(gcmcrypt pubkey old.key) +0\$"
  assert_line --regexp '^t +bob +0$'
  assert_line "Spare connections of t: 2."
  assert_line "Post-quantum connections of t: 1 of 1."
  run -0 control server status --connections --json
  assert_equal "$(jq -c '.tunnels[0].connection_list | map([.peer, .sent, .received, .post_quantum, .key])' <<<"$output")" \
    "[[\"alice\",7,7,true,\"$(gcmcrypt pubkey old.key)\"]]"
  run -2 control server check --connections
}

@test "metrics name peers only if asked to, and show spares, addresses and the build" {
  tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key"]' 'peers_file = "clients.pub"' | configure server 'metrics_by_peer = true'
  start_daemon server
  tunnel t client "$CLIENT" "$SERVER" 'keys = ["alice.key"]' 'peers_file = "server.pub"' 'spare_connections = 1' |
    sed "s/^connect = .*/connect = ['$RELAY', '$SERVER']/" | configure client
  start_daemon client
  app call "$CLIENT" swap=9
  await_metric server 'peer_connections_total{tunnel="t",peer="alice"}' 1
  await_metric server 'peer_bytes_total{tunnel="t",peer="alice",direction="received"}' 9
  await_metric server 'post_quantum_connections_total{tunnel="t"}' 1
  await_metric server 'spares{tunnel="t"}' 1
  metric_is client "address_up{tunnel=\"t\",address=\"$RELAY\"}" 0
  metric_is client "address_up{tunnel=\"t\",address=\"$SERVER\"}" 1
  for name in server client; do
    http $name /metrics >$name.scraped
    promtool check metrics <$name.scraped
  done
  run -1 grep peer_ client.scraped
  grep -F "gcmcrypt_build_info{version=\"$(gcmcryptd --version | sed -n 's/^gcmcryptd //p')\",kernel=" server.scraped
  local start
  start=$(sed -n 's/^gcmcrypt_start_time_seconds //p' server.scraped)
  assert [ "$start" -le "$EPOCHSECONDS" ]
  assert [ "$start" -ge $((EPOCHSECONDS - SECONDS - 5)) ]
}

@test "probe tries each server and target, and names the one that fails" {
  make_key retired
  cat retired.pub server.pub >servers.pub
  start_server 'keys = ["server.key"]' 'peers_file = "alice.pub"'
  run -0 control server probe
  assert_output --regexp "^t: target $TARGET: ok \([0-9]+ ms\)\$"
  {
    tunnel good client "$CLIENT" "$SERVER" 'keys = ["alice.key"]' 'peers_file = "servers.pub"'
    tunnel classical client unix:a "$SERVER" 'keys = ["alice.key"]' 'peers_file = "server.pub"' 'post_quantum = "off"'
    tunnel unlisted client unix:b "$SERVER" 'keys = ["bob.key"]' 'peers_file = "server.pub"'
    tunnel stale client unix:c "$SERVER" 'keys = ["alice.key"]' 'peers_file = "retired.pub"'
    tunnel dead client unix:d "$RELAY"
  } | configure client
  run -1 control client probe
  assert_line --regexp "^good: server $SERVER: ok, post-quantum "
  assert_line --regexp "^classical: server $SERVER: ok, not post-quantum "
  assert_line --regexp "^unlisted: server $SERVER: FAILED: .*not authorised"
  assert_line --regexp "^stale: server $SERVER: FAILED: the server closed during the handshake"
  assert_line --regexp "^dead: server $RELAY: FAILED: .*Connection refused"
  run -0 control client probe good
  assert_equal "${#lines[@]}" 1
  run -2 control client probe absent
  refute logged target 'after [1-9]'

  kill_now target
  run -1 control server probe
  run -1 control client probe good
  assert_output --partial "target unreachable"
}

@test "probe gives up on a server that is frozen" {
  start_server
  signal server STOP
  tunnel t client "$CLIENT" "$SERVER" 'handshake_timeout = "300ms"' | configure client
  run -1 control client probe
  assert_output --partial "handshake timed out"
}

@test "an agent's probe tries its relay and its target, and takes no application" {
  reverse relay relay "listen = '$SERVER'" "expose = '$CLIENT'" 'keys = "server.key"' 'peers_file = "alice.pub"'
  reverse agent agent "relay = '$SERVER'" "connect = '$TARGET'" 'keys = "alice.key"' 'peers_file = "server.pub"'
  start_daemon relay
  spawn_app waiting call "$CLIENT" send=3 say=sent read=3
  await_log waiting sent
  run -0 control agent probe
  assert_line --regexp "^t: relay $SERVER: ok, post-quantum"
  assert_line --regexp "^t: target $TARGET: ok"
  # With its reads delayed, the application's OPEN arrives together with the answer to STANDBY.
  ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -e inject=read,readv,recvfrom,recvmsg:delay_enter=20000 \
    gcmcryptd -c agent.toml probe
  start_daemon agent
  await_log waiting '^done after 3 bytes'
  run -0 control relay probe
  run -0 control relay status
  assert_line --regexp "^t +relay .* $SERVER +expose=$CLIENT\$"
  status_is agent '.tunnels[0] | [.mode, .listen, .relay, .connect]' "[\"agent\",[],[\"$SERVER\"],\"$TARGET\"]"
}

@test "flags alone make a tunnel, and a reload reads its files again" {
  local flags=(--mode server --listen "$SERVER" --connect "$TARGET" --key server.key --set peers_file=clients.pub
    --set control=ctl --set threads=1)
  spawn server gcmcryptd "${flags[@]}"
  spawn client gcmcryptd --mode client --listen "$CLIENT" --connect "$SERVER" --key bob.key --peer "$(<server.pub)" --set name=db
  await_log server 'ready: serving 1 tunnel on 1 thread'
  await_log client 'db: encrypting'
  run -0 app call "$CLIENT" swap=3
  assert_output "eof after 3 bytes"
  cp alice.pub clients.pub
  run -0 gcmcryptd "${flags[@]}" reload
  assert_line --partial "server: removed peer bob"
  run -0 gcmcryptd "${flags[@]}" check
  assert_output "the command line: ok, 1 tunnel"

  refused() {
    run -2 gcmcryptd "${@:2}" check
    assert_output --partial "$1"
  }
  refused 'the command line: unknown key "wach"; did you mean "watch"?' "${flags[@]}" --set wach=true
  refused 'needs KEY=VALUE' "${flags[@]}" --set watch
  refused 'cannot be mixed with -c' "${flags[@]}" -c server.toml
  refused 'needs "keys"' --mode server --listen "$SERVER" --connect "$TARGET"
  refused 'needs "mode"' --listen "$SERVER"
  refused 'not a key itself' "${flags[@]}" --key "$(grep ^GCM server.key)"
  refute_output --partial KEY-1
}
