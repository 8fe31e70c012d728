#!/usr/bin/env bats
# Armor as it is written, and as it comes back from mail, tickets and Windows.

load ../helpers/files

BEGIN='-----BEGIN GCMCRYPT FILE-----'
END='-----END GCMCRYPT FILE-----'

@test "armor is standard base64 of a file, at every length of its last line" {
  set -o pipefail
  for size in {0..49} 16383 16384 3000001; do
    head -c "$size" /dev/urandom >data
    gcmcrypt encrypt -k key -a -o - data >data.gcm
    sed '1d;$d' data.gcm | base64 -d >binary
    { echo "$BEGIN" && base64 -w 64 binary && echo "$END"; } | cmp - data.gcm
    gcmcrypt decrypt -k key <binary | cmp - data
    dd if=data.gcm bs=$((size < 100 ? 1 : 4099)) status=none | gcmcrypt decrypt -k key | cmp - data
  done
}

@test "a secret pasted into mail or a ticket is read back" {
  head -c 20000 /dev/urandom >data
  gcmcrypt encrypt -k key -a data
  while read -r change; do
    bash -c "$change" <data.gcm >saved
    gcmcrypt decrypt -k key -f -o out saved || fail "after: $change"
    cmp out data
  done <<'CHANGES'
sed 's/$/\r/'
tr '\n' '\r'
tr '\n' ' '
head -c -1
sed 's/.*/ \t& \n/'
sed 's/^/\xc2\xa0\xc2\xa0/'
sed 's/^/> /'
sed '/^-/!s/.\{7\}/&\n/g'
sed '/^-/s/.*/@&@/' | tr -d '\n' | tr @ '\n'
printf '\xef\xbb\xbf'; cat
sed 's/$/\r/' | iconv -t UTF-16
iconv -t UTF-16BE
{ echo 'Grüße,'; cat; echo '— me'; } | iconv -f UTF-8 -t UTF-16
echo 'It starts with -----BEGIN GCMCRYPT FILE----- as usual:'; echo '```'; cat; echo '```'
printf 'Here it is: '; cat
yes | head -c 64K; cat; yes | head -c 1M
CHANGES
}

@test "broken armor is exit 4, and says how" {
  echo "a text" | gcmcrypt encrypt -k key -a >data.gcm
  while IFS='|' read -r message change; do
    bash -c "$change" <data.gcm >bad.gcm
    refuses 4 "$message" gcmcrypt decrypt -k key bad.gcm
    refuses 4 "$message" gcmcrypt decrypt -k key -o - bad.gcm
  done <<'CHANGES'
no END line|sed '$d'
no END line|head -c -8
second BEGIN|cat data.gcm data.gcm
second BEGIN|sed '$d'; cat data.gcm
second BEGIN|head -c -1; cat data.gcm
does not belong|sed '3s/./*/5'
does not belong|sed '5s/^/AA==/'
cut short|sed 's/=$//'
BEGIN line is missing|sed 1d
first 64 KiB|yes | head -c 65538; cat
CHANGES
}

@test "armor streams both ways in little memory" {
  skip_if_sanitized
  set -o pipefail
  head -c 100M /dev/zero | command time -f %M -o writer gcmcrypt encrypt -k key -a | tr -d '\n' |
    command time -f %M -o reader gcmcrypt decrypt -k key | cmp - <(head -c 100M /dev/zero)
  assert [ "$(<writer)" -le 32768 -a "$(<reader)" -le 32768 ]
}
