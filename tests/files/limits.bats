#!/usr/bin/env bats
# Input past the limits in gcmcrypt(1) is refused without being swallowed.

load ../helpers/files

# capped SCRIPT: with 1 GiB of address space, and 10 seconds of CPU for each process.
capped() { bash -c "ulimit -v $((1 << 20)) -t 10; $1"; }

@test "endless keys, passphrases and configuration are exit 2" {
  skip_if_sanitized
  for endless in /dev/zero /dev/urandom '<(yes "# comment" 2>&-)'; do
    for option in -k -R --passphrase-file; do
      refuses 2 "4 MiB" capped "gcmcrypt encrypt $option $endless pass"
    done
    refuses 2 "4 MiB" capped "gcmcrypt keygen --shared --import $endless"
    refuses 2 "4 MiB" capped "gcmcrypt cbc encrypt --passphrase-file $endless pass"
    refuses 2 "1 MiB" capped "gcmcryptd -c $endless check"
  done
  refuses 2 "too long" capped "gcmcrypt encrypt --passphrase-fd 5 pass 5< <(tr '\0' x </dev/zero 2>&-)"
}

@test "endless text and endless headers are exit 4" {
  skip_if_sanitized
  magic='\x89GCM\r\n\x1a\n\x01'
  while IFS='|' read -r message producer; do
    refuses 4 "$message" capped "{ $producer; } 2>&- | gcmcrypt decrypt -k key"
  done <<END
first 64 KiB|cat /dev/zero
first 64 KiB|yes ''
first 64 KiB|printf '\xff\xfe'; cat /dev/zero
1 to 1024|printf '$magic\xff\xff'; cat /dev/zero
2 MiB|printf '$magic\x04\x00'; tr '\0' '\377' </dev/zero
END
}

@test "an Argon2 cost that is over the limit or the memory is refused" {
  skip_if_sanitized
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -o data.gcm pass
  flip data.gcm 18
  refuses 2 "--allow-costly-kdf" capped "gcmcrypt decrypt --passphrase-file pass data.gcm"
  refuses 1 "memory that Argon2 needs" capped "gcmcrypt decrypt --passphrase-file pass --allow-costly-kdf data.gcm"
}

@test "a file full of keys is refused for its slots" {
  skip_if_sanitized
  python3 -B -c 'import os, sys; sys.path.insert(0, sys.argv[1]); from file_format import bech32
for _ in range(1100): print(bech32("GCM-SHARED-KEY-", os.urandom(32)))' "$PROJECT/tests/interop" >many.key
  refuses 2 "1 to 1024" capped "gcmcrypt encrypt -k many.key pass"
}

@test "511 post-quantum readers and a shared key fit, and 513 do not" {
  skip_if_sanitized
  for n in {1..513}; do gcmcrypt keygen --pq -o "$n.pq" 2>/dev/null; done
  cat ./*.pq >all.key
  gcmcrypt pubkey all.key >all.pub
  refuses 2 "1 to 1024" capped "gcmcrypt encrypt -R all.pub pass"
  capped "gcmcrypt encrypt -k key -R <(head -511 all.pub) pass; gcmcrypt verify -k all.key pass.gcm"
}

@test "a tree opens though more runs wrote it than a reader remembers" {
  skip_if_sanitized
  gcmcrypt keygen --pq -o pq.key 2>/dev/null
  mkdir first
  for n in {1..1100}; do gcmcrypt encrypt -k pq.key -o "first/$n.gcm" <<<"$n"; done
  cp -r first again
  capped "gcmcrypt decrypt -k pq.key --recursive first again"
  cat {first,again}/{1..1100} | cmp - <(seq 1100 && seq 1100)
}

@test "a plugin's name that is too long is refused" {
  skip_if_sanitized
  recipient() {
    python3 -B -c 'import sys; sys.path.insert(0, sys.argv[1]); from file_format import bech32
print(bech32("age1" + "n" * int(sys.argv[2]), bytes(32)))' "$PROJECT/tests/interop" "$@" >token.pub
  }
  recipient 244
  refuses 1 "this plugin is not installed" capped "gcmcrypt encrypt -R token.pub pass"
  recipient 245
  refuses 2 "token.pub: line 1" capped "gcmcrypt encrypt -R token.pub pass"
}

@test "variables without end are refused, and the most that fit are read at once" {
  skip_if_sanitized
  start='gcmcrypt encrypt -k key 2>&- | gcmcrypt decrypt -k key --exec-env -- printenv A'
  refuses 2 "too large" capped "yes A=1 2>&- | $start"
  run -0 capped "yes A=1 | head -c 1M | $start"
  assert_output 1
  refuses 1 "too long" capped "seq -f A%g=1 0 400000 | $start"
  refuses 2 "never closed" capped "{ echo 'A=\"'; yes '' | head -c 4M; } | $start"
}

@test "a folder of keys may hold endless, huge and many files" {
  skip_if_sanitized
  export XDG_CONFIG_HOME=$BATS_TEST_TMPDIR/config
  folder=$XDG_CONFIG_HOME/gcmcrypt/keys
  mkdir -p "$folder"
  mkfifo "$folder/fifo"
  ln -s /dev/zero "$folder/endless"
  truncate -s 1T "$folder/huge"
  (cd "$folder" && seq 2000 | xargs touch)
  cp key "$folder"
  gcmcrypt encrypt -k key pass
  run -0 capped "gcmcrypt verify pass.gcm"
  assert_output --partial "huge: too large"
}

@test "many exclusions, and one with many wildcards, are matched at once in a deep tree" {
  skip_if_sanitized
  deep=tree/$(printf 'a/%.0s' {1..60})
  mkdir -p "$deep"
  touch "$deep"/{kept,excluded} "tree/$(printf 'a%.0s' {1..200})"
  stars=$(printf '**/a/%.0s' {1..30})
  run -0 capped "gcmcrypt encrypt -k key --recursive tree --exclude '${stars}b/**/kept' --exclude '$stars**/excluded' \
    --exclude '$(printf '*a%.0s' {1..100})*b' \$(seq -f --exclude=%g/x 5000)"
  assert_equal "$(find tree -name '*.gcm' ! -name 'aaa*')" "${deep}kept.gcm"
}

@test "no core can be dumped" {
  for program in gcmcrypt gcmcryptd; do
    traced -e trace=prctl "$program" --version
    grep -Eq 'PR_SET_DUMPABLE, (SUID_DUMP_DISABLE|0)\) += 0' ../trace
  done
}
