#!/usr/bin/env bats
# Making keys, and every way of giving one.

load ../helpers/files

# as_saved STYLE: rewrites standard input as an editor or shell might have.
as_saved() {
  case $1 in
  crlf) sed 's/$/\r/' ;;
  bom) printf '\xef\xbb\xbf' && cat ;;
  utf16) sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16 ;;
  utf16be) printf '\xfe\xff' && iconv -f UTF-8 -t UTF-16BE ;;
  unmarked) iconv -f UTF-8 -t UTF-16LE ;;
  unended) head -c -1 ;;
  padded) sed 's/.*/\n \t& \xc2\xa0/' ;;
  lower) tr '[:upper:]' '[:lower:]' ;;
  esac
}

@test "keygen writes a private file, and shows the public half" {
  umask 000
  run -0 gcmcrypt keygen -o my.key
  public=$(gcmcrypt pubkey my.key)
  assert_regex "$public" '^gcm1[a-z0-9]{58}$'
  assert_output "Public key: $public"
  assert_equal "$(stat -c %a my.key key)" $'600\n600'
  assert_regex "$(<my.key)" "^# public key: $public"$'\nGCM-SECRET-KEY-1[A-Z0-9]{58}$'
  assert_regex "$(<key)" '^GCM-SHARED-KEY-1[A-Z0-9]{58}$'
  assert_not_equal "$(gcmcrypt keygen --shared)" "$(gcmcrypt keygen --shared)"
  assert_not_equal "$(gcmcrypt keygen 2>/dev/null | gcmcrypt pubkey)" "$public"
}

@test "keygen never replaces, and reports a full disk" {
  refuses 1 "never replaces" gcmcrypt keygen -o key
  refuses 2 "unknown option" gcmcrypt keygen -f -o key
  refuses 1 "No space left" gcmcrypt keygen -o /dev/full
}

@test "all kinds of key mix, and each opens the file alone" {
  for name in alice bob carol dave; do make_pair "$name"; done
  printf '# the team\n%s Carol Çelik\n\n%s # Dave\n' "$(<carol.pub)" "$(<dave.pub)" >team.pub
  echo text >data
  gcmcrypt encrypt -k key -k alice.key -r "$(<bob.pub)" -R team.pub -R bob.pub --passphrase-file pass "${CHEAP[@]}" data
  for file in key {alice,bob,carol,dave}.key; do assert_equal "$(gcmcrypt decrypt -k "$file" <data.gcm)" text; done
  assert_equal "$(gcmcrypt decrypt --passphrase-file pass <data.gcm)" text
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq '.slots | length')" 7
}

@test "key files work as people save them" {
  umask 077
  make_pair alice
  echo text | gcmcrypt encrypt -k key -R alice.pub >data.gcm
  for style in crlf bom utf16 utf16be unmarked unended padded lower; do
    for file in key alice.key; do
      as_saved "$style" <"$file" >saved
      assert_equal "$(gcmcrypt decrypt -k saved <data.gcm)" text
    done
    as_saved "$style" <alice.pub >saved
    assert_equal "$(echo text | gcmcrypt encrypt -R saved | gcmcrypt decrypt -k alice.key)" text
  done
}

@test "a passphrase is the same however it is saved, composed or passed" {
  composed=$'h\xc3\xb6rse \xf0\x9f\x90\x8e ' decomposed=$'ho\xcc\x88rse \xf0\x9f\x90\x8e '
  echo text | SECRET=$composed gcmcrypt encrypt --passphrase-env SECRET "${CHEAP[@]}" >data.gcm
  for style in crlf bom utf16 utf16be unmarked unended; do
    echo "$decomposed" | as_saved "$style" >saved
    assert_equal "$(gcmcrypt decrypt --passphrase-file saved <data.gcm)" text
    assert_equal "$(gcmcrypt decrypt --passphrase-fd 5 5<saved <data.gcm)" text
  done
  assert_equal "$({ echo "$composed" && cat data.gcm; } | gcmcrypt decrypt --passphrase-fd 0)" text
  refuses 3 "wrong passphrase" env SECRET="${composed% }" gcmcrypt decrypt --passphrase-env SECRET data.gcm
}

@test "an unusable passphrase is exit 2" {
  echo text >data
  while read -r content message; do
    printf '%b' "$content" >bad
    refuses 2 "$message" gcmcrypt encrypt --passphrase-file bad data
  done <<'END'
\nsecond empty
abc\0def NUL
h\xf6rse not valid UTF-8
\xff\xfea broken UTF-16
END
  refuses 2 "4 MiB" gcmcrypt encrypt --passphrase-file /dev/zero data
  refuses 2 "NUL" gcmcrypt encrypt --passphrase-fd 5 data 5</dev/zero
  refuses 2 "descriptor 77" gcmcrypt encrypt --passphrase-fd 77 data
  refuses 2 "no environment variable" gcmcrypt encrypt --passphrase-env NOT_SET data
  refuses 2 "only one of" gcmcrypt encrypt -p --passphrase-file pass data
  refuses 2 "at least 8K" gcmcrypt encrypt --passphrase-file pass --kdf-memory 256 data
}

@test "the default Argon2 cost is 256 MiB and 3 passes" {
  gcmcrypt encrypt --passphrase-file pass </dev/null >data.gcm
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq -c .slots)" '[{"type":"passphrase","passes":3,"memory_kib":262144}]'
}

