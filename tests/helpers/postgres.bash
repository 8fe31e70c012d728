# shellcheck shell=bash
# A PostgreSQL of a test's own, which trusts everybody. Plain bash, since the VM test uses it too.

PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
export PGUSER=test PGDATABASE=postgres PGHOST=127.0.0.1 PGSSLMODE=disable

# make_postgres PORT: makes a cluster in a new directory, $POSTGRES_DATA, which the caller removes. Sets POSTGRES
# to the command that serves it on loopback, in the foreground. It dies with its parent.
make_postgres() {
  local as_owner=()
  # Not below a test's own directory, which only its user can enter: PostgreSQL refuses to run as root.
  POSTGRES_DATA=$(mktemp -d /tmp/gcmcrypt-postgres.XXXXXX)
  if ((EUID == 0)); then
    chown nobody "$POSTGRES_DATA"
    as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups --pdeathsig QUIT)
  fi
  as_owner+=(env -C "$POSTGRES_DATA")
  "${as_owner[@]}" initdb -D . -U "$PGUSER" -A trust --no-sync --no-locale --wal-segsize 1 >/dev/null
  # shellcheck disable=SC2034 # for the caller
  POSTGRES=("${as_owner[@]}" postgres -D . -h 127.0.0.1 -p "$1" -k '' -F -c shared_buffers=8MB -c shared_memory_type=mmap
    -c dynamic_shared_memory_type=mmap -c wal_keep_size=256MB)
}
