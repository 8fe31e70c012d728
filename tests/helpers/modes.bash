# shellcheck shell=bash
# Relays, agents and lists of addresses. Load it after helpers/tunnel.

# toml_list WORD...
toml_list() { jq -cn '$ARGS.positional' --args "$@"; }

# serve NAME MODE [LINE...]: starts a daemon of that name with one tunnel, "t".
serve() {
  table t "${@:2}" | configure "$1"
  start_daemon "$1"
}

# Applications call $CLIENT, agents dial $SERVER, and the target is $TARGET.
start_relay_daemon() { serve relay relay "listen = \"$SERVER\"" "expose = \"$CLIENT\"" "$@"; }
# start_agent NAME TARGET [LINE...]
start_agent() { serve "$1" agent "relay = \"$SERVER\"" "connect = \"$2\"" "${@:3}"; }

# start_echo NAME ADDRESS
start_echo() { start_service "$1" "$2" echo; }

await_spares() { await_status "$1" '.tunnels[0].spares' "$2"; }
accepted_by() { grep -c '^accepted' "$1.log" || true; }

# echoes [ADDRESS [SIZE]]: whether one connection gets back all that it sends.
echoes() { [[ $(app call "${1:-$CLIENT}" "swap=${2:-1000}" 2>/dev/null) == "eof after ${2:-1000} bytes" ]]; }

# crowd_echoes COUNT: the same for so many at once.
crowd_echoes() {
  app crowd "$CLIENT" "$1" send=100 end read >crowd.out
  assert_equal "$(grep -c '^eof after 100 bytes' crowd.out)" "$1"
}

# has_warned NAME: about any connection or spare.
has_warned() { logged "$1" 'warning: t: (spare|[0-9])'; }
