# Dialling through real HTTP and SOCKS5 proxies, where there is no other way out.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes
load ../helpers/hosts

PASSWORD='p@ss:w%rd'

setup() {
  enter_scratch
  prepare_tunnel
}

# The router forwards nothing, and it alone knows the name server.test.
make_office() {
  make_internet
  start_outage
  echo '192.0.2.2 server.test' >hosts
  ./on-router mount --bind hosts /etc/hosts
}

# Each sets PROXY, and writes its credentials to a file as Notepad would.
start_http() {
  printf '%s\n' 'Port 3128' 'Listen 10.0.0.1' 'BasicAuth alice secret-word' 'LogLevel Warning' >tinyproxy.conf
  spawn proxy ./on-router tinyproxy -d -c tinyproxy.conf
  wait_until listens_on router 3128
  PROXY=http://10.0.0.1:3128
  printf '\xef\xbb\xbfalice:secret-word\r\n' >credentials
}
start_socks() {
  spawn proxy ./on-router microsocks -i 10.0.0.1 -p 1080 -u alice -P "$PASSWORD"
  wait_until listens_on router 1080
  PROXY=socks5h://10.0.0.1:1080
  printf '\xef\xbb\xbfalice:%s\r\n' "$PASSWORD" >credentials
}

everything_works_through() {
  make_office
  "start_$1"
  local name through=("proxy = \"$PROXY\"" 'proxy_credentials = "credentials"' 'resume_timeout = "1h"')
  for name in relay agent; do make_key "$name"; done
  spawn_app_on cloud target serve 127.0.0.1:80 echo
  spawn_app_on home published serve 127.0.0.1:80 echo
  serve_on cloud server server 'listen = "0.0.0.0:7000"' 'connect = "127.0.0.1:80"'
  serve_on cloud relay relay 'listen = "0.0.0.0:7001"' 'expose = "127.0.0.1:8080"' 'keys = ["relay.key"]' 'peers_file = "agent.pub"'
  serve_on home client client 'listen = "127.0.0.1:6000"' 'connect = ["server.test:1", "server.test:7000"]' \
    'spare_connections = 1' "${through[@]}"
  serve_on home agent agent 'relay = "192.0.2.2:7001"' 'connect = "127.0.0.1:80"' 'keys = ["agent.key"]' \
    'peers_file = "relay.pub"' "${through[@]}"
  await_spares server 1
  await_log client "server.test:1: proxy .*: it answered [0-9]"
  ./on-home gcmcryptd -c agent.toml probe

  mkfifo input
  exec 7<>input
  INPUT=input spawn connect ./on-home gcmcrypt connect -k shared.key --resume 1h --proxy "$PROXY" \
    --proxy-credentials credentials server.test:7000 7>&-
  echo before >&7
  spawn_app_on home forward call 127.0.0.1:6000 send=1 read=1 say=open chat=over swap=0 7>&-
  spawn_app_on cloud reverse call 127.0.0.1:8080 send=1 read=1 say=open chat=over swap=0 7>&-
  for name in forward reverse; do await_log "$name" open; done
  await_log connect before

  kill_now proxy
  for name in client agent relay; do await_status "$name" '.tunnels[0].waiting' 1; done
  control client upgrade
  echo after >&7
  exec 7>&-
  "start_$1"
  touch over
  for name in forward reverse; do await_log "$name" '^eof after'; done
  finish connect
  assert_equal "$(<connect.log)" $'before\nafter'
  for name in client agent; do control "$name" status --json >>statuses; done
  refute grep -F -e secret-word -e "$PASSWORD" client.log agent.log statuses
}

@test "everything works through tinyproxy, and its restart resets nothing" { everything_works_through http; }

@test "everything works through a SOCKS5 server, and its restart resets nothing" { everything_works_through socks; }

@test "a refusal gives the proxy's own words, and a password may stand in the URL" {
  make_office
  spawn_app_on cloud target serve 127.0.0.1:80 echo
  serve_on cloud server server 'listen = "0.0.0.0:7000"' 'connect = "127.0.0.1:80"'
  probe() { ./on-home gcmcrypt connect -k shared.key --probe --proxy "$1" server.test:7000; }
  start_http
  run -1 probe "$PROXY"
  assert_output --partial "proxy $PROXY: it answered 407"
  run -0 probe http://alice:secret-word@10.0.0.1:3128/
  kill_now proxy
  start_socks
  run -1 probe "$PROXY"
  assert_output --partial 'it wants a user and password'
  run -1 probe socks5://alice:mistaken@10.0.0.1:1080
  assert_output --partial 'it refused the user or password'
  refute_output --partial mistaken
  run -0 probe 'socks5://alice:p%40ss:w%25rd@10.0.0.1:1080'
  ./on-home ip route del default
  https_proxy=$PROXY all_proxy=$PROXY run -1 ./on-home gcmcrypt connect -k shared.key --probe 192.0.2.2:7000
  assert_output --partial 'Network is unreachable'
}

@test "a proxy that stalls, closes or answers with junk costs only that connection" {
  fails_with() {
    spawn_app proxy serve "$RELAY" "${@:3}"
    await_log proxy '^listening'
    start_client "proxy = \"$1://$RELAY\"" 'connect_timeout = "1s"'
    run -0 app call "$CLIENT" read
    assert_output 'reset after 0 bytes'
    await_log client "proxy $1://$RELAY: $2"
    refute grep -q $'\e' client.log
    kill_now client
    kill_now proxy
  }
  fails_with http 'no answer in time' discard
  fails_with socks5 'it closed before' end discard
  fails_with http 'its answer is not HTTP' 'write=SSH-2.0\r\n' discard
  fails_with socks5 'its answer is not SOCKS5' 'write=HTTP/1.1 400 Bad\r\n' discard
  fails_with http 'it answered 403 ' 'write=HTTP/1.1 403 \x1b[2J\r\n\r\n' discard
  fails_with http 'its answer is too long' "write=HTTP/1.1 200 $(printf 'x%.0s' {1..17000})" discard
}

@test "a proxy's words cannot drive the terminal" {
  spawn_app proxy serve "$RELAY" 'write=HTTP/1.1 403 \x1b[2J\r\n\r\n' discard
  await_log proxy '^listening'
  tunnel t client "$CLIENT" "$SERVER" "proxy = \"http://$RELAY\"" | configure client
  run -1 control client probe
  assert_output --partial 'it answered 403 '
  refute_output --partial $'\e'
}

@test "a mistaken proxy is named without its password" {
  local url
  for url in http://alice:hunter2 https://alice:hunter2@proxy:1 alice:hunter2@proxy:1 http://hunter2@proxy:1 \
    'http://alice:hunter2@proxy'; do
    tunnel t client "$CLIENT" "$SERVER" "proxy = \"$url\"" | configure client
    run -2 control client check
    assert_output --regexp 'client.toml:[0-9]+: .*proxy'
    refute_output --partial hunter2
  done
  tunnel t client "$CLIENT" "$SERVER" 'proxy = "http://127.0.0.1:1"' 'proxy_credentials = "alice:hunter2"' | configure client
  run -2 control client check
  assert_output --partial "put USER:PASSWORD in a file"
  refute_output --partial hunter2
  run -2 gcmcrypt connect -k shared.key --proxy http://127.0.0.1:1 --proxy-credentials alice:hunter2 "$SERVER"
  assert_output --partial "put USER:PASSWORD in a file"
  refute_output --partial hunter2
  tunnel t client "$CLIENT" unix:server 'proxy = "http://proxy:1"' | configure client
  run -2 control client check
  assert_output --partial 'a proxy cannot reach unix:'
}
