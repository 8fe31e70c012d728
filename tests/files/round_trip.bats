#!/usr/bin/env bats
# Lengths around each boundary, through every way in and out.

load ../helpers/files

# Block, vector, chunk, batch, and the sizes at which one thread and then several take over.
boundaries() {
  local edge
  echo 0
  for edge in 16 512 "$CHUNK" $((2 * CHUNK)) $((16 * CHUNK)) $((64 * CHUNK)) $((128 * CHUNK)) $((145 * CHUNK)); do
    echo $((edge - 1)) "$edge" $((edge + 1))
  done
}

@test "files of every boundary length come back, and have the specified size" {
  for size in $(boundaries); do
    head -c "$size" /dev/urandom >data
    gcmcrypt encrypt -k key -j 3 -o "$size.gcm" data
    assert_equal "$(stat -c %s "$size.gcm")" $((START + size + 16 * (size / CHUNK + 1)))
    gcmcrypt decrypt -k key -j 3 -o "$size.out" "$size.gcm"
    cmp data "$size.out"
  done
}

@test "pipes of every boundary length come back, written in odd sizes" {
  set -o pipefail
  for size in $(boundaries); do
    head -c "$size" /dev/urandom >data
    for piece in $((size < 1000 ? 1 : 1021)) 16401 70001; do
      dd if=data bs="$piece" status=none | gcmcrypt encrypt -k key | dd obs="$piece" status=none |
        gcmcrypt decrypt -k key | cmp - data
    done
  done
}

@test "threads write to a pipe in order, and agree with one thread" {
  set -o pipefail
  head -c 20000003 /dev/urandom >data
  gcmcrypt encrypt -k key -j 7 -o - data | tee data.gcm | gcmcrypt decrypt -k key | cmp - data
  gcmcrypt decrypt -k key -j 7 <data.gcm | cmp - data
  gcmcrypt decrypt -k key -j 1 <data.gcm | cmp - data
}

@test "a pipe is passed on record by record, without waiting for its end" {
  mkfifo in
  (gcmcrypt encrypt -k key <in | gcmcrypt decrypt -k key >out) 3>&- &
  exec 4>in
  head -c "$CHUNK" /dev/zero >&4
  wait_until test -s out
  exec 4>&-
  wait $!
  assert_equal "$(stat -c %s out)" "$CHUNK"
}

@test "standard input is read from where it stands" {
  head -c 3000000 /dev/urandom >data
  { dd bs=1001 count=1 of=/dev/null status=none && gcmcrypt encrypt -k key >rest.gcm; } <data
  gcmcrypt decrypt -k key rest.gcm
  tail -c +1002 data | cmp - rest
}

@test "descriptors left non-blocking work" {
  head -c 3000000 /dev/urandom >data
  unblock='import os, sys; os.set_blocking(0, False); os.set_blocking(1, False); os.execvp(sys.argv[1], sys.argv[1:])'
  { sleep 0.3 && cat data; } | python3 -c "$unblock" gcmcrypt encrypt -k key | { sleep 0.6 && cat >data.gcm; }
  gcmcrypt decrypt -k key -o - data.gcm | cmp - data
}

@test "files that misstate their size are read to their true end" {
  for path in /proc/version /sys/devices/system/cpu/online; do
    assert_equal "$(gcmcrypt encrypt -k key -o - "$path" | gcmcrypt decrypt -k key)" "$(cat "$path")"
  done
}

@test "a file that grows while it is read is read to its new end" {
  head -c 8M /dev/urandom >data
  gcmcrypt encrypt -k key -o - data 2>errors | { dd bs=1 count=1 status=none && echo more >>data && cat; } >data.gcm
  gcmcrypt decrypt -k key -o - data.gcm | cmp - data
  grep -q 'grew while it was read' errors
}

@test "a file that is rewritten while it is read does not replace the last good output" {
  make_sealed 100000
  cp data.gcm good
  pause_at pwrite64 1 gcmcrypt encrypt -k key -f data
  flip data 0
  resume_to_fail "changed while it was read"
  cmp good data.gcm
}

@test "a file that shrinks while it is read gets no false end" {
  head -c 8M /dev/urandom >data
  shrink() {
    set -o pipefail
    gcmcrypt encrypt -k key -o - data | { dd bs=1 count=1 status=none && truncate -s 5M data && cat; } >data.gcm
  }
  run -1 shrink
  assert_output --partial "shrank"
  run -4 gcmcrypt verify -k key data.gcm
}

@test "every kernel reads what every other wrote" {
  head -c 100000 /dev/urandom >data
  kernels=$(gcmcrypt bench --json --size 16 ghash | jq -r '.[].kernel')
  assert_equal "${kernels##*$'\n'}" portable
  for writer in $kernels; do
    assert_equal "$(GCMCRYPT_KERNEL=$writer gcmcrypt --version | sed -n 2p)" "kernel: $writer"
    GCMCRYPT_KERNEL=$writer gcmcrypt encrypt -k key -f data
    for reader in $kernels; do GCMCRYPT_KERNEL=$reader gcmcrypt decrypt -k key <data.gcm | cmp - data; done
  done
}

@test "a sparse file over 4 GiB keeps its offsets, in little memory" {
  skip_if_sanitized
  [[ $(gcmcrypt --version) =~ avx|aesni|armv8 ]] || skip "too slow without AES instructions"
  (($(df --output=avail . | tail -1) > 6000000)) || skip "needs 6 GB of free space"
  truncate -s 4200M data
  printf 'across 2^32' | dd of=data bs=1 seek=$(((1 << 32) - 5)) conv=notrunc status=none
  printf 'the end' >>data
  command time -f %M -o peak gcmcrypt encrypt -k key data
  assert [ "$(<peak)" -le 32768 ]
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq .data_size)" "$(stat -c %s data)"
  assert_equal "$(gcmcrypt decrypt -k key --range $(((1 << 32) - 5)):11 data.gcm)" "across 2^32"
  assert_equal "$(gcmcrypt decrypt -k key --range -7 data.gcm)" "the end"
  gcmcrypt decrypt -k key -o - data.gcm | cmp - data
  rm data data.gcm
}

@test "the frozen samples open" {
  samples=$PROJECT/tests/samples
  opened=0
  for sample in "$samples"/*/*.gcm; do
    folder=$(dirname "$sample")
    size=${sample##*-}
    python3 -c "import sys; sys.stdout.buffer.write(bytes(i % 251 for i in range(${size%.gcm})))" >expected
    for kind in shared x25519 passphrase xwing; do
      names='mixed|armored|hidden'
      [[ $kind != xwing ]] || names=sender
      [[ ${sample##*/} =~ ^($kind|$names)- ]] || continue
      keys=(-k "$folder/$kind.key")
      [[ $kind != passphrase ]] || keys=(--passphrase-file "$folder/passphrase.txt")
      gcmcrypt decrypt -q "${keys[@]}" -f -o actual "$sample"
      cmp expected actual
      opened=$((opened + 1))
    done
  done
  assert [ "$opened" -ge 55 ]
  cd "$samples/release-1.0.0"
  gcmcrypt verify -k locked.key --passphrase-file passphrase.txt x25519-16384.gcm
  for release in 1.1.0 1.2.0; do
    cd "$samples/release-$release"
    gcmcrypt verify -k locked.key --passphrase-file passphrase.txt --from "$(gcmcrypt pubkey sender.key)" \
      --trust-readers sender-100.gcm
  done
}
