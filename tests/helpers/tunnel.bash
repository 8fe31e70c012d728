# shellcheck shell=bash
# Daemons, targets and relays on loopback. Load it after helpers/common. Whatever these functions start
# is stopped after the test; a file with a teardown of its own calls stop_all.

HELPERS=$PROJECT/tests/helpers
declare -gA PIDS=()

teardown() { stop_all; }

free_address() { echo "127.0.0.1:$(free_port)"; }

# is_listening ADDRESS: looks without connecting.
is_listening() {
  if [[ $1 == unix:* ]]; then
    grep -q " 00010000 0001 01 .* ${1#unix:}\$" /proc/net/unix
  else
    grep -qsE ":$(printf %04X "${1##*:}") 0+:0000 0A " /proc/net/tcp /proc/net/tcp6
  fi
}

# spawn NAME COMMAND...: in the background, with its output in NAME.log and its process in ${PIDS[NAME]}.
# It dies with the test, even if that is killed. $INPUT may name its standard input.
spawn() {
  : >"$1.log"
  setpriv --pdeathsig KILL "${@:2}" <"${INPUT:-/dev/null}" >>"$1.log" 2>&1 3>&- &
  PIDS[$1]=$!
}

is_running() { [[ -e /proc/${PIDS[$1]} ]] && ! grep -qs '^State:.Z' "/proc/${PIDS[$1]}/status"; }
has_exited() { ! is_running "$1"; }
signal() { kill "-$2" "${PIDS[$1]}"; }

# finish NAME [CODE]: waits for it to exit with that code (0).
finish() {
  local code=0
  wait_until has_exited "$1" || return
  wait "${PIDS[$1]}" || code=$?
  unset "PIDS[$1]"
  ((code == ${2:-0})) || fail "$1 exited with $code, not ${2:-0}"
}

kill_now() {
  signal "$1" KILL 2>/dev/null || true
  wait "${PIDS[$1]}" 2>/dev/null || true
  unset "PIDS[$1]"
}

# Prints the logs, which bats shows if the test failed. A sanitizer's report in any of them fails it.
stop_all() {
  local name
  for name in "${!PIDS[@]}"; do kill_now "$name"; done
  tail -n 15 -- *.log 2>/dev/null || true
  ! grep -sE 'Sanitizer|runtime error:' -- *.log
}

logged() { grep -qE -- "$2" "$1.log"; }
# await_log NAME REGEX
await_log() { wait_until logged "$@"; }

# table NAME MODE [LINE...]: prints a tunnel. Unless a LINE gives keys, it has shared.key.
table() {
  printf '[[tunnel]]\nname = "%s"\nmode = "%s"\n' "$1" "$2"
  [[ " ${*:3}" == *" keys "* ]] || echo 'keys = ["shared.key"]'
  printf '%s\n' "${@:3}"
}
# tunnel NAME MODE LISTEN CONNECT [LINE...]
tunnel() { table "$1" "$2" "listen = \"$3\"" "connect = \"$4\"" "${@:5}"; }

# configure NAME [DAEMON-LINE...] <TUNNELS: writes NAME.toml, with a control socket and a metrics socket.
configure() {
  {
    printf '[daemon]\ncontrol = "%s.control"\nmetrics = "unix:%s.metrics"\n' "$1" "$1"
    [[ " ${*:2}" == *" threads "* ]] || echo 'threads = 2'
    printf '%s\n' "${@:2}"
    cat
  } >"$1.toml"
}

# start_daemon NAME [WRAPPER...]: runs NAME.toml, and waits until it is ready. $PROGRAM may name another gcmcryptd.
start_daemon() {
  spawn "$1" "${@:2}" "${PROGRAM:-gcmcryptd}" -c "$1.toml"
  wait_until is_ready_or_dead "$1"
  logged "$1" 'ready: '
}
is_ready_or_dead() { logged "$1" 'ready: ' || has_exited "$1"; }

# control NAME reload|status [--json]
control() { gcmcryptd -c "$1.toml" "${@:2}"; }
# status_is NAME JQ-FILTER VALUE
status_is() { [[ $(control "$1" status --json | jq -c "$2") == "$3" ]]; }
await_status() { wait_until status_is "$@"; }

# http NAME PATH [CURL-OPTION...]
http() { curl -sS --max-time 20 --unix-socket "$1.metrics" "${@:3}" "http://localhost$2"; }
# metric_is NAME SERIES VALUE, with the series as in 'aborts_total{tunnel="t",reason="idle"}'.
metric_is() { http "$1" /metrics | grep -xF "gcmcrypt_$2 $3" >/dev/null; }
await_metric() { wait_until metric_is "$@"; }

descriptors() { find "/proc/${PIDS[$1]}/fd" -ignore_readdir_race -mindepth 1 | wc -l; }
has_descriptors() { (($(descriptors "$1") == $2)); }
# A daemon closes a control or metrics connection only after its client has gone.
has_no_request() { [[ $(ss -xpH state connected | grep -cE "$1\.(control|metrics) .*pid=${PIDS[$1]},") == 0 ]]; }
resident_kib() { awk '/^VmRSS/ { print $2 }' "/proc/${PIDS[$1]}/status"; }

# make_key NAME writes NAME.key and NAME.pub, which has the name after the key.
make_key() {
  gcmcrypt keygen -o "$1.key" 2>/dev/null
  echo "$(gcmcrypt pubkey "$1.key") $1" >"$1.pub"
}
make_shared_key() { gcmcrypt keygen --shared -o "$1.key" 2>/dev/null; }

# Sets the addresses of application -> CLIENT -> [RELAY ->] SERVER -> TARGET, and makes shared.key.
prepare_tunnel() {
  CLIENT=$(free_address) RELAY=$(free_address) SERVER=$(free_address) TARGET=$(free_address)
  make_shared_key shared
}

# Each starts a daemon of that name with one tunnel, "t", which is given any further lines.
start_server() { tunnel t server "$SERVER" "$TARGET" "$@" | configure server && start_daemon server; }
start_client() { tunnel t client "$CLIENT" "${VIA:-$SERVER}" "$@" | configure client && start_daemon client; }
start_both() { start_server "$@" && start_client "$@"; }

# app ARGUMENT...: see apps.py.
app() { python3 "$HELPERS/apps.py" "$@"; }
spawn_app() { spawn "$1" python3 "$HELPERS/apps.py" "${@:2}"; }

# start_service NAME ADDRESS ACTION...: an application that serves there, and logs in NAME.log.
start_service() {
  spawn_app "$1" serve "${@:2}"
  await_log "$1" '^listening'
}
start_target() { start_service target "$TARGET" "$@"; }

# start_relay [OPTION...]: see fault_relay.py. A client that is started afterwards goes through it.
start_relay() {
  spawn relay python3 "$HELPERS/fault_relay.py" "$RELAY" "$SERVER" "$@"
  await_log relay '^listening'
  VIA=$RELAY
}
