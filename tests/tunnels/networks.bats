# Real programs on machines that are network namespaces. tests/tunnels/long has what takes minutes.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes
load ../helpers/hosts
load ../helpers/postgres

setup() {
  enter_scratch
  prepare_tunnel
}

teardown() {
  rm -rf "${POSTGRES_DATA:-}"
  stop_all
}

@test "a web server and sshd are published from behind NAT, and either end may restart" {
  make_internet
  start_sshd home
  head -c 3000000 /dev/urandom >data
  spawn web ./on-home python3 -m http.server --bind 127.0.0.1 80
  wait_until listens_on home 80
  make_key relay
  make_key agent
  local relay=('listen = "0.0.0.0:7000"' 'keys = ["relay.key"]' 'peers_file = "agent.pub"')
  local agent=('relay = "192.0.2.2:7000"' 'keys = ["agent.key"]' 'peers_file = "relay.pub"')
  {
    table web relay "${relay[@]}" 'service = "web"' 'expose = "127.0.0.1:8080"'
    table ssh relay "${relay[@]}" 'service = "ssh"' 'expose = "127.0.0.1:2222"'
  } | configure relay
  {
    table web agent "${agent[@]}" 'service = "web"' 'connect = "127.0.0.1:80"'
    table ssh agent "${agent[@]}" 'service = "ssh"' 'connect = "127.0.0.1:22"'
  } | configure agent
  both_work() {
    ./on-cloud curl -sSf --noproxy '*' http://127.0.0.1:8080/data | cmp - data
    ssh_from cloud 2222 cat <data >copy
    cmp data copy
  }
  start_daemon agent ./on-home
  start_daemon relay ./on-cloud
  both_work
  kill_now relay
  start_daemon relay ./on-cloud
  both_work
  kill_now agent
  start_daemon agent ./on-home
  both_work
}

@test "an agent that an outage has cut off gives up its spares, and redials" {
  make_internet
  spawn_app_on home target serve 127.0.0.1:80 echo
  serve_on cloud relay relay 'listen = "0.0.0.0:7000"' 'expose = "127.0.0.1:8080"' 'heartbeat = 1'
  serve_on home agent agent 'relay = "192.0.2.2:7000"' 'connect = "127.0.0.1:80"' 'heartbeat = 1' 'connect_timeout = 1'
  await_spares relay 4
  start_outage
  await_spares relay 0
  await_spares agent 0
  end_outage
  await_spares relay 4
  echoes_on cloud 127.0.0.1:8080
}

@test "PostgreSQL, Redis and ssh share a port behind HAProxy, and the log has the caller's address" {
  command -v initdb >/dev/null || skip "needs PostgreSQL"
  make_internet
  start_sshd cloud
  make_postgres 5432
  spawn postgres ./on-cloud "${POSTGRES[@]}"
  spawn redis ./on-cloud redis-server --bind 127.0.0.1 --save '' --dir "$PWD"
  cat >haproxy.cfg <<'CONFIG'
defaults
  timeout connect 10s
  timeout client 60s
  timeout server 60s
listen tunnels
  bind 192.0.2.2:443
  balance roundrobin
  server text 127.0.0.1:7000 send-proxy check inter 200
  server binary 127.0.0.1:7000 send-proxy-v2 check inter 200
CONFIG
  make_key server
  local service
  for service in postgres:5432 redis:6379 ssh:22; do
    make_key "${service%:*}"
    table "${service%:*}" server 'listen = "127.0.0.1:7000"' "connect = \"127.0.0.1:${service#*:}\"" 'keys = ["server.key"]' \
      "service = \"${service%:*}\"" "peers_file = \"${service%:*}.pub\"" 'accept_proxy_from = ["127.0.0.1"]' >>servers
    table "${service%:*}" client "listen = \"127.0.0.1:${service#*:}\"" 'connect = "192.0.2.2:443"' \
      "service = \"${service%:*}\"" "keys = [\"${service%:*}.key\"]" 'peers_file = "server.pub"' >>clients
  done
  configure server 'log_connections = true' 'log_format = "json"' <servers
  configure client <clients
  start_daemon server ./on-cloud
  start_daemon client ./on-home
  spawn haproxy ./on-cloud haproxy -db -n 200 -f haproxy.cfg
  await_log postgres 'ready to accept connections'
  for service in 443 6379; do wait_until listens_on cloud "$service"; done

  run -0 ./on-home psql -XAt -c 'select 6 * 7'
  assert_output 42
  run -0 ./on-home redis-cli ping
  assert_output PONG
  run -0 ssh_from home 22 'echo hello' </dev/null
  assert_line hello
  await_status server '[.tunnels[].connections] | add' 0
  callers() { jq -r 'select(.duration) | "\(.tunnel) \(.peer) \(.address | split(":")[0])"' server.log | sort; }
  all_logged() { [[ $(callers) == $'postgres postgres 192.0.2.1\nredis redis 192.0.2.1\nssh ssh 192.0.2.1' ]]; }
  wait_until all_logged
  refute logged server 'handshake|not a gcmcrypt'
  signal postgres INT
  finish postgres
}

