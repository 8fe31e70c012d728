# shellcheck shell=bash
# Long sessions of real programs, for an upgrade to happen under: pgbench, a replication stream, and ssh.
# Plain bash under `set -e`, in a scratch directory. Load helpers/guide and helpers/postgres too.

declare -gA held

# start_services DATABASE-PORT SSH-PORT
start_services() {
  make_postgres "$1"
  "${POSTGRES[@]}" >postgres.out 2>&1 3>&- &
  held[postgres]=$!
  ssh-keygen -q -t ed25519 -N '' -f host
  ssh-keygen -q -t ed25519 -N '' -f user
  # Run by root, sshd wants this directory, which Debian makes only when it starts the service.
  ((EUID != 0)) || mkdir -p /run/sshd
  timeout 3600 /usr/sbin/sshd -D -e -f /dev/null -h "$PWD/host" -o "ListenAddress 127.0.0.1:$2" -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/user.pub" -o StrictModes=no -o PermitUserRC=no 2>sshd.out 3>&- &
  held[sshd]=$!
  eventually grep -qs listening sshd.out
  eventually pg_isready -q -p "$1"
  psql -q -p "$1" -c 'create table events (n serial)'
}

ask_database() { psql -At -p "$DATABASE_PORT" -c "$1"; }
has_events() { (($(ask_database 'select count(*) from events') >= $1)); }
# Of those that began before the file `sessions.began`.
count_sessions() {
  ask_database "select count(*) from pg_stat_activity where application_name = '$1' and state is not null and
    backend_start < '$(<sessions.began)'"
}
has_replicated() { [[ $(ask_database "select write_lsn >= '$1' from pg_stat_replication") == t ]]; }

# start_sessions DATABASE-PORT SSH-PORT: through a tunnel. One pgbench keeps its two connections, and the other
# makes a new one for each transaction. Each exits at the first that is lost or refused.
start_sessions() {
  DATABASE_PORT=$1
  echo 'insert into events default values;' >insert.sql
  local bench=(timeout 3600 pgbench -n -p "$1" -f insert.sql -T 3600)
  PGAPPNAME=steady "${bench[@]}" -c 2 -R 100 >steady.out 2>&1 3>&- &
  held[steady]=$!
  PGAPPNAME=newcomers "${bench[@]}" -C -R "${NEWCOMERS_RATE:-20}" >newcomers.out 2>&1 3>&- &
  held[newcomers]=$!
  mkdir wal
  timeout 3600 pg_receivewal -p "$1" -D wal --no-loop --synchronous >receivewal.out 2>&1 3>&- &
  held[receivewal]=$!
  echo "[127.0.0.1]:$2 $(<host.pub)" >known_hosts
  hold ssh ssh -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
    -p "$2" 127.0.0.1 cat
  echo infinity >sessions.began
  eventually has_both_steady_sessions
  eventually has_replicated 0/1
  ask_database 'select now()' >sessions.began
}
has_both_steady_sessions() { [[ $(count_sessions steady) == 2 ]]; }

# The very sessions that start_sessions began still make progress.
check_sessions() {
  eventually has_events $(($(ask_database 'select count(*) from events') + 20))
  eventually has_replicated "$(ask_database 'select pg_current_wal_lsn()')"
  echoes ssh
  has_both_steady_sessions
  [[ $(count_sessions pg_receivewal) == 1 ]]
  kill -0 "${held[newcomers]}"
  exits 1 grep -i error steady.out newcomers.out receivewal.out
}

stop_sessions() {
  local name
  for name in steady newcomers receivewal ssh sshd postgres; do
    [[ ${held[$name]:-} ]] || continue
    kill "${held[$name]}" 2>/dev/null || true
    wait "${held[$name]}" || true
    unset "held[$name]"
  done
  rm -rf "${POSTGRES_DATA:-}"
}
