#!/usr/bin/env bats
# The output rules: what may be replaced, and what a failure leaves.

load ../helpers/files

@test "names follow the suffix, and plaintext is private" {
  umask 022
  echo text >data
  touch -d '2001-02-03 04:05:06.789' data
  gcmcrypt encrypt -k key data
  mv data original
  gcmcrypt decrypt -k key data.gcm
  cmp data original
  assert_equal "$(stat -c %a data.gcm data)" $'644\n600'
  assert_equal "$(stat -c %y data.gcm data | uniq)" "$(stat -c %y original)"
  mv data.gcm renamed
  refuses 2 "name the output with -o" gcmcrypt decrypt -k key renamed
}

@test "an existing file is replaced only with -f" {
  make_sealed 100
  echo precious >out
  refuses 1 "already exists" gcmcrypt decrypt -k key -o out data.gcm
  gcmcrypt decrypt -k key -f -o out data.gcm
  cmp out data
  assert_equal "$(find . -name '.*.tmp')" ""
}

@test "an output that appears meanwhile is not replaced" {
  race() { { head -c 4M /dev/zero && echo precious >out; } | gcmcrypt encrypt -k key -o out; }
  run -1 race
  assert_equal "$(<out)" precious
}

@test "an input, key or passphrase file is never the output, under any name" {
  make_sealed 100
  make_pair alice
  for file in data key pass alice.pub; do
    ln "$file" "hard-$file"
    ln -s "$file" "soft-$file"
    for name in "$file" "hard-$file" "soft-$file"; do
      refuses 2 "never replaced" gcmcrypt encrypt -k key -R alice.pub --passphrase-file pass "${CHEAP[@]}" -f -o "$name" data
    done
  done
  refuses 2 "never replaced" bash -c 'gcmcrypt encrypt -k key -f -o data <data'
  refuses 2 "never replaced" bash -c 'gcmcrypt encrypt -k key -o - data >>data'
  refuses 2 "never replaced" bash -c 'gcmcrypt decrypt -k key --passphrase-fd 5 -f -o pass data.gcm 5<pass'
  cp data.gcm key.gcm
  refuses 2 "never replaced" gcmcrypt decrypt -k key -f key.gcm
}

@test "a wrong key or a cut file leaves the old output" {
  make_sealed 100000
  gcmcrypt keygen --shared -o other
  refuses 3 "none of the given keys" gcmcrypt decrypt -k other -f data.gcm
  truncate -s 50000 data.gcm
  refuses 4 truncated gcmcrypt decrypt -k key -f data.gcm
}

@test "a failed write is exit 1" {
  make_sealed 3M
  refuses 1 "No space left" gcmcrypt decrypt -k key -o /dev/full data.gcm
  refuses 1 "File too large" bash -c 'ulimit -f 1024; gcmcrypt decrypt -k key -f data.gcm'
  refuses 1 "Broken pipe" bash -c 'set -o pipefail; gcmcrypt decrypt -k key <data.gcm | true'
  refuses 1 "Bad file descriptor" bash -c 'gcmcrypt decrypt -k key <data.gcm >&-'
  refuses 1 "Bad file descriptor" bash -c 'gcmcrypt encrypt -k key -o out <&-'
  refuses 1 "No space left" bash -c 'gcmcrypt --version >/dev/full'
}

@test "a full disk is exit 1, and leaves the old output" {
  unshare -rm true || skip "cannot make a mount namespace"
  make_sealed 3M
  mkdir small
  # shellcheck disable=SC2016 # for the inner shell
  run -1 unshare -rm bash -c 'mount -t tmpfs -o size=1m tmpfs small && echo old >small/out &&
    gcmcrypt decrypt -k key -f -o small/out data.gcm; code=$?; ls -A small; cat small/out; exit $code'
  assert_line --index 0 --partial "No space left"
  assert_equal "${lines[*]:2}" "out old"
}

# interrupt SIGNAL [WRAPPER...]: sends it while `out` is half written.
interrupt() {
  needs_prompt_signals
  local signal=$1 job code=0
  shift
  rm -f ../feed
  mkfifo ../feed
  # shellcheck disable=SC2016 # the inner shell expands $$
  "$@" env --default-signal bash -c 'echo $$ >../pid; exec gcmcrypt encrypt -k key -f -o "$PWD/out" ../feed' 3>&- &
  job=$!
  exec 4>../feed
  head -c 4M /dev/zero >&4
  find . -name '.*.tmp' >../temporary
  kill -s "$signal" "$(<../pid)"
  wait "$job" || code=$?
  exec 4>&-
  assert_equal "$code" $((128 + $(kill -l "$signal")))
}

@test "a signal, even SIGKILL, leaves nothing new and the old output whole" {
  echo precious >out
  before=$(snapshot)
  for signal in INT TERM HUP KILL; do
    interrupt "$signal"
    assert_equal "$(snapshot)" "$before"
  done
}

@test "without unnamed files, a signal removes the temporary one" {
  echo precious >out
  before=$(snapshot)
  interrupt TERM traced -P "$PWD" -e inject=openat:error=EOPNOTSUPP
  assert [ -s ../temporary ]
  assert_equal "$(snapshot)" "$before"
}

