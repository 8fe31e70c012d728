#!/usr/bin/env bats
# `gcmcrypt cbc` against the real `openssl enc`, in both directions.
# shellcheck disable=SC2094 # cmp only reads

load ../helpers/common
load ../helpers/cbc

# both_ways 'OUR OPTIONS' 'THEIR OPTIONS', on the file `plain`: binary, base64 and unwrapped base64.
both_ways() {
  local our their
  read -ra our <<<"$1"
  read -ra their <<<"$2"
  echo "gcmcrypt: $1; openssl: $2"
  gcmcrypt cbc encrypt "${our[@]}" <plain | openssl enc -d "${their[@]}" | cmp - plain
  gcmcrypt cbc encrypt "${our[@]}" -a <plain | openssl enc -d -a "${their[@]}" | cmp - plain
  openssl enc "${their[@]}" <plain | gcmcrypt cbc decrypt "${our[@]}" | cmp - plain
  openssl enc "${their[@]}" -a <plain | gcmcrypt cbc decrypt "${our[@]}" | cmp - plain
  openssl enc "${their[@]}" -a -A <plain | gcmcrypt cbc decrypt "${our[@]}" | cmp - plain
}

# Files of uneven sizes, more than any kernel has lanes.
make_uneven_files() {
  mkdir tree
  sample 300000 >all
  for i in {0..44}; do
    head -c $((i % 5 == 0 ? i * 6553 : i % 5 == 1 ? 32768 * (i % 4) : i * i * i)) all >"tree/$i"
  done
}

# limited FLAG LIMIT ARGUMENT...: ours, under a ulimit.
limited() (ulimit "$1" "$2" && ours "${@:3}")