@test "of a name's addresses, one whose daemon is frozen is passed over; a failing lookup warns and changes nothing" {
  make_host box
  printf '127.0.0.2 pair.test\n127.0.0.3 pair.test\n' >hosts
  echo 'hosts: files' >nsswitch.conf
  ./on-box mount --bind hosts /etc/hosts
  ./on-box mount --bind nsswitch.conf /etc/nsswitch.conf
  spawn_app_on box target serve 127.0.0.1:80 echo
  serve_on box first server 'listen = "127.0.0.2:7000"' 'connect = "127.0.0.1:80"'
  serve_on box second server 'listen = "127.0.0.3:7000"' 'connect = "127.0.0.1:80"'
  serve_on box client client 'listen = "127.0.0.1:6000"' 'connect = "pair.test:7000"' 'handshake_timeout = "2s"'
  await_log target listening
  signal first STOP
  echoes_on box 127.0.0.1:6000
  await_log client 'to 127.0.0.2:7000: handshake timed out'

  : >hosts
  control client reload
  await_log client 'warning: cannot resolve pair.test: .*keeping the last answer'
  echoes_on box 127.0.0.1:6000
}

@test "addresses and zones may come after the daemon has started" {
  make_host near
  make_host far
  spawn_app_on far target serve 127.0.0.1:80 echo
  serve_on far server server 'listen = ["[::]:7000", "192.0.2.2:7000", "[2001:db8::2]:7001"]' 'connect = "127.0.0.1:80"'
  logged server 'warning: .*no interface has the address of 192.0.2.2:7000 yet'
  {
    tunnel zoned client 127.0.0.1:6000 '[fe80::2%far]:7000'
    tunnel plain client 127.0.0.1:6001 192.0.2.2:7000
  } | configure client
  start_daemon client ./on-near
  await_log client 'warning: .*there is no interface far'
  refute echoes_on near 127.0.0.1:6000

  cable near fe80::1/64 far fe80::2/64
  plug_in near far 192.0.2.1/24
  plug_in far near 192.0.2.2/24
  wait_until echoes_on near 127.0.0.1:6000
  echoes_on near 127.0.0.1:6001

  tunnel t server '[fe80::2%dock0]:7002' 127.0.0.1:80 | configure zoned
  run -0 gcmcryptd -c zoned.toml check
  run -1 ./on-far gcmcryptd -c zoned.toml
  assert_output --partial 'there is no interface dock0'
}

@test "the guide's configurations work as they stand" {
  make_internet
  block() (load ../helpers/guide && GUIDE=$PROJECT/docs/tunnels.md guide_block "$1" "${2:-1}" toml)
  local name
  for name in server client relay agent; do make_key "$name"; done
  for name in analysts admins; do cp client.pub "$name.pub"; done
  cp agent.pub agents.pub
  echo '192.0.2.2 relay.example' >hosts
  ./on-home mount --bind hosts /etc/hosts

  block "A service behind NAT" >relay.toml
  block "A service behind NAT" 2 >agent.toml
  spawn_app_on home web serve 127.0.0.1:80 echo
  start_daemon relay ./on-cloud
  start_daemon agent ./on-home
  await_log web listening
  echoes_on cloud 127.0.0.1:8080

  cp client.key laptop.key
  echo user:password >proxy.txt
  { block "Connections that survive" && block "Through a proxy" && block "Spare connections"; } >laptop.toml
  gcmcryptd -c laptop.toml check

  block "One port" >shared.toml
  gcmcryptd -c shared.toml check
}
