# shellcheck shell=bash
# For the tests of the file commands. `run` mixes stdout and stderr in $output.

load ../helpers/common
PATH=${GCMCRYPT_FILE_PROGRAMS:+$GCMCRYPT_FILE_PROGRAMS:}$PATH

export CHUNK=16384 RECORD=16400
export START=150 # where record 0 stands in a file with one shared key
export CHEAP=(--kdf-memory 64K --kdf-passes 1)

# Leaves a shared key in `key` and a passphrase in `pass`.
setup() {
  enter_scratch
  gcmcrypt keygen --shared -o key
  echo "correct horse" >pass
}

# make_pair NAME: an X25519 key in NAME.key, and its public half in NAME.pub.
make_pair() {
  gcmcrypt keygen -o "$1.key" 2>/dev/null
  gcmcrypt pubkey "$1.key" >"$1.pub"
}

# make_sealed SIZE: random `data`, and `data.gcm` under `key`.
make_sealed() {
  head -c "$1" /dev/urandom >data
  gcmcrypt encrypt -k key -f data
}

# slice FILE OFFSET LENGTH
slice() { dd if="$1" iflag=skip_bytes,count_bytes skip="$2" count="$3" bs=64K status=none; }

# flip FILE OFFSET: inverts one bit.
flip() {
  local byte
  byte=$(slice "$1" "$2" 1 | od -An -tu1)
  printf '%b' "\\x$(printf %02x $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# Names and contents of all that is under the current directory.
snapshot() {
  find . | sort
  find . -type f -exec cksum {} + | sort
}

# refuses CODE MESSAGE COMMAND...: it exits so, says so in a line and at most a hint, and changes no file.
refuses() {
  local code=$1 message=$2 before
  shift 2
  before=$(snapshot)
  run "$@"
  assert_failure "$code"
  assert_output --partial -- "$message"
  # shellcheck disable=SC2154 # set by run
  assert_equal "$(grep -c -v -e '^hint: ' -e '^gcmcrypt: warning: ' <<<"$output")" 1
  assert_equal "$(snapshot)" "$before"
}

# traced STRACE-ARGUMENT...: LeakSanitizer cannot work under a tracer.
traced() { ASAN_OPTIONS=detect_leaks=0 strace -f -qq -o "$BATS_TEST_TMPDIR/trace" "$@"; }

# pause_at CALL N COMMAND...: starts it in the background, and returns once its Nth such call has stopped it.
pause_at() {
  traced -e "trace=$1" -e "inject=$1:signal=STOP:when=$2" "${@:3}" 2>errors 3>&- &
  wait_until grep -qs 'stopped by SIGSTOP' "$BATS_TEST_TMPDIR/trace"
}

# resume_to_fail MESSAGE
resume_to_fail() {
  local code=0
  kill -s CONT "$(awk '{ print $1; exit }' "$BATS_TEST_TMPDIR/trace")"
  wait $! || code=$?
  assert_equal "$code" 1
  grep -q "$1" errors
}

on_terminal() { python3 "$PROJECT/tests/helpers/terminal.py" "$@"; }
