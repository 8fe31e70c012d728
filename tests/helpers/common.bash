# shellcheck shell=bash
# What every bats file loads: assertions, and a scratch directory to work in.

bats_require_minimum_version 1.5.0
BATS_LIB_PATH=${BATS_LIB_PATH:-/usr/lib/bats}
bats_load_library bats-support
bats_load_library bats-assert

PROJECT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
export PROJECT
export GCMCRYPT_BUILD=${GCMCRYPT_BUILD:-$PROJECT/build/release}
export GCMCRYPT_VECTORS=${GCMCRYPT_VECTORS:-$PROJECT/../shared/vectors}
PATH=$GCMCRYPT_BUILD/bin:$PATH
# Keeps every test away from the user's own keys.
export XDG_CONFIG_HOME=$BATS_RUN_TMPDIR/config

# A file with a setup of its own calls this first.
enter_scratch() {
  mkdir "$BATS_TEST_TMPDIR/scratch"
  cd "$BATS_TEST_TMPDIR/scratch" || return
}

setup() { enter_scratch; }

# Sets OLD to the folder of the previous release's programs. The first call builds them.
needs_previous_release() {
  local status=0
  OLD=$("$PROJECT/tests/compat/build-previous")/bin || status=$?
  ((status != 77)) || skip "the previous release is not in this checkout's history"
  export OLD
  return "$status"
}

is_sanitized() { grep -q '^GCMCRYPT_SANITIZERS:STRING=.' "$GCMCRYPT_BUILD/CMakeCache.txt"; }

# Sanitizers reserve terabytes of address space, and cannot run under qemu or valgrind.
skip_if_sanitized() {
  if is_sanitized; then skip "not possible in a sanitizer build"; fi
}

# ThreadSanitizer holds a signal back until a restarted read returns.
needs_prompt_signals() {
  if grep -q '^GCMCRYPT_SANITIZERS:STRING=thread' "$GCMCRYPT_BUILD/CMakeCache.txt"; then
    skip "ThreadSanitizer delays signals"
  fi
}

# Prints a port that is not in use, from below the range that the kernel hands out. The suites of one run
# claim theirs in one directory, since a port may stay unbound for long.
free_port() {
  local port
  while port=$((10000 + SRANDOM % 22000)); do
    grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 && continue
    mkdir "${GCMCRYPT_PORT_CLAIMS:-$BATS_RUN_TMPDIR}/port-$port" 2>/dev/null && break
  done
  echo "$port"
}

# wait_until COMMAND...: retries for up to 30 seconds.
wait_until() {
  local deadline=$((SECONDS + 30))
  until "$@"; do
    ((SECONDS < deadline)) || fail "still false after 30 seconds: $*" || return
    sleep 0.02
  done
}
