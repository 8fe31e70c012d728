#!/usr/bin/env bats
# The commands of docs/backups.md, with the real tar, PostgreSQL, zstd, rclone, an S3 server and ssh.
# shellcheck disable=SC2016 # for other shells

load ../helpers/feeding
load ../helpers/postgres
load ../helpers/guide

DATABASE="A PostgreSQL database"

setup() {
  enter_scratch
  export GUIDE=$PROJECT/docs/backups.md RCLONE_CONFIG=$PWD/rclone.conf RCLONE_CACHE_DIR=$PWD/cache
  GUIDE=$PROJECT/docs/keys.md follow "Make keys for a team" 1 2>/dev/null
  follow Keys 1 2>/dev/null
  mkdir bin
  PATH=$PWD/bin:$PATH
  SERVERS=()
}

teardown() {
  local id
  for id in "${SERVERS[@]}"; do
    kill -s INT "$id" 2>/dev/null || continue
    wait "$id" || true
  done
  rm -rf "${POSTGRES_DATA:-}"
}

# As someone would paste it: with neither -e nor pipefail to cover for it.
paste_in() { bash -c "$(guide_block "$1" "$2")"; }

# serve COMMAND...
serve() {
  timeout 600 "$@" >>servers.log 2>&1 3>&- &
  SERVERS+=($!)
}

# The dump is 12 MB even when compressed, so that an upload has several parts.
start_database() {
  export PGPORT
  PGPORT=$(free_port)
  make_postgres "$PGPORT"
  serve "${POSTGRES[@]}"
  wait_until pg_isready -q
  createdb shop
  psql -q shop -c "create extension pgcrypto;
    create unlogged table orders as select n, gen_random_bytes(1000) from generate_series(1, 12000) n"
}

orders_in() { psql -At "$1" -c 'select count(*), sum(hashtext(orders::text)) from orders'; }

start_s3() {
  command -v current-rclone >/dev/null || skip "needs a current rclone: see CONTRIBUTING.md"
  S3_PORT=$(free_port)
  mkdir -p s3/backups
  ln -s "$(command -v current-rclone)" bin/rclone
  export RCLONE_RETRIES=1 RCLONE_LOW_LEVEL_RETRIES=1
  printf '%s\n' [store] type=s3 provider=Rclone "endpoint=http://127.0.0.1:$S3_PORT" access_key_id=test \
    secret_access_key=test >rclone.conf
  serve rclone serve s3 --addr "127.0.0.1:$S3_PORT" --auth-key test,test s3
  wait_until rclone -q lsd store:
}

# stand_in PROGRAM SCRIPT: runs it in place of the program, which it knows as $real.
stand_in() {
  rm -f "bin/$1"
  printf '#!/bin/bash\nreal=%s\n%s\n' "$(type -P "$1")" "$2" >"bin/$1"
  chmod +x "bin/$1"
}

@test "a home directory comes back faithfully, though a file changed meanwhile" {
  mkdir -p home/.config
  echo secret >home/.config/token
  chmod 640 home/.config/token
  ln home/.config/token home/hard
  ln -s .config/token home/soft
  truncate -s 100M home/sparse
  # tar exits 1 when it sees a file change, and a checkpoint is a sure moment to change one.
  head -c 1M /dev/urandom >home/live
  echo 'echo >>home/live' >change
  chmod +x change
  TAR_OPTIONS="--checkpoint=50 --checkpoint-action=exec=./change" run -0 follow "A home directory" 1 2
  assert_output --partial "file changed as we read it"

  diff -r --no-dereference --exclude=live home restored/home
  assert_equal "$(stat -c '%a %h' restored/home/hard)" "640 2"
  assert [ "$(stat -c %b restored/home/sparse)" -lt 100 ]
  refute grep -qa token home.tar.gcm

  mv offline.key my.key
  rm -r restored
  paste_in "A home directory" 2
  cmp home/hard restored/home/hard

  before=$(cksum home.tar.gcm)
  mv home gone
  run -1 paste_in "A home directory" 1
  assert_equal "$(cksum home.tar.gcm)" "$before"
  rm -r restored
  gcmcrypt encrypt -R readers.pub -f -o home.tar.gcm --exec -- tar --create gone
  run -5 paste_in "A home directory" 2
  assert_equal "$(ls restored)" ""
}

