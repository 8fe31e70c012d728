#!/usr/bin/env bats
# encrypt --exec, verify, inspect, --range and --salvage.

load ../helpers/files

@test "a nightly dump goes to several readers, and verifies" {
  make_pair ops
  make_pair safe
  gcmcrypt encrypt -R ops.pub -R safe.pub -o db.gcm --exec -- sh -c 'seq 100000' --not-ours
  before=$(snapshot)
  run -0 gcmcrypt verify -k ops.key db.gcm
  assert_output ""
  assert_equal "$(snapshot)" "$before"
  gcmcrypt decrypt -k safe.key <db.gcm | cmp - <(seq 100000)
}

@test "a dump that died never looks good" {
  gcmcrypt encrypt -k key -o db.gcm --exec -- echo yesterday
  refuses 1 "exited with status 3" gcmcrypt encrypt -k key -f -o db.gcm --exec -- sh -c 'seq 100000; exit 3'
  refuses 1 "exited with status 1" gcmcrypt encrypt -k key -f -o db.gcm --exec -- sh -c 'exec >&-; sleep 0.2; false'
  # shellcheck disable=SC2016 # the inner shell expands $$
  refuses 1 "killed by signal 9" gcmcrypt encrypt -k key -f -o db.gcm --exec -- sh -c 'seq 9; kill -9 $$'
  refuses 1 "cannot run" gcmcrypt encrypt -k key -f -o db.gcm --exec -- no-such-program
  refuses 1 "already exists" gcmcrypt encrypt -k key -o db.gcm --exec -- touch started
  run -1 bash -c "gcmcrypt encrypt -k key --exec -- sh -c 'seq 100000; exit 3' >streamed.gcm"
  refuses 4 truncated gcmcrypt verify -k key streamed.gcm
}

@test "the command gets ordinary signals, and is stopped when its output cannot be kept" {
  signals=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
  assert_equal "$(gcmcrypt encrypt -k key --exec -- "${signals[@]}" | gcmcrypt decrypt -k key | cut -c 18-)" \
    "$("${signals[@]}" | cut -c 18-)"
  run -1 bash -c "ulimit -f 64; gcmcrypt encrypt -k key -o out --exec -- sh -c 'trap \"touch stopped; exit\" TERM
    head -c 1M /dev/zero; for i in \$(seq 300); do sleep 0.1; done' 2>/dev/null"
  wait_until test -e stopped
}

@test "inspect shows what a file is and, to its readers, who else can read it" {
  make_pair alice
  make_pair bob
  head -c 40000 /dev/zero >data
  gcmcrypt encrypt -k key -R alice.pub -R bob.pub --passphrase-file pass "${CHEAP[@]}" -a data
  run -0 gcmcrypt inspect --json data.gcm
  assert_equal "$(jq -c '.slots |= map(.type)' <<<"$output")" \
    '{"file":"data.gcm","version":1,"armored":true,"data_size":40000,"slots":["shared","passphrase","x25519","x25519","recipients"],"post_quantum":false}'
  assert_equal "$(gcmcrypt inspect -k bob.key --json <data.gcm | jq -r '.recipients[]')" "$(cat alice.pub bob.pub)"
  run -0 gcmcrypt inspect -k key data.gcm
  assert_line "  data size:  40000 bytes"
  assert_line --partial "memory: 64.0 KiB, passes: 1"
  assert_line "  recipient:  $(<alice.pub)"

  gcmcrypt encrypt -R alice.pub --hide-recipients -f data
  assert_equal "$(gcmcrypt inspect -k alice.key --json data.gcm | jq -c '[.recipients, .slots]')" '[null,[{"type":"x25519"}]]'
  refuses 3 "none of the given keys" gcmcrypt inspect -k bob.key data.gcm
}

