# Connections that outlive their wires, with real programs on machines that are network namespaces. How soon
# they move again is measured by tests/bench/roaming.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes
load ../helpers/hosts
load ../helpers/postgres

RESUME='resume_timeout = "1h"'

setup() {
  enter_scratch
  prepare_tunnel
  make_internet
}

teardown() {
  rm -rf "${POSTGRES_DATA:-}"
  stop_all
}

# start_forward [CLIENT-LINE...]: an echo server in the cloud, reached at home on $CLIENT.
start_forward() {
  CLIENT=127.0.0.1:6000
  spawn_app_on cloud target serve 127.0.0.1:80 echo
  await_log target '^listening'
  serve_on cloud server server 'listen = "0.0.0.0:7000"' 'connect = "127.0.0.1:80"' "${SERVER_LINES[@]}"
  serve_on home client client "listen = \"$CLIENT\"" 'connect = "192.0.2.2:7000"' "$@"
}

# start_reverse [AGENT-LINE...]: an echo server at home, reached in the cloud on $CLIENT.
start_reverse() {
  CLIENT=127.0.0.1:8080
  make_key relay
  make_key agent
  spawn_app_on home target serve 127.0.0.1:80 echo
  await_log target '^listening'
  serve_on cloud relay relay 'listen = "0.0.0.0:7000"' "expose = \"$CLIENT\"" 'keys = ["relay.key"]' 'peers_file = "agent.pub"'
  serve_on home agent agent 'relay = "192.0.2.2:7000"' 'connect = "127.0.0.1:80"' 'keys = ["agent.key"]' \
    'peers_file = "relay.pub"' "$@"
  await_spares relay 4
}

# hold HOST ACTION...: an open connection, which then does these.
hold() {
  spawn_app_on "$1" held call "$CLIENT" send=5 read=5 say=open "${@:2}"
  await_log held open
}

has_resumed() { (($(http "$1" /metrics | awk '/^gcmcrypt_resumes_total/ { sum += $2 } END { print sum }') >= $2)); }
await_waiting() { await_status "$1" '.tunnels[0].waiting' "$2"; }

# Resets the wires at both ends, and lets no new one through.
cut_off() {
  start_outage
  ./on-home ss -HK state established 'dport = 7000' >/dev/null
  ./on-cloud ss -HK state established 'sport = 7000' >/dev/null
  [[ -z $(./on-home ss -Htn state established 'dport = 7000') ]] || skip "this kernel cannot destroy sockets"
}

@test "ssh, a transaction and rsync go on while the client moves ten times" {
  command -v initdb >/dev/null || skip "needs PostgreSQL"
  start_sshd cloud
  make_postgres 5432
  spawn postgres ./on-cloud "${POSTGRES[@]}"
  local service move
  for service in postgres:5432 ssh:22; do
    table "${service%:*}" server 'listen = "0.0.0.0:7000"' "connect = \"127.0.0.1:${service#*:}\"" "service = \"${service%:*}\"" >>servers
    table "${service%:*}" client "listen = \"127.0.0.1:${service#*:}\"" 'connect = "192.0.2.2:7000"' \
      "service = \"${service%:*}\"" "$RESUME" >>clients
  done
  configure server <servers
  configure client 'log_connections = true' <clients
  start_daemon server ./on-cloud
  start_daemon client ./on-home
  await_log postgres 'ready to accept connections'

  local mib=${ROAMING_MIB:-64}
  local ssh='ssh -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts -o HostKeyAlias=box'
  head -c "${mib}M" /dev/urandom >data
  mkfifo keys queries
  exec 7<>keys 8<>queries
  # shellcheck disable=SC2086 # a command with its options
  INPUT=keys spawn shell ./on-home $ssh -o "ProxyCommand gcmcrypt connect -k shared.key --service ssh --resume 1h 192.0.2.2:7000" box cat 7>&- 8>&-
  INPUT=queries spawn psql ./on-home psql -XAtq -v ON_ERROR_STOP=1 7>&- 8>&-
  echo 'begin; create table moves (n int);' >&8
  spawn rsync ./on-home rsync --inplace "--bwlimit=$((mib * 100))" -e "$ssh" data "127.0.0.1:$PWD/copy" 7>&- 8>&-
  wait_until test -s copy
  for move in {0..10}; do
    ((move == 0)) || move_home "$move"
    echo "line $move" >&7
    echo "insert into moves values ($move) returning 'row ' || n;" >&8
    await_log shell "^line $move\$"
    await_log psql "^row $move\$"
  done
  echo "commit; select 'sum ' || sum(n) from moves;" >&8
  exec 7>&- 8>&-
  for service in shell psql rsync; do finish "$service"; done
  logged psql '^sum 55$'
  cmp data copy
  await_log client 'connection: .*tunnel=.?postgres.* outcome=.?clean.* resumes=1[0-9]'
  # A move may well cut a handshake short.
  run -1 grep -P 'warning: (ssh|postgres): [0-9](?!.*closed during the handshake)' server.log
  signal postgres INT
  finish postgres
}

