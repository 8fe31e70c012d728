#!/usr/bin/env bats
# docs/operating.md on loopback, in a scratch directory. tests/vm/run follows it under a real systemd.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/guide

setup() {
  enter_scratch
  prepare_tunnel
  CONFIG=$PWD/etc METRICS=$(free_address) GUIDE=$PWD/guide.md
  mkdir etc
  sed -e "s|/etc/gcmcrypt|$CONFIG|; s/127.0.0.1:6432/$CLIENT/; s/127.0.0.1:5432/$TARGET/; s/127.0.0.1:9464/$METRICS/" \
    -e "s/\(0.0.0.0\|db.example\):7000/$SERVER/" "$PROJECT/docs/operating.md" >"$GUIDE"
  spawn target socat -t 60 "TCP-LISTEN:${TARGET#*:},bind=127.0.0.1,fork,backlog=64" EXEC:cat
  wait_until is_listening "$TARGET"
}

teardown() {
  # shellcheck disable=SC2046,SC2154 # one word a process; held is from helpers/guide
  kill "${held[@]}" $(cat -- *.pid 2>/dev/null) 2>/dev/null || true
  stop_all
}

# What the units do, for the guide's shells: each instance gets its file and its runtime directory.
stand_in_for_systemd() {
  mkdir bin
  cat >bin/gcmcryptd <<EOF
#!/bin/sh
name=\${INSTANCE:-gcmcryptd}
mkdir -p "$PWD/run/\$name"
case \$2 in *.trial) exec "$GCMCRYPT_BUILD/bin/gcmcryptd" "\$@" ;; esac
[ "\$1" != -c ] || { name=\$(basename "\$2" .toml) && shift 2; }
RUNTIME_DIRECTORY="$PWD/run/\$name" exec "$GCMCRYPT_BUILD/bin/gcmcryptd" -c "$CONFIG/\$name.toml" "\$@"
EOF
  cat >bin/systemctl <<EOF