@test "a range is the same from a file, a pipe and armor" {
  for size in $((3 * CHUNK)) 50000; do
    make_sealed "$size"
    gcmcrypt encrypt -k key -a -f -o armored.gcm data
    for range in 0 0:0 1:16383 16383:2 16384:16384 5:3K 32768:16384 49152 49999:5 1M:1 -0 -1 -20000:100 -1M:7; do
      read -r offset length < <(tr : ' ' <<<"$range" | numfmt --from=iec --field=-)
      [[ $range != -* ]] || offset=$((size + offset > 0 ? size + offset : 0))
      slice data "$offset" "${length:-1M}" >expected
      gcmcrypt decrypt -k key --range "$range" data.gcm >from-file
      gcmcrypt decrypt -k key --range "$range" < <(cat data.gcm) >from-pipe
      gcmcrypt decrypt -k key --range "$range" armored.gcm >from-armor
      for actual in from-*; do cmp expected "$actual"; done
    done
  done
}

@test "a range reads only the records that it needs" {
  make_sealed 20M
  traced -P "$PWD/data.gcm" -e trace=read,pread64 gcmcrypt decrypt -k key --range 10M:20K -o part data.gcm
  slice data 10M 20K | cmp - part
  assert [ "$(awk '/= [0-9]+$/ { total += $NF } END { print total }' ../trace)" -le $((3 * RECORD)) ]
}

@test "a range does not trust the file's length" {
  make_sealed $((4 * CHUNK))
  for size in $((START + 3 * RECORD)) $((START + 3 * RECORD + 16)) $((START + 3 * RECORD + 500)); do
    head -c "$size" data.gcm >cut.gcm
    for range in -10 -40000:1 0 49000:1K 1G; do
      refuses 4 truncated gcmcrypt decrypt -k key --range "$range" cut.gcm
      refuses 4 truncated bash -c "cat cut.gcm | gcmcrypt decrypt -k key --range $range -o out"
    done
    gcmcrypt decrypt -k key --range 100:20000 cut.gcm | cmp - <(slice data 100 20000)
  done
  flip data.gcm $((START + RECORD))
  refuses 4 "record at byte 16550" gcmcrypt decrypt -k key --range 16383:2 -o out data.gcm
  gcmcrypt decrypt -k key --range 0:16K <(cat data.gcm) | cmp - <(slice data 0 16K)
}

# zero_chunks NUMBER...: in `expected`.
zero_chunks() {
  for number; do dd if=/dev/zero of=expected bs="$CHUNK" seek="$number" count=1 conv=notrunc status=none; done
}

@test "salvage keeps all that verifies, and lists the gaps" {
  make_sealed 100000
  gcmcrypt decrypt -k key --salvage data.gcm | cmp - data
  for number in 1 2 4; do flip data.gcm $((START + number * RECORD + 77)); done
  cp data expected
  zero_chunks 1 2 4
  run -4 gcmcrypt decrypt -k key --salvage -o rescued data.gcm
  assert_line --index 0 --partial "lost 32768 bytes of data at offset 16384"
  assert_line --index 1 --partial "lost 16384 bytes of data at offset 65536"
  cmp expected rescued

  run -4 bash -c 'head -c 99000 data.gcm | gcmcrypt decrypt -k key --salvage >cut'
  assert_line --index 2 --partial "lost all data from offset 98304"
  head -c 98304 expected | cmp - cut
}

@test "salvage reads on past a bad sector" {
  make_sealed 100000
  cp data expected
  zero_chunks 2
  run -4 traced -P "$PWD/data.gcm" -e inject=pread64:error=EIO:when=3 gcmcrypt decrypt -k key --salvage -o rescued data.gcm
  cmp expected rescued
}

@test "salvage needs the header" {
  make_sealed 100000
  flip data.gcm 100
  refuses 4 "the header" gcmcrypt decrypt -k key --salvage -o rescued data.gcm
}

@test "salvage keeps what comes before a break in armor, and says what broke" {
  make_sealed 100000
  gcmcrypt encrypt -k key -a <data >armored
  run -4 bash -c 'cat armored armored | gcmcrypt decrypt -k key --salvage -o whole'
  assert_output --partial "second BEGIN"
  cmp data whole
  run -4 bash -c 'sed "1000s/./*/" armored | gcmcrypt decrypt -k key --salvage -o part'
  assert_output --partial "does not belong"
  slice data 0 32K | cmp - part
}
