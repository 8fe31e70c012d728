# Every way in which a dial can fail, with real firewall rules and routes.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes
load ../helpers/hosts

setup() {
  enter_scratch
  prepare_tunnel
  make_internet
}

# block HOST HOOK VERDICT: for TCP to port 7001.
block() {
  "./on-$1" nft -f - <<RULES
table inet block
delete table inet block
table inet block { chain block { type filter hook $2 priority 0; tcp dport 7001 $3; }; }
RULES
}

# fails_over CAUSE: from a target that cannot be dialled. The probes name the cause.
fails_over() {
  serve_on home server server 'listen = "127.0.0.1:7000"' 'connect = ["192.0.2.2:7001", "127.0.0.1:80"]' \
    'connect_timeout = "2s"'
  run -0 ./on-home gcmcrypt connect -k shared.key 127.0.0.1:7000 <<<hello
  assert_output hello
  await_log server 'passing over 192.0.2.2:7001'
  run -1 ./on-home gcmcryptd -c server.toml probe
  assert_line --regexp "target 192.0.2.2:7001: FAILED: .*($1)"
  kill_now server
  [[ $1 == 'timed out' ]] && return
  run -1 ./on-home gcmcrypt connect -k shared.key --probe 192.0.2.2:7001
  assert_output --regexp "unreachable: .*($1)"
}

start_both_targets() {
  spawn_app_on cloud blocked serve 192.0.2.2:7001 discard
  spawn_app_on home target serve 127.0.0.1:80 echo
  await_log blocked '^listening'
  await_log target '^listening'
}

@test "a dial that a firewall rejects or drops, here or on the way, is a failure" {
  start_both_targets
  local place
  for place in 'home output' 'router forward'; do
    local host=${place% *} hook=${place#* }
    block "$host" "$hook" reject
    fails_over 'refused|timed out'
    block "$host" "$hook" 'reject with tcp reset'
    fails_over refused
    block "$host" "$hook" 'reject with icmpx type admin-prohibited'
    fails_over 'No route|timed out'
    block "$host" "$hook" drop
    fails_over 'timed out'
    "./on-$host" nft delete table inet block
  done
  assert_equal "$(accepted_by blocked)" 0
}

@test "a dial that no route carries is a failure" {
  start_both_targets
  local route
  for route in 'unreachable:No route' 'prohibit:Permission denied' 'blackhole:Invalid argument'; do
    ./on-home ip route replace "${route%:*}" 192.0.2.2/32
    fails_over "${route#*:}"
  done
  ./on-home ip route del 192.0.2.2/32
  ./on-home ip route del default
  fails_over 'Network is unreachable'
  assert_equal "$(accepted_by blocked)" 0
}

@test "nobody waits for a name's dead IPv6 address, the first time or later" {
  ./on-home ip address add fd00::2/64 dev router nodad
  ./on-home ip neighbour add fd00::1 lladdr 02:00:00:00:00:99 dev router
  printf '%s both.test\n' fd00::1 192.0.2.2 >hosts
  ./on-home mount --bind hosts /etc/hosts
  spawn_app_on cloud target serve 127.0.0.1:80 echo
  await_log target '^listening'
  serve_on cloud server server 'listen = "192.0.2.2:7000"' 'connect = "127.0.0.1:80"'
  # Its share of this would outlast the test.
  serve_on home client client 'listen = "127.0.0.1:8000"' 'connect = "both.test:7000"' 'connect_timeout = "1h"'
  echoes_on home 127.0.0.1:8000
  logged client 'passing over \[fd00::1\]:7000'
  sleep 2.1 # now it is due for a trial
  echoes_on home 127.0.0.1:8000
}

@test "the last answer for a name outlasts a changed list and an upgrade" {
  echo '192.0.2.2 server.test' >hosts
  echo 'hosts: files' >nsswitch
  ./on-home mount --bind hosts /etc/hosts
  ./on-home mount --bind nsswitch /etc/nsswitch.conf
  spawn_app_on cloud target serve 127.0.0.1:80 echo
  await_log target '^listening'
  serve_on cloud server server 'listen = "192.0.2.2:7000"' 'connect = "127.0.0.1:80"'
  serve_on home client client 'listen = "127.0.0.1:8000"' 'connect = "server.test:7000"'
  echoes_on home 127.0.0.1:8000

  : >hosts
  table t client 'listen = "127.0.0.1:8000"' 'connect = ["server.test:7000", "127.0.0.1:1"]' | configure client
  control client reload
  echoes_on home 127.0.0.1:8000
  control client upgrade
  echoes_on home 127.0.0.1:8000
  await_log client 'cannot resolve server.test'
}