@test "a database goes to S3, changes its readers there, and comes back whole or not at all" {
  start_s3
  start_database
  paste_in "$DATABASE" 1
  gcmcrypt verify -k offline.key --from-file db.pub -R readers.pub s3/backups/shop.gcm

  make_pair joiner
  before=$(find . -type f | sort)
  TMPDIR=$PWD paste_in "$DATABASE" 3
  assert_equal "$(find . -type f | sort)" "$before"
  mv joiner.key my.key
  paste_in "$DATABASE" 2
  assert_equal "$(orders_in restored)" "$(orders_in shop)"
  assert_equal "$(orders_in shop | cut -d '|' -f 1)" 12000

  dropdb restored
  stand_in zstd '"$real" "$@" | head -c 5M; exit 1'
  run -1 paste_in "$DATABASE" 2
  assert_equal "$(psql -At restored -c "select count(*) from pg_tables where tablename = 'orders'")" 0
}

@test "whatever dies during a backup or a rekey, yesterday's object stays" {
  start_s3
  start_database
  paste_in "$DATABASE" 1
  yesterday=$(cksum <s3/backups/shop.gcm)
  # fails_harmlessly CODE BLOCK
  fails_harmlessly() {
    run "-$1" paste_in "$DATABASE" "$2"
    assert_equal "$(current-rclone cat store:backups/shop.gcm | cksum)" "$yesterday"
    rm -f bin/{pg_dump,zstd}
  }

  PGPORT=$(free_port) fails_harmlessly 1 1
  stand_in pg_dump '"$real" "$@" | { head -c 11M
    psql -qc "select pg_terminate_backend(pid) from pg_stat_activity where datname = \$\$shop\$\$" >&2; cat; }
    exit "${PIPESTATUS[0]}"'
  fails_harmlessly 1 1
  stand_in zstd '"$real" "$@" | head -c 11M; kill -s KILL $$'
  fails_harmlessly 1 1

  # The compressor's parent is the shell, whose parent is gcmcrypt.
  most='"$real" "$@" | head -c 11M; ours=$(ps -o ppid= $PPID); guard=$(pgrep -P $ours -x input-guard)'
  stand_in zstd "$most"'; kill -s KILL $ours'
  fails_harmlessly 137 1
  stand_in zstd "$most"'; shell=$(pgrep -P $guard); pgrep -P $shell >ids; kill -s STOP $ours $guard; kill -s KILL $ours $guard'
  paste_in "$DATABASE" 1 2>/dev/null 3>&- || true
  run -124 timeout 2 tail -s 0.1 --pid "$(<ids)" -f /dev/null
  kill "$(<ids)"
  wait_until all_have_ended
  assert_equal "$(cksum <s3/backups/shop.gcm)" "$yesterday"
  rm bin/zstd

  # Each connection is cut once it has carried 3 MB in either direction.
  cutter=$(free_port)
  serve socat "TCP-LISTEN:$cutter,bind=127.0.0.1,fork,reuseaddr,readbytes=3000000" "TCP:127.0.0.1:$S3_PORT,readbytes=3000000"
  cut=http://127.0.0.1:$cutter
  wait_until rclone -q lsd --s3-endpoint "$cut" store:
  stand_in rclone "exec current-rclone --s3-endpoint $cut \"\$@\""
  fails_harmlessly 1 1
  make_pair joiner
  stand_in rclone "[[ \$1 != cat ]] || set -- --s3-endpoint $cut \"\$@\"; exec current-rclone \"\$@\""
  fails_harmlessly 4 3
  run -1 grep -f joiner.pub readers.pub
}