#!/bin/bash
unit=\${!#}
export INSTANCE=\${unit#*@}
[[ \$1 == reload ]] && exec gcmcryptd reload
timeout 300 gcmcryptd >"$PWD/\$INSTANCE.log" 2>&1 3>&- &
echo \$! >"$PWD/\$INSTANCE.pid"
until gcmcryptd status &>/dev/null; do kill -0 \$! && sleep 0.05 || exit; done
EOF
  printf '#!/bin/sh\ncat "%s/gcmcryptd.log"\n' "$PWD" >bin/journalctl
  chmod +x bin/*
  PATH=$PWD/bin:$PATH
}

@test "the guide's tunnel carries data while clients come and go, the key is rotated and both ends are upgraded" {
  stand_in_for_systemd
  first_tunnel
  add_and_revoke_a_client
  rotate_a_key
  see_who_used_it
  upgrade_and_change_threads
  read_the_metrics
  run -0 follow "When it does not connect" 1
  assert_line --regexp '^ready'
}

# on MACHINE COMMAND...: each machine is a directory.
on() { MACHINE=$PWD/$1 "${@:2}"; }
# paste_on MACHINE HEADING N: as into a terminal, where a failure does not stop the next line.
paste_on() { on "$1" bash -c "$(guide_block "$2" "$3")"; }
rotate() { paste_on "$1" "Rotate a key" "$2"; }

# Servers one and two, which share a key, and the client web, which fails over between them.
set_up_by_init() {
  local machine second
  second=$(free_address)
  # shellcheck disable=SC2016
  sed -i "s|$CONFIG|"'$MACHINE|' "$GUIDE"
  mkdir bin one two web
  cat >bin/gcmcryptd <<EOF
#!/bin/sh
[ "\$1" = -c ] || set -- -c "\$MACHINE/gcmcryptd.toml" "\$@"
exec "$GCMCRYPT_BUILD/bin/gcmcryptd" "\$@"
EOF
  chmod +x bin/*
  PATH=$PWD/bin:$PATH
  on one gcmcryptd init db --mode server --listen "$SERVER" --connect "$TARGET"
  cp -p one/db.key two
  on two gcmcryptd init db --mode server --listen "$second" --connect "$TARGET"
  on web gcmcryptd init db --mode client --listen "$CLIENT" --connect "$SERVER" --connect "$second" \
    --peer "$(gcmcrypt pubkey one/db.key) db"
  for machine in one two web; do
    spawn $machine env "MACHINE=$PWD/$machine" gcmcryptd
    await_log $machine 'ready: '
    [[ $machine == web ]] || on $machine gcmcryptd admit db web "$(gcmcrypt pubkey web/db.key)"
  done
}

has_moved() { [[ -z $(rotate one 3) ]]; }

@test "after init, a key that two servers share is rotated, and no step can lock the client out of either" {
  local old mode
  set_up_by_init
  old=$(gcmcrypt pubkey one/db.key) mode=$(stat -c %a one/db.key)
  run -0 paste_on web "When it does not connect" 1
  rotate one 1
  rotate one 1
  cp one/{old,new}.pub web
  cp web/db.peers before
  run -1 rotate web 2
  assert_output --partial FAILED
  run -1 rotate web 5
  run -1 rotate one 4
  run -1 rotate two 4
  cmp before web/db.peers

  cp -p one/new.key two
  truncate -s -1 two/db.key
  run -0 rotate two 1
  refute_output --partial joined
  hold old gcmcrypt connect -k web/db.key --peer "$old" "$SERVER"
  rotate web 2
  rotate web 2
  hold web socat - "TCP:$CLIENT"
  # As if another server had seen it on the new key.
  gcmcrypt pubkey web/db.key >>one/moved
  refute has_moved
  run -1 rotate one 4
  echoes old
  # shellcheck disable=SC2154 # from helpers/guide
  kill "${held[old]}"
  : >one/moved
  eventually has_moved
  run -1 rotate two 4
  cat one/moved >>two/moved
  rotate one 4
  rotate two 4
  rotate web 5
  echoes web
  on web gcmcryptd probe
  refute grep "$old" {one,two}/db.key web/db.peers
  assert_equal "$(xargs <web/db.peers)" "$(gcmcrypt pubkey two/db.key) db"
  assert_equal "$(stat -c %a one/db.key)" "$mode"
  assert_equal "$(find one two web -regex '.*\.\(key\|pub\|trial\)' -printf '%p ')" "one/db.key two/db.key web/db.key "
}

@test "on a setup that the guides do not lead to, rotating a key fails and changes nothing" {
  local before
  set_up_by_init
  rotate one 1
  cp one/{old,new}.pub web
  cp -p web/db.peers web/other
  sed -i 's/db.peers/other/' web/conf.d/db.toml
  on two gcmcryptd init more --mode server --listen "$RELAY" --connect "$TARGET" --key two/db.key
  before=$(find two web -type f -exec sha256sum {} +)
  run -1 rotate two 1
  assert_output --partial "and no other"
  run -1 rotate web 2
  assert_output --partial "as its peers_file"
  run -1 rotate web 5
  assert_equal "$(find two web -type f -exec sha256sum {} +)" "$before"
  for step in 1 2 3 4 5; do run ! rotate etc $step; done
  assert_equal "$(ls -A etc)" ""
}

@test "the guide's alerts are valid, and name metrics that the daemon has" {
  guide_block Alerts 1 yaml >rules.yml
  run -0 promtool check rules rules.yml
  assert_output --partial "13 rules found"
  cp "$BATS_TEST_DIRNAME/alerts_test.yml" .
  promtool test rules alerts_test.yml
  make_key agent
  table t relay "listen = \"$SERVER\"" "socks = \"$CLIENT\"" 'keys = ["agent.key"]' 'peers_file = "agent.pub"' |
    cat - <(tunnel u server "$RELAY" "$TARGET") | configure server 'metrics_by_peer = true'
  start_daemon server
  http server /metrics >metrics
  names=$(grep -o 'gcmcrypt_[a-z_]*' rules.yml)
  for name in $names; do grep -q "^${name}[{ ]" metrics || fail "there is no $name"; done
  reasons=$(grep -oP 'reason=~?"\K[^"]*' rules.yml | tr '|' ' ')
  for reason in $reasons; do grep -q "reason=\"$reason\"" metrics || fail "there is no reason $reason"; done
}

@test "the guide's container serves as process 1, logs JSON, follows its secret, upgrades and stops" {
  local contain=(unshare --user --map-root-user --pid --fork --kill-child)
  "${contain[@]}" true 2>/dev/null || skip "cannot make a PID namespace"
  make_key server
  make_key web
  mkdir -p secret/..{1,2}
  for version in 1 2; do cp server.key secret/..$version; done
  cp web.pub secret/..1/clients.pub
  touch secret/..2/clients.pub
  ln -s ..1 secret/..data
  ln -s ..data/{server.key,clients.pub} secret
  sed -i "s|/run/secrets/db|$PWD/secret|g; s|^/entrypoint|$PWD/entrypoint|" "$GUIDE"
  guide_block "In an image of your own" 1 >entrypoint
  chmod +x entrypoint
  # The shell leaves it a child, which it did not start and must reap.
  # LeakSanitizer cannot find the threads of a process 1 in our /proc.
  ASAN_OPTIONS=detect_leaks=0 spawn container "${contain[@]}" sh -c 'true & exec ./entrypoint'
  await_log container 'ready: '
  local daemon
  daemon=$(xargs <"/proc/${PIDS[container]}/task/${PIDS[container]}/children")
  grep -P '^NSpid:.*\t1$' "/proc/$daemon/status"

  follow "In an image of your own" 2
  hold web gcmcrypt connect -k web.key --peer "$(gcmcrypt pubkey server.key)" "$SERVER"
  kill -USR2 "$daemon"
  await_log container 'upgraded; '
  echoes web
  assert_equal "$(<"/proc/$daemon/task/$daemon/children")" ""
  ln -s ..2 secret/..data_tmp
  mv -T secret/..data_tmp secret/..data
  exits 3 wait "${held[web]}"

  kill_now target
  exits 1 follow "In an image of your own" 2
  kill -TERM "$daemon"
  finish container
  run -0 jq -r 'select(.message == "connection") | "\(.peer) \(.outcome)"' container.log
  assert_output "web key_revoked"
}

# Servers one and two, and a client that reaches them through the guide's configuration.
start_behind_haproxy() {
  local name address port=${SERVER#*:} checks=${METRICS#*:}
  for name in one:127.0.0.11 two:127.0.0.12; do
    address=${name#*:} name=${name%:*}
    tunnel t server "$address:$port" "$TARGET" | configure "$name" 'drain_timeout = "5m"'
    sed -i "s/^metrics = .*/metrics = \"$address:$checks\"/" "$name.toml"
    start_daemon "$name"
  done
  guide_block "Behind a load balancer" 1 haproxy |
    sed "s/192.0.2.10:7000/$RELAY/; s/192.0.2/127.0.0/; s/:7000$/:$port/; s/port 9464/port $checks/" >haproxy.cfg
  spawn haproxy haproxy -db -n 200 -f haproxy.cfg
  wait_until is_listening "$RELAY"
  VIA=$RELAY start_client
}

# Sends `half`, waits for the file `resume`, and sends it again.
long_transfer() {
  spawn "$1" timeout 120 bash -o pipefail -c "{ cat half; until [[ -e resume ]]; do sleep 0.05; done; cat half; } |
    socat -t 60 - TCP:$CLIENT >$1.echoed"
  wait_until cmp -s half "$1.echoed"
}

@test "behind HAProxy, one of two servers is drained and no transfer fails" {
  start_behind_haproxy
  head -c 4M /dev/urandom >half
  long_transfer first
  long_transfer second
  for name in one two; do await_status $name '.tunnels[0].connections' 1; done

  spawn newcomers bash -e -o pipefail -c \
    "until [[ -e enough ]]; do socat -t 60 - TCP:$CLIENT <half | cmp - half; echo done; done"
  await_log newcomers '^done'
  signal one TERM
  await_log haproxy 'db/one is DOWN.*code: 503'
  carries_data

  is_running one
  touch resume
  for name in first second; do
    finish $name
    cat half half | cmp - $name.echoed
  done
  finish one
  refute logged one abort

  start_daemon one
  await_log haproxy 'db/one is UP'
  touch enough
  finish newcomers
  signal two TERM
  finish two
  carries_data
}