assert_openssl_opens_tree() {
  for path in tree/*; do theirs -d "$@" -in "out/${path#tree/}.enc" | cmp - "$path"; done
}

@test "the defaults are those of openssl enc -aes-256-cbc -pbkdf2" {
  sample 1000 >plain
  both_ways "--passphrase-file pass" "-aes-256-cbc -pbkdf2 -pass file:pass"
}

@test "PBKDF2 on a CPU without the SHA extensions" {
  skip_if_sanitized
  [[ $(uname -m) == x86_64 ]] || skip "only x86 has two paths"
  command -v qemu-x86_64 >/dev/null || skip "qemu-user is not installed"
  echo text | theirs >a.enc
  run -0 qemu-x86_64 -cpu Nehalem "$GCMCRYPT_BUILD/bin/gcmcrypt" cbc decrypt --passphrase-file pass --iter 2 -o - a.enc
  assert_output text
}

@test "every key size, derivation, digest and encoding" {
  sample 1000 >plain
  for bits in 128 192 256; do
    for md in sha256 sha512 sha1 md5; do
      for_us="--passphrase-file pass --bits $bits --md $md"
      for_them="-pass file:pass -aes-$bits-cbc -md $md"
      both_ways "$for_us --kdf legacy" "$for_them"
      both_ways "$for_us --iter 1" "$for_them -iter 1"
      both_ways "$for_us --iter 100" "$for_them -iter 100"
    done
  done
}

@test "a raw key of every size gives OpenSSL's very bytes" {
  for bits in 128 192 256; do
    echo "${KEY:0:bits/4}" >raw.key
    their=("-aes-$bits-cbc" -K "${KEY:0:bits/4}" -iv "$IV")
    for size in 0 31 32 47 48 1000; do
      sample $size >plain
      ours_raw encrypt --bits $bits <plain | cmp - <(openssl enc "${their[@]}" <plain)
      ours_raw encrypt --bits $bits -a <plain | cmp - <(openssl enc "${their[@]}" -a <plain)
      both_ways "--raw-key-file raw.key --iv $IV --bits $bits" "${their[*]}"
    done
  done
}

@test "every length around a block, a base64 line and a buffer, through files and pipes" {
  sample 1400000 >all
  # From 256 KiB a file is decrypted in units of 16 KiB, and from 1280 KiB on several threads.
  for edge in 16 32 48 4080 4096 32768 65536 262128 262144 278528 524288 1310720; do
    for size in $((edge - 16)) $((edge - 1)) $edge $((edge + 1)) $((edge + 16)); do
      echo "size $size"
      head -c "$size" all >plain
      theirs -in plain -out theirs.enc
      ours decrypt theirs.enc
      cmp theirs plain
      ours decrypt < <(cat theirs.enc) | cmp - plain
      base64 theirs.enc | ours decrypt | cmp - plain
      ours encrypt plain
      theirs -d -in plain.enc | cmp - plain
      ours encrypt -a < <(cat plain) | theirs -d -a | cmp - plain
      rm theirs plain.enc
    done
  done
}

@test "one large file decrypts on several threads, to a file or a pipe" {
  sample 9000001 >plain
  theirs -in plain -out big.enc
  for threads in 1 2 7; do
    ours decrypt -j $threads -o "big.$threads" big.enc
    cmp "big.$threads" plain
    ours decrypt -j $threads <big.enc | cmp - plain
  done
  theirs_raw -in plain -out raw.enc
  ours_raw decrypt -j 3 -o - raw.enc | cmp - plain
}

@test "a batch of uneven files on every kernel" {
  make_uneven_files
  mkdir sealed
  for path in tree/*; do theirs -in "$path" -out "sealed/${path#tree/}.enc"; done
  tried=()
  for kernel in avx512 avx2 aesni armv8 bitsliced portable; do
    export GCMCRYPT_KERNEL=$kernel
    [[ $(gcmcrypt --version 2>&1) == *"kernel: $kernel" ]] || continue
    tried+=("$kernel")
    for threads in 1 3; do
      rm -rf out back
      run -0 ours encrypt -j $threads --recursive tree --output-dir out
      assert_output "gcmcrypt: 45 files encrypted, 0 failed"
      assert_openssl_opens_tree
      ours decrypt -j $threads --recursive sealed --output-dir back
      diff -r tree back
    done
  done
  assert_equal "${tried[-1]}" portable
}

@test "a batch in base64, in which each file has a salt of its own" {
  make_uneven_files
  ours encrypt -a -j 1 tree/* --output-dir out
  assert_openssl_opens_tree -a
  salts=$(for path in out/*; do head -n 1 "$path" | base64 -d | od -An -N16 -tx1; done | sort -u | wc -l)
  assert_equal "$salts" 45
}

@test "other salt lengths, against Python's PBKDF2" {
  # Prints OpenSSL's -K and -iv for the salt of $1 bytes in the file $2.
  derive() {
    python3 - "$@" <<'PYTHON'
import hashlib, sys
salt = open(sys.argv[2], "rb").read()[8 : 8 + int(sys.argv[1])]
both = hashlib.pbkdf2_hmac("sha256", b"correct horse", salt, 2, 48)
print("-K", both[:32].hex(), "-iv", both[32:].hex())
PYTHON
  }
  sample 300000 >plain
  for length in 4 11 16; do
    { printf Salted__ && sample $length 1; } >header
    read -ra key < <(derive $length header)
    openssl enc -aes-256-cbc "${key[@]}" <plain | cat header - >theirs.enc
    ours decrypt --salt-length $length <theirs.enc | cmp - plain
    ((length >= 8)) || continue
    ours encrypt --salt-length $length <plain >ours.enc
    read -ra key < <(derive $length ours.enc)
    tail -c +$((9 + length)) ours.enc | openssl enc -d -aes-256-cbc "${key[@]}" | cmp - plain
  done
  refused 4 "try --salt-length 16" ours decrypt theirs.enc
}

@test "a file made with -nosalt opens" {
  sample 100 >plain
  theirs -nosalt <plain | ours decrypt --salt-length 0 | cmp - plain
  openssl enc -aes-256-cbc -nosalt -md md5 -a -pass file:pass <plain |
    gcmcrypt cbc decrypt --passphrase-file pass --kdf legacy --md md5 --salt-length 0 | cmp - plain
}

@test "a passphrase file gives the bytes that it gives OpenSSL, with a warning where they surprise" {
  sample 100 >plain
  # shellcheck disable=SC2059
  check() {
    printf "$1" >pass
    ours encrypt <plain 2>warning | theirs -d | cmp - plain
    theirs <plain | gcmcrypt cbc decrypt --passphrase-fd 4 --iter 2 4<pass | cmp - plain
    if [[ $2 ]]; then grep -F "$2" warning; else assert_equal "$(<warning)" ""; fi
  }
  check 'no newline'
  check ' spaces \t\nsecond line\n'
  check 'e\xcc\x81 and Latin-1 \xe9\n'
  check '%01023d\n'
  check 'windows\r\n' "carriage return"
  check '\xef\xbb\xbfnotepad\n' "byte order mark"
  check 'before\0after\n' "ends at a NUL byte"
  check '%01023d1\n' "cut to 1023 bytes"
}

@test "passphrases around each digest's block, and an empty one, from the environment" {
  sample 100 >plain
  for md in sha256 sha512 sha1 md5; do
    for length in 0 64 65 128 129 2000; do
      SECRET=$(head -c $length /dev/zero | tr '\0' x)
      export SECRET
      openssl enc -aes-256-cbc -iter 3 -md $md -pass env:SECRET <plain |
        gcmcrypt cbc decrypt --passphrase-env SECRET --iter 3 --md $md | cmp - plain
    done
  done
}

@test "base64 as people save it" {
  sample 700000 >plain
  theirs -in plain -out binary
  base64 -w 0 binary | ours decrypt | cmp - plain
  base64 -w 5 binary | ours decrypt -a | cmp - plain
  base64 binary | sed 's/^/  /; s/$/\r/' | ours decrypt | cmp - plain
  { printf '\xef\xbb\xbf\n' && base64 binary && printf '\xc2\xa0\n'; } | ours decrypt | cmp - plain
  for encoding in UTF-16 UTF-16LE UTF-16BE; do
    base64 binary | iconv -t $encoding | ours decrypt | cmp - plain
  done
}

@test "a raw key's ciphertext that starts like a byte order mark is still binary" {
  for start in '\xff\xfe' '\xfe\xff' '\xef\xbb\xbf'; do
    { printf %b "$start" && sample 16; } >block
    truncate -s 16 block
    theirs_raw -d -nopad <block >plain
    theirs_raw <plain >raw.enc
    cmp -n 16 raw.enc block
    ours_raw decrypt <raw.enc | cmp - plain
  done
}

@test "a raw key file as people save it" {
  echo text | theirs_raw >raw.enc
  for form in "$KEY" "${KEY^^}\r\n" "\xef\xbb\xbf $KEY \n\n" "${KEY:0:60}\n${KEY:60}\n" "0x$KEY"; do
    printf %b "$form" >raw.key
    assert_equal "$(ours_raw decrypt <raw.enc)" text
  done
  echo "$KEY" | iconv -t UTF-16 >raw.key
  assert_equal "$(ours_raw decrypt <raw.enc)" text
}

@test "migration in one step, which a failure leaves with no output" {
  sample 700000 >plain
  theirs_with_salt <plain >old.enc
  gcmcrypt keygen -o my.key
  migrate() { gcmcrypt encrypt -k my.key -o new.gcm --exec -- gcmcrypt cbc decrypt --passphrase-file pass -o - "$@"; }
  refused 1 "bad padding" migrate --iter 3 old.enc
  # Base64 is judged only at its end, after data has flowed.
  base64 old.enc | head -n -1 >cut.enc
  refused 1 "discard any output" migrate --iter 2 cut.enc
  migrate --iter 2 old.enc
  gcmcrypt decrypt -k my.key <new.gcm | cmp - plain
  assert_equal "$(echo *)" "cut.enc my.key new.gcm old.enc pass plain raw.key"
}

@test "an unreadable file, or an output that fails, disturbs no other lane" {
  make_uneven_files
  mkdir directory
  # Reading this fails only once its lane is running.
  run -1 ours encrypt -j 1 tree/{0..20} missing directory /proc/self/mem tree/{21..44} --output-dir out
  assert_line "gcmcrypt: 45 files encrypted, 3 failed"
  assert_openssl_opens_tree
  assert_equal "$(find out -type f | wc -l)" 45

  rm -r out
  run -1 limited -f 250 encrypt -j 1 tree/* --output-dir out
  assert_line "gcmcrypt: 44 files encrypted, 1 failed"
  rm tree/40
  assert_openssl_opens_tree
  assert_equal "$(find out -type f | wc -l)" 44
}

@test "FIFOs take their turn, after the files before them are done" {
  sample 2000000 >plain
  mkfifo first second
  # One writer, which fills the FIFOs in order and only once the first output is there.
  timeout 60 bash -c 'until [[ -e plain.enc ]]; do sleep 0.02; done; cat plain >first; cat plain >second' 3>&- &
  timeout 60 gcmcrypt cbc encrypt --passphrase-file pass --iter 2 -j 1 plain first second
  wait $!
  for name in plain first second; do theirs -d -in $name.enc | cmp - plain; done
}

@test "threads and lanes fit a low limit on descriptors" {
  make_uneven_files
  for threads in 1 64; do
    rm -rf out back
    limited -n 40 encrypt -j $threads --recursive tree --output-dir out
    limited -n 40 decrypt -j $threads --recursive out --output-dir back
    diff -r tree back
  done
}

@test "memory stays under 64 MiB, with many threads and with a very long base64 line" {
  skip_if_sanitized
  measured() {
    command time -o peak -f %M gcmcrypt cbc "$@" --passphrase-file pass --iter 2
    (($(<peak) < 65536))
  }
  mkdir tree
  truncate -s 400K tree/{1..600}
  measured encrypt -a -j 1024 --recursive tree --output-dir out
  measured decrypt -j 1024 --recursive out --output-dir back
  truncate -s 80M big
  theirs -a -A -in big | measured decrypt | cmp - big
  theirs -in big -out big.enc
  measured decrypt -j 1024 <big.enc | cmp - big
}

@test "a file that misstates its size is read to its end" {
  ours encrypt -o - /proc/version | theirs -d | cmp - <(cat /proc/version)
}