@test "FIFOs, devices and descriptors are written directly" {
  make_sealed 100000
  mkfifo fifo
  cat fifo >through-fifo 3>&- &
  gcmcrypt decrypt -k key -o fifo data.gcm
  wait $!
  cmp through-fifo data
  gcmcrypt decrypt -k key --sync -o /dev/null data.gcm
  assert [ -p fifo -a -c /dev/null ]
  echo first >log
  gcmcrypt decrypt -k key -o /dev/stdout data.gcm >>log
  gcmcrypt decrypt -k key -o /dev/fd/5 data.gcm 5>>log
  cat <(echo first) data data | cmp - log
}

@test "a link is written through only where -o names it" {
  make_sealed 100
  echo precious >target
  ln -sf target data
  gcmcrypt decrypt -k key -f data.gcm
  assert [ ! -L data ]
  assert_equal "$(<target)" precious
  ln -s target link
  gcmcrypt decrypt -k key -f -o link data.gcm
  assert [ -L link ]
  cmp target data
}

@test "a FIFO or a device is written only where -o names it" {
  make_sealed 100
  gcmcrypt cbc encrypt --passphrase-file pass data
  mkdir out
  mkfifo fifo
  while read -r name arguments; do
    read -ra words <<<"$arguments --output-dir out"
    mkfifo "out/$name"
    refuses 1 "special file" timeout 60 gcmcrypt "${words[@]}" -f
    for target in /dev/null ../fifo; do
      ln -sf "$target" "out/$name"
      refuses 1 "already exists" timeout 60 gcmcrypt "${words[@]}"
      timeout 60 gcmcrypt "${words[@]}" -f
      assert [ -s "out/$name" -a ! -L "out/$name" ]
    done
    rm "out/$name"
  done <<'END'
data.gcm encrypt -k key data
data decrypt -k key data.gcm
data.enc cbc encrypt --passphrase-file pass data
data cbc decrypt --passphrase-file pass data.enc
END
}

@test "the file and then its directory are synced for keys, replacing, removing and --sync, and only then" {
  calls() {
    traced -e trace=fsync,linkat,renameat2,unlink,unlinkat gcmcrypt "$@" 2>/dev/null
    sed -nE '/tsan.rodata/d; s/^[0-9]+ +(fsync|link|rename|unlink).*/\1/p' ../trace | xargs
  }
  echo text >data
  assert_equal "$(calls encrypt -k key data)" "link"
  assert_equal "$(calls keygen -o new.key)" "fsync link fsync fsync"
  assert_equal "$(calls encrypt -k key --sync -o synced data)" "fsync link fsync fsync"
  assert_equal "$(calls encrypt -k key -f data)" "fsync link rename fsync fsync unlink fsync"
  assert_equal "$(calls encrypt -k key --remove -o moved data)" "fsync link fsync fsync rename unlink fsync"
}

@test "a missing input, a directory and a missing output directory are exit 1" {
  mkdir folder
  refuses 1 "missing: cannot open" gcmcrypt encrypt -k key missing
  refuses 1 "use --recursive" gcmcrypt encrypt -k key folder
  refuses 1 "use --output-dir" gcmcrypt encrypt -k key -f -o folder pass
  refuses 1 "nowhere/out: cannot create" gcmcrypt encrypt -k key -o nowhere/out pass
}

@test "misuse is exit 2" {
  while IFS='|' read -r message arguments; do
    read -ra words <<<"$arguments"
    refuses 2 "$message" gcmcrypt "${words[@]}"
  done <<'END'
no command given|
unknown command|scramble
unknown option --fast|encrypt -k key --fast pass
--key|encrypt pass -k
has no value|encrypt -k key -f --output= pass
--output|encrypt -k key -o a -o b pass
many files|encrypt -k key -o out pass key
either -o or|encrypt -k key -o a --output-dir b pass
after --|encrypt -k key -o out --exec echo -f
needs a name|encrypt -k key /dev/null
whole number|encrypt -k key -j many pass
--remove needs named|encrypt -k key --remove
regular file|encrypt -k key --remove -o /dev/null pass
does not go with|decrypt -k key --remove --salvage -o out pass
not a size|decrypt -k key --range 1X pass
not a size|decrypt -k key --range 99999999999T pass
unknown operation|bench rot13
END
  refuses 2 GCMCRYPT_KERNEL env GCMCRYPT_KERNEL=nonesuch gcmcrypt encrypt -k key pass key
}

@test "every command has help with examples" {
  for command in "" keygen pubkey encrypt decrypt verify inspect rekey bench; do
    run -0 gcmcrypt ${command:+"$command"} --help
    assert_line "Examples:"
  done
}

@test "bench prints its figures as JSON" {
  run -0 env GCMCRYPT_KERNEL=portable gcmcrypt bench --json --size 1K gcm-open ctr
  jq -e 'map(del(.gb_per_s)) == (["gcm-open", "ctr"] | map({kernel: "portable", operation: ., bytes: 1024}))
    and all(.gb_per_s > 0)' <<<"$output"
}