@test "over ssh, the old file stays until the new one is whole" {
  port=$(free_port)
  mkdir far
  for name in host user; do ssh-keygen -q -t ed25519 -N '' -f $name; done
  ((EUID != 0)) || mkdir -p /run/sshd
  serve /usr/sbin/sshd -D -e -f /dev/null -h "$PWD/host" -o "ListenAddress 127.0.0.1:$port" -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/user.pub" -o StrictModes=no -o PermitUserRC=no \
    -o "ForceCommand cd $PWD/far && eval \"\$SSH_ORIGINAL_COMMAND\""
  wait_until grep -q listening servers.log
  echo "[127.0.0.1]:$port $(<host.pub)" >known_hosts
  stand_in ssh 'exec "$real" -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o HostName=127.0.0.1 \
    -o UserKnownHostsFile=known_hosts -p '"$port"' "$@"'
  heading="A store that is reached over SSH"

  stand_in pg_dump 'seq 100000'
  paste_in "$heading" 1
  assert_equal "$(ls far)" shop.gcm
  stand_in pg_dump 'head -c 3M /dev/urandom; until [ -s far/*.part ]; do sleep 0.1; done; exit 1'
  run -1 paste_in "$heading" 1
  gcmcrypt decrypt -k my.key <far/shop.gcm | zstd -d | cmp - <(seq 100000)
}

@test "keys that were moved away are never made anew, and the offline one opens the first backup" {
  mkdir away home
  mv ./*.key away
  rm readers.pub laptop.pub
  paste_in Keys 1
  assert_equal "$(echo ./*.key)" ./laptop.key
  paste_in "A home directory" 1
  cp away/offline.key .
  paste_in "A home directory" 3
  cp away/colleague.key offline.key
  run -3 paste_in "A home directory" 3

  cat colleague.pub >>readers.pub
  paste_in Keys 1
  grep -f colleague.pub readers.pub
  rm readers.pub offline.pub
  run ! paste_in Keys 1
  refute [ -e readers.pub ]
}

@test "a home directory that is a link is backed up with its files" {
  mkdir elsewhere
  echo text >elsewhere/file
  ln -s elsewhere home
  follow "A home directory" 1 2
  assert_equal "$(<restored/home/file)" text
}

@test "a remote that writes in place keeps its file until the new one is whole" {
  export RCLONE_SIZE_ONLY=true # as where there are no mtimes
  printf '%s\n' [store] type=local >rclone.conf
  head -c 3M /dev/urandom >dump
  stand_in pg_dump 'cat dump'
  paste_in "$DATABASE" 1
  head -c 3M /dev/urandom >dump
  paste_in "$DATABASE" 1
  stand_in pg_dump 'head -c 9M /dev/urandom; exit 1'
  run -1 paste_in "$DATABASE" 1

  make_pair joiner
  printf '# the end' >>readers.pub
  iconv -t UTF-16 joiner.pub >wide
  mv wide joiner.pub
  paste_in "$DATABASE" 3
  gcmcrypt decrypt -k joiner.key --from-file db.pub -R readers.pub <backups/shop.gcm | zstd -d | cmp - dump
  gcmcrypt encrypt -R readers.pub <dump | gcmcrypt verify -k joiner.key
}

@test "the uploads that --help shows replace a file only with a whole one" {
  printf '%s\n' [s3] type=local >rclone.conf
  example() { gcmcrypt "$1" --help | grep -A1 '\\$' | sed "s/gcm1\.\.\./$(<laptop.pub)/"; }
  head -c 3M /dev/urandom >db
  bash -c "$(example encrypt && example rekey)"
  gcmcrypt decrypt -k laptop.key <db.gcm | cmp - db
  truncate -s -1 db.gcm
  before=$(cksum db.gcm)
  run -4 bash -c "$(example rekey)"
  assert_equal "$(cksum db.gcm)" "$before"
}

@test "the nightly check fails for a backup that is planted or missing" {
  heading="Check last night's backup"
  echo dump | gcmcrypt encrypt -R readers.pub --sender db.key -o shop.gcm
  follow "$heading" 1
  echo planted | gcmcrypt encrypt -R readers.pub -f -o shop.gcm
  run -5 follow "$heading" 1
  rm shop.gcm
  run -5 follow "$heading" 1
}

@test "no part of a damaged image reaches the disk" {
  head -c 1M /dev/zero | gcmcrypt encrypt -R readers.pub --sender laptop.key | head -c -1 >disk.img.gcm
  guide_block "Image a disk" 2 | sed 's|/dev/sdY|/dev/fd/5|' >script
  run -4 bash script 5>disk
  assert [ ! -s disk ]
}