@test "a connection goes on when the NAT forgets it, in silence or with resets" {
  start_forward "$RESUME"
  hold home wait=first send=5 read=5 say=second wait=second swap=100000
  local step verdict port
  for step in 'first:drop' 'second:reject with tcp reset'; do
    verdict=${step#*:}
    port=$(./on-home ss -Htn state established 'dport = 7000' | awk '{ sub(/.*:/, "", $3); print $3 }')
    ./on-router nft "add rule ip router outage tcp sport $port $verdict; add rule ip router outage tcp dport $port drop"
    touch "${step%:*}"
    await_log held 'second|^eof'
  done
  await_log held '^eof after 100010 bytes'
  has_resumed server 2
}

@test "a client sleeps past its server's patience, and goes on" {
  SERVER_LINES=('heartbeat = 1')
  start_forward "$RESUME" 'heartbeat = 1'
  hold home wait=awake swap=100000
  start_outage
  signal client STOP
  await_waiting server 1
  metric_is server 'connections_waiting{tunnel="t"}' 1
  end_outage
  signal client CONT
  touch awake
  await_log held '^eof after 100005 bytes'
  await_waiting server 0
}

@test "a download through a relay completes though the device moves" {
  start_reverse "$RESUME"
  hold cloud chat=over swap=0
  local move
  for move in 1 2 3; do
    move_home "$move"
    wait_until has_resumed relay "$move"
  done
  assert_equal "$(control relay status --connections --json | jq '.tunnels[0].connection_list[0].resumes >= 3')" true
  touch over
  await_log held '^eof after'
}

upgrade_while_waiting() {
  local name
  cut_off
  touch lost
  for name in "$@"; do
    await_waiting "$name" 1
    control "$name" upgrade
    await_waiting "$name" 1
  done
  end_outage
  await_log held '^eof after 3000005 bytes'
}

@test "a client and a server are upgraded while a flow waits" {
  start_forward "$RESUME"
  hold home wait=lost swap=3000000
  upgrade_while_waiting client server
}

@test "an agent and a relay are upgraded while a flow waits" {
  start_reverse "$RESUME"
  hold cloud wait=lost swap=3000000
  upgrade_while_waiting agent relay
}

@test "a restarted server, a drain and the end of the time each reset the application" {
  start_forward "$RESUME"
  hold home read
  kill_now server
  start_daemon server ./on-cloud
  await_log held '^reset after 5 bytes'
  await_log client 'the server has restarted'

  hold home read
  cut_off
  await_waiting server 1
  signal server TERM
  finish server
  refute logged server 'stopped draining'
  end_outage
  kill_now client
  kill_now target

  SERVER_LINES=('resume_timeout = "1s"')
  start_forward "$RESUME"
  hold home read
  cut_off
  await_log held '^reset after 5 bytes'
  await_log target '^reset after 5 bytes'
}

@test "a key that is revoked while its flow waits resets both ends" {
  make_key server
  make_key alice
  SERVER_LINES=('keys = ["server.key"]' 'peers_file = "alice.pub"')
  start_forward "$RESUME" 'keys = ["alice.key"]' 'peers_file = "server.pub"'
  hold home read
  cut_off
  await_waiting server 1
  : >alice.pub
  control server reload
  await_log target '^reset after 5 bytes'
  end_outage
  await_log held '^reset after 5 bytes'
}

@test "a restarted agent or relay resets what the other kept" {
  start_reverse "$RESUME"
  hold cloud read
  kill_now agent
  start_daemon agent ./on-home
  await_log held '^reset after 5 bytes'
  spawn_app_on cloud second call "$CLIENT" send=6 read=6 say=open read
  await_log second open
  kill_now relay
  start_daemon relay ./on-cloud
  await_log target '^reset after 6 bytes'
}

@test "many flows share one search, and at a limit the longest waiting gives way" {
  SERVER_LINES=('max_connections = 100')
  start_forward "$RESUME"
  spawn_app_on home crowd crowd "$CLIENT" 100 send=5 read=5 say=open wait=back swap=5
  await_log crowd open
  cut_off
  await_waiting client 100
  await_waiting server 100
  (($(./on-home ss -Htn state syn-sent | wc -l) <= 1))
  signal client STOP
  end_outage
  run -0 ./on-home gcmcrypt connect -k shared.key 192.0.2.2:7000 <<<hello
  await_log server 'it had waited longest'
  signal client CONT
  await_waiting client 0
  touch back
  finish crowd
  assert_equal "$(grep -c '^eof after 10 bytes' crowd.log)" 99
}

@test "without resume_timeout, no application is given a spare from before a move" {
  start_forward 'spare_connections = 4'
  await_spares server 4
  move_home 1
  has_new_spares() { (($(./on-cloud ss -Htn state established "dst $1" | wc -l) >= 4)); }
  wait_until has_new_spares 192.0.2.101
  assert_equal "$(app_on home crowd "$CLIENT" 12 send=5 end read | grep -c '^eof after 5 bytes')" 12
  for name in client server target; do kill_now "$name"; done

  start_reverse
  move_home 2
  wait_until has_new_spares 192.0.2.102
  assert_equal "$(app_on cloud crowd "$CLIENT" 12 send=5 end read | grep -c '^eof after 5 bytes')" 12
}

@test "a server that will not resume is named once, and an agent needs public keys" {
  SERVER_LINES=('resume_timeout = 0')
  start_forward "$RESUME"
  for _ in 1 2; do echoes_on home "$CLIENT"; done
  assert_equal "$(grep -c 'does not agree to resume' client.log)" 1
  table t agent 'relay = "192.0.2.2:7000"' 'connect = "127.0.0.1:80"' "$RESUME" | configure agent
  run -2 control agent check
  assert_output --partial 'cannot resume with a shared key'
}

@test "a server that has restarted meanwhile resets the application of a client that moved, though its name has a dead address" {
  printf '192.0.2.2 two.test\n2001:db8::2 two.test\n' >hosts
  ./on-home mount --bind hosts /etc/hosts
  start_forward "$RESUME"
  kill_now client
  serve_on home client client "listen = \"$CLIENT\"" 'connect = "two.test:7000"' "$RESUME"
  hold home read
  start_outage
  kill_now server
  start_daemon server ./on-cloud
  move_home 1
  await_waiting client 1
  end_outage
  await_log held '^reset after 5 bytes'
}

@test "a flow that cannot reach its address keeps no other from resuming" {
  ./on-cloud ip address add 192.0.2.3/24 dev router
  start_forward "$RESUME"
  kill_now client
  serve_on home client client "listen = \"$CLIENT\"" 'connect = ["192.0.2.3:7000", "192.0.2.2:7000"]' "$RESUME"
  hold home read
  ./on-router nft add rule ip router outage ip daddr 192.0.2.3 reject
  move_home 1
  await_waiting client 1
  spawn_app_on home second call "$CLIENT" send=5 read=5 say=open wait=moved swap=1000
  await_log second open
  move_home 2
  touch moved
  await_log second '^eof after 1005 bytes'
}

@test "no flow is lost if its server is upgraded while many resume" {
  start_forward "$RESUME"
  spawn_app_on home crowd crowd "$CLIENT" 200 send=5 read=5 say=open wait=back swap=5
  await_log crowd open
  local move
  for move in 1 2 3; do
    move_home "$move"
    wait_until has_resumed server $((200 * move - 199))
    control server upgrade
    wait_until has_resumed client $((200 * move))
  done
  touch back
  finish crowd
  assert_equal "$(grep -c '^eof after 10 bytes' crowd.log)" 200
}

@test "an agent that was revoked while it was away lets its target go" {
  start_reverse "$RESUME"
  hold cloud read
  cut_off
  await_waiting agent 1
  : >agent.pub
  control relay reload
  end_outage
  await_log target '^reset after 5 bytes'
}

@test "a connection right after a move does not take a spare from before it" {
  start_forward 'spare_connections = 4'
  local move
  for move in 1 2 3; do
    await_spares client 4
    move_home "$move"
    echoes_on home "$CLIENT"
  done
}