@test "age's keys are read" {
  age-keygen -o age.key 2>/dev/null
  assert_equal "$(echo text | gcmcrypt encrypt -r "$(age-keygen -y age.key)" | gcmcrypt decrypt -k age.key)" text
}

@test "mix-ups are named, and no secret is echoed" {
  make_pair alice
  make_sealed 10
  secret=$(tail -1 alice.key)
  printf '# note\n\n%s\n' "${secret%?}" >cut.key
  echo "$(<alice.pub) $secret" >two.pub
  while IFS='|' read -r message arguments; do
    read -ra words <<<"$arguments"
    refuses 2 "$message" gcmcrypt "${words[@]}" 5<alice.key
    refute_output --partial "${secret:20:20}"
  done <<END
public key, where a secret|decrypt -k alice.pub -o out data.gcm
public key cannot open|decrypt -R alice.pub -o out data.gcm
secret key, where a public|encrypt -r $secret -o out data
line 2: this is a secret key|encrypt -R alice.key -o out data
shared secret key, where a public|encrypt -R key -o out data
name of a key file|encrypt -k $secret -o out data
line 3: the key is mistyped|encrypt -k cut.key -o out data
line of its own|encrypt -R two.pub -o out data
line 1: not a key|encrypt -k pass -o out data
no key in this file|encrypt -k /dev/null -o out data
no public key in this file|encrypt -k key -R /dev/null -o out data
cannot open|encrypt -k missing -o out data
4 MiB|encrypt -k /dev/zero -o out data
no passphrase, not a key file|decrypt -k data.gcm -o out key
no key given|encrypt -o out data
no key given|decrypt -o out data.gcm
no public half|pubkey key
first line is no secret|encrypt --passphrase-file alice.key -o out data
first line is no secret|encrypt --passphrase-fd 5 -o out data
nothing may be joined to -p|encrypt -pX${secret:18} data
descriptor's number|encrypt --passphrase-fd ${secret:18} data
unexpected argument|pubkey key $secret
END
}

@test "one stream cannot be both the keys and the data" {
  refuses 2 "both the keys and the data" bash -c 'cat key | gcmcrypt encrypt -k /dev/stdin -o out'
  refuses 2 "both the keys and the data" bash -c 'gcmcrypt encrypt -k - -o out <key'
  gcmcrypt encrypt -k - pass <key
  gcmcrypt verify -k <(cat key) pass.gcm
}

@test "a secret key that any user can read gets a warning" {
  run -0 gcmcrypt encrypt -k key -o /dev/null pass
  assert_output ""
  chmod 644 key
  run -0 gcmcrypt encrypt -k key -o /dev/null pass
  assert_output --partial "key: any user can read"
}

@test "a key file can be locked, and its passphrase does not become a way in" {
  make_pair alice
  echo wrong >wrong
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -o binary.key alice.key
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -a alice.key -o - | as_saved utf16 >armored.key
  for locked in binary.key armored.key; do
    assert_equal "$(gcmcrypt pubkey --passphrase-file pass "$locked")" "$(<alice.pub)"
    echo text | gcmcrypt encrypt -k "$locked" --passphrase-file pass >data.gcm
    assert_equal "$(gcmcrypt decrypt -k "$locked" --passphrase-file pass <data.gcm)" text
    refuses 3 "has no passphrase" gcmcrypt decrypt --passphrase-file pass data.gcm
    refuses 3 "$locked: wrong passphrase" gcmcrypt decrypt -k "$locked" --passphrase-file wrong data.gcm
  done
  run -0 gcmcrypt keygen --passphrase-file pass "${CHEAP[@]}" -o born.key
  assert_output "Public key: $(gcmcrypt pubkey --passphrase-file pass born.key)"
  refuses 2 "no terminal" setsid -w gcmcrypt pubkey born.key
}

@test "another tool's key is refused as it is, and imports to the same key from every form" {
  { printf '\xfb\xff\x00' && head -c 29 /dev/urandom; } >raw
  od -An -tx1 raw | tr -d ' ' >hex
  base64 raw >text
  tr '[:lower:]' '[:upper:]' <hex | as_saved utf16 >windows
  tr '+/' '-_' <text >url
  expected=$(gcmcrypt keygen --shared --import raw)
  for form in raw hex text windows url; do
    refuses 2 "keygen --shared --import" gcmcrypt encrypt -k "$form" pass
    assert_equal "$(gcmcrypt keygen --shared --import "$form")" "$expected"
  done
  echo "a password of thirty-two bytes." >password
  refuses 2 "not text" gcmcrypt keygen --shared --import password
  refuses 2 "needs --shared" gcmcrypt keygen --import raw
}

@test "pubkey -R prints the keys and names of lists as plain lines, and nothing of a bad list" {
  gcmcrypt keygen -o ann.key
  gcmcrypt keygen --pq -o bob.key
  ann=$(gcmcrypt pubkey ann.key) bob=$(gcmcrypt pubkey bob.key)
  printf '# staff\r\n%s Ann\e[2J Lee # since May' "${ann^^}" | iconv -f UTF-8 -t UTF-16 >ann.pub
  echo "$bob" >bob.pub
  run -0 gcmcrypt pubkey -R ann.pub -R bob.pub
  assert_output "$ann Ann\\x1b[2J Lee"$'\n'"$bob"
  run -2 --separate-stderr gcmcrypt pubkey -R ann.pub -R bob.key
  assert_output ""
  refuses 2 "either FILE or -R" gcmcrypt pubkey -R ann.pub bob.key
}
