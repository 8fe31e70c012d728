# shellcheck shell=bash
# For the tests of who can read a file.

load ../helpers/files

# make_key NAME KIND: NAME.key and NAME.pub, of the kind x25519, pq, ssh or age-pq.
make_key() {
  case $2 in
  x25519) make_pair "$1" ;;
  pq)
    gcmcrypt keygen --pq -o "$1.key" 2>/dev/null
    gcmcrypt pubkey "$1.key" >"$1.pub"
    ;;
  ssh)
    ssh-keygen -q -t ed25519 -N "" -C "$1@host" -f "$1.key"
    mv "$1.key.pub" "$1.pub"
    ;;
  age-pq)
    install -m 600 "$PROJECT/tests/samples/age-1.3/post-quantum.key" "$1.key"
    sed -n 's/^# public key: //p' "$1.key" >"$1.pub"
    ;;
  esac
}

# opens FILE NAME...: each NAME.key opens it.
opens() {
  local name
  for name in "${@:2}"; do gcmcrypt verify -k "$name.key" "$1" || return; done
}

# shut_out FILE NAME
shut_out() { run -3 gcmcrypt verify -k "$2.key" "$1"; }

slot_types() { gcmcrypt inspect --json "$1" | jq -r '[.slots[].type] | join(" ")'; }
