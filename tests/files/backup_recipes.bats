#!/usr/bin/env bats
# The commands of docs/backups.md, with the real tar, PostgreSQL and age.
# shellcheck disable=SC2016 # a file name that looks like shell text

load ../helpers/files
load ../helpers/postgres
load ../helpers/guide

setup() {
  enter_scratch
  export GUIDE=$PROJECT/docs/backups.md
  follow Keys 1 2>/dev/null
}

teardown() {
  if [[ ${SERVER_ID:-} ]]; then
    kill -s QUIT "$SERVER_ID"
    wait "$SERVER_ID" || true
    rm -rf "$POSTGRES_DATA"
  fi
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
  gcmcrypt encrypt -R my.pub -o planted.gcm --exec -- tar --create home
  refuses 5 planted.gcm gcmcrypt decrypt -k my.key --from-file laptop.pub planted.gcm --exec -- touch started
}

@test "a PostgreSQL dump is restored whole, or not at all" {
  export PGPORT
  PGPORT=$(free_port)
  make_postgres "$PGPORT"
  "${POSTGRES[@]}" 2>postgres.log 3>&- &
  SERVER_ID=$!
  wait_until pg_isready -q
  createdb shop
  psql -q shop -c 'create table orders as select n, md5(n::text) from generate_series(1, 50000) n'

  follow "A PostgreSQL database" 1 2
  assert_equal "$(psql -At restored -c 'select count(*) from orders')" 50000

  createdb half
  head -c 1M shop.sql.gcm >cut.gcm
  restore=(psql --quiet --single-transaction --file - half)
  run -4 gcmcrypt decrypt -k my.key cut.gcm --exec -- "${restore[@]}"
  run -4 gcmcrypt decrypt -k my.key --exec -- "${restore[@]}" < <(cat cut.gcm)
  assert_equal "$(psql -At half -c "select count(*) from pg_tables where tablename = 'orders'")" 0
}

@test "a tree of age files moves over, and one that is damaged stays" {
  age-keygen -o age.key 2>/dev/null
  mkdir -p archive/2020
  head -c 200K /dev/urandom >data
  age -e -i age.key -o 'archive/2020/it'\''s $(here).age' data
  age -e -i age.key data | head -c 100K >archive/cut.age
  refuses 4 "--exec -- age -d" gcmcrypt decrypt -k age.key -o out archive/cut.age

  run -0 follow "A tree of age files" 1
  assert_equal "$(find archive -type f | sort)" $'archive/2020/it\'s $(here).gcm\narchive/cut.age'
  cat archive/2020/*.gcm | gcmcrypt decrypt -k age.key | cmp - data
}
