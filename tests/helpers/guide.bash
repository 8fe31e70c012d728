# shellcheck shell=bash
# Follows docs/operating.md with server and client on one machine, and checks what it promises.
# Plain bash under `set -e`, since the VM test uses it too. The caller sets GUIDE, and may override the rest.

CONFIG=/etc/gcmcrypt
SERVER=db.example:7000
CLIENT=127.0.0.1:6432
METRICS=127.0.0.1:9464

# guide_block HEADING N [LANGUAGE]: the Nth block under that `## ` or `### ` heading. A section includes its
# subsections.
guide_block() {
  awk -v heading="$1" -v wanted="$2" -v fence="\`\`\`${3:-sh}" '
    /^```/ { fenced = !fenced; inside = level && $0 == fence && ++count == wanted; next }
    !fenced && /^###? / {
      if (length($1) <= level) level = 0
      if ($0 == $1 " " heading) level = length($1)
    }
    inside { print; found = 1 }
    END { exit !found }' "$GUIDE"
}

# follow HEADING N...: runs those blocks.
follow() {
  local number commands
  for number in "${@:2}"; do
    commands=$(guide_block "$1" "$number")
    bash -e -o pipefail -c "$commands"
  done
}

eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-30}))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "never became true: $*" >&2 && return 1; }
    sleep 0.1
  done
}

# exits CODE COMMAND...
exits() {
  local code=0
  "${@:2}" || code=$?
  ((code == $1)) || { echo "exit $code, not $1: ${*:2}" >&2 && return 1; }
}

# hold NAME COMMAND...: keeps a connection to the echo service open.
declare -gA held inputs
hold() {
  local input
  rm -f "$1.in"
  mkfifo "$1.in"
  exec {input}<>"$1.in"
  timeout 3600 "${@:2}" <&"$input" >"$1.out" 3>&- &
  held[$1]=$! inputs[$1]=$input
  echoes "$1"
}

echoes() {
  local word=$RANDOM$RANDOM
  echo "$word" >&"${inputs[$1]}"
  eventually grep -qsx "$word" "$1.out"
}

has_ended() { ! kill -0 "${held[$1]}" 2>/dev/null; }

carries_data() {
  head -c 1M /dev/urandom >sent
  socat -t 60 - "TCP:$CLIENT" <sent >received
  cmp sent received
}

probe() { gcmcrypt connect -k "$CONFIG/$1" --peer "$2" --probe "$SERVER"; }

first_tunnel() {
  follow "Write the configuration by hand" 1 2
  exits 3 probe web.key "$(<"$CONFIG/server.pub")"
  follow "Write the configuration by hand" 3
  carries_data
}

add_and_revoke_a_client() {
  local server
  server=$(<"$CONFIG/server.pub")
  hold web socat - "TCP:$CLIENT"
  follow "Add a client" 1 2
  hold laptop gcmcrypt connect -k "$CONFIG/laptop.key" --peer "$server" "$SERVER"

  # As an editor on Windows leaves it, and with the key a second time.
  echo "$(<"$CONFIG/laptop.pub") spare # old" >>"$CONFIG/clients.pub"
  sed -i 's/$/\r/' "$CONFIG/clients.pub"
  follow "Revoke a client" 1 >revoked
  grep '^db: removed peer laptop ' revoked
  grep -E '^db +laptop +1$' revoked
  grep 'aborted 1 connection$' revoked
  exits 3 wait "${held[laptop]}"
  exits 3 probe laptop.key "$server"
  echoes web
}

nobody_uses_the_old_key() { [[ -z $(follow "Rotate a key" 3) ]]; }

rotate_a_key() {
  local old
  old=$(<"$CONFIG/server.pub")
  follow "Rotate a key" 1
  echoes web
  probe web.key "$old"
  follow "Rotate a key" 3 | grep '^web gcm1'
  exits 1 follow "Rotate a key" 4
  follow "Rotate a key" 2
  carries_data
  echoes web
  follow "Rotate a key" 3 | grep '^web gcm1'
  kill "${held[web]}"
  eventually has_ended web
  hold web socat - "TCP:$CLIENT"
  eventually nobody_uses_the_old_key
  cp "$CONFIG"/{old.pub,new.pub,server.pub} .
  follow "Rotate a key" 4
  exits 3 probe web.key "$old"

  # The two machines share a directory here, so put back the client's files.
  cp old.pub new.pub server.pub "$CONFIG"
  follow "Rotate a key" 5
  # A step that is repeated by mistake destroys nothing.
  exits 1 follow "Rotate a key" 5
  [[ $(xargs <"$CONFIG/server.pub") == "$(gcmcrypt pubkey "$CONFIG/server.key")" ]]
  echoes web
  carries_data
}

usage_is() { [[ $(follow "Who used it" 2) == "$1" ]]; }

see_who_used_it() {
  follow "Who used it" 1 1
  carries_data
  carries_data
  eventually usage_is '{"peer":"web","connections":2,"sent":2097152,"received":2097152}'
}

upgrade_and_change_threads() {
  follow Upgrade 1 2 3
  gcmcryptd status --json | jq -e '.upgrades >= 2 and (.connections_by_thread | length) == 3'
  echoes web
  carries_data
}

read_the_metrics() {
  follow Alerts 1 >metrics
  grep -x ready metrics
  grep -x 'gcmcrypt_aborts_total{tunnel="db",reason="key_revoked"} [1-9]' metrics
  curl -fsS "http://$METRICS/metrics" | grep -x 'gcmcrypt_connections_active{tunnel="db"} [1-9]'
}
