#!/usr/bin/env bats
# --sender and --from, as the commands offer them.

load ../helpers/readers

# `data.gcm` is for me, from the host.
make_sent() {
  for name in me host other; do make_pair $name; done
  echo text >data
  gcmcrypt encrypt -R me.pub --sender host.key data
}

# sent_by FILE: "SENDER TIME", as I see them.
sent_by() { gcmcrypt inspect -k me.key --json "$1" | jq -r '"\(.sender) \(.sent)"'; }

@test "each kind of key can send, and does not become a reader" {
  make_key me pq
  for kind in x25519 pq ssh; do
    make_key $kind $kind
    echo text | gcmcrypt encrypt -R me.pub --sender $kind.key >data.gcm
    assert_equal "$(gcmcrypt decrypt -k me.key --from "$(<$kind.pub)" --max-age 1h <data.gcm)" text
    gcmcrypt verify -k me.key --from-file $kind.pub data.gcm
    shut_out data.gcm $kind
  done
}

@test "every reading command refuses a file from someone else, or from nobody" {
  make_sent
  gcmcrypt encrypt -R me.pub -o planted.gcm data
  gcmcrypt encrypt -R me.pub --sender other.key -o others.gcm data
  for file in planted.gcm others.gcm; do
    for command in verify inspect "decrypt -o out" "decrypt --range 0:1" "decrypt --salvage -o out" \
      "rekey --sender host.key" "edit --sender host.key"; do
      # shellcheck disable=SC2086 # several words
      refuses 5 "$file: " env EDITOR="touch ran" gcmcrypt $command -k me.key --from-file host.pub $file
    done
    refuses 5 "$file: " gcmcrypt decrypt -k me.key --from-file host.pub $file --exec -- touch ran
    gcmcrypt verify -k me.key $file
  done
}

@test "a file that is up to date, or only listed, must still be recent and from its sender" {
  make_sent
  gcmcrypt decrypt -f -k me.key data.gcm
  sleep 2
  for option in --update "--dry-run -f"; do
    read -ra restore <<<"gcmcrypt decrypt $option -k me.key data.gcm"
    "${restore[@]}" --from-file host.pub
    refuses 5 "data.gcm: " "${restore[@]}" --from-file host.pub --max-age 1s
    refuses 5 "data.gcm: " "${restore[@]}" --from-file other.pub
  done
}

@test "other readers must be trusted" {
  make_sent
  gcmcrypt encrypt -R me.pub -R other.pub -R host.pub --sender host.key -f data
  refuses 5 "data.gcm: " gcmcrypt verify -k me.key --from-file host.pub data.gcm
  gcmcrypt verify -k me.key --from-file host.pub -R other.pub data.gcm
  gcmcrypt verify -k me.key --from-file host.pub -r "$(<other.pub)" data.gcm
  gcmcrypt verify -k me.key --from-file host.pub --trust-readers data.gcm
  gcmcrypt encrypt -R me.pub -k key --sender host.key -f data
  refuses 5 "data.gcm: " gcmcrypt verify -k key --from-file host.pub --trust-readers data.gcm
}

@test "verify --from of no file is exit 5" {
  make_sent
  mkdir empty
  run -5 gcmcrypt verify -k me.key --from-file host.pub --recursive empty
  run -5 gcmcrypt verify -k me.key --from-file host.pub missing.gcm
  run -1 gcmcrypt verify -k me.key --recursive empty
}

@test "inspect gives the sender and the time, or null" {
  make_sent
  read -r sender sent < <(sent_by data.gcm)
  assert_equal "$sender" "$(<host.pub)"
  assert_regex "$sent" '^[0-9-]{10}T[0-9:]{8}Z$'
  assert [ $(($(date +%s) - $(date -d "$sent" +%s))) -lt 600 ]
  echo "$(<host.pub) the host" >hosts
  run -0 gcmcrypt inspect -k me.key -R hosts data.gcm
  assert_line "  sender:     $(<host.pub) the host"
  assert_line "  sent:       $sent"
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq 'has("sender")')" false
  gcmcrypt encrypt -R me.pub -f data
  assert_equal "$(sent_by data.gcm)" "null null"
}

@test "rekey and edit neither vouch unchecked nor lose a sender unasked" {
  make_sent
  gcmcrypt encrypt -R me.pub -o unsigned.gcm data
  export EDITOR="echo more >>"
  for command in "rekey --new-key me.key" "rekey --add-file me.pub" edit; do
    read -ra words <<<"$command -q -k me.key"
    refuses 2 "would lose its sender" gcmcrypt "${words[@]}" data.gcm
    refuses 2 "would lose its sender" gcmcrypt "${words[@]}" --from-file host.pub data.gcm
    refuses 2 "nobody has checked" gcmcrypt "${words[@]}" --sender me.key data.gcm
    refuses 5 "data.gcm: " gcmcrypt "${words[@]}" --sender me.key --trust-unsigned data.gcm
    cp unsigned.gcm copy.gcm
    gcmcrypt "${words[@]}" --sender host.key --trust-unsigned copy.gcm
    gcmcrypt "${words[@]}" --sender me.key --from-file host.pub copy.gcm
    gcmcrypt verify -k me.key --from-file me.pub copy.gcm
    gcmcrypt "${words[@]}" --drop sender copy.gcm
    assert_equal "$(sent_by copy.gcm)" "null null"
  done
}

@test "edit gives a file its first sender though the text stays, unless the editor fails" {
  make_sent
  gcmcrypt encrypt -R me.pub -f data
  words=(edit -k me.key --trust-unsigned --from-file host.pub --sender host.key data.gcm)
  EDITOR=false run -1 gcmcrypt "${words[@]}"
  assert_equal "$(sent_by data.gcm)" "null null"
  assert_equal "$(echo ./*.gcm)" ./data.gcm
  EDITOR=true run -0 gcmcrypt "${words[@]}"
  assert_line --partial "the text is unchanged, and you now vouch for it"
  assert_line --partial "returned at once"
  gcmcrypt decrypt -k me.key --from-file host.pub <data.gcm | cmp - data
  before=$(cksum data.gcm)
  EDITOR=true gcmcrypt "${words[@]}"
  assert_equal "$(cksum data.gcm)" "$before"
}

@test "rekey keeps the time and edit renews it, as --max-age shows" {
  samples=$PROJECT/tests/samples/format-v1
  install -m 600 "$samples/x25519.key" me.key
  install -m 600 "$samples/sender.key" host.key
  install -m 600 "$samples/sender-100.gcm" old.gcm
  keys=(-k me.key --from "$(gcmcrypt pubkey host.key)" --trust-readers)
  gcmcrypt rekey "${keys[@]}" --sender host.key old.gcm
  assert_equal "$(sent_by old.gcm)" "$(gcmcrypt pubkey host.key) 2023-11-14T22:13:20Z"
  refuses 5 "old.gcm: " gcmcrypt verify "${keys[@]}" --max-age 26h old.gcm
  EDITOR="echo more >>" gcmcrypt edit "${keys[@]}" --sender host.key old.gcm
  gcmcrypt verify "${keys[@]}" --max-age 26h old.gcm
}

@test "options about senders that make no sense are exit 2" {
  make_sent
  cat me.key host.key >two.key
  chmod 600 two.key
  while IFS='|' read -r message arguments; do
    read -ra words <<<"$arguments"
    refuses 2 "$message" gcmcrypt "${words[@]}"
  done <<'END'
need --from|verify -k me.key --max-age 1h data.gcm
need --from|verify -k me.key --trust-readers data.gcm
takes a duration|verify -k me.key --from-file host.pub --max-age soon data.gcm
no public key in this file|verify -k me.key --from-file /dev/null data.gcm
holds 2 keys|encrypt -R me.pub --sender two.key -o out data
--sender key: |encrypt -R me.pub --sender key -o out data
public key, where a secret|encrypt -R me.pub --sender host.pub -o out data
sender|encrypt -k key --sender host.key -o out data
key or passphrase file|encrypt -R me.pub --sender host.key -f -o host.key data
goes with --sender|rekey -k me.key --trust-unsigned --drop sender data.gcm
either --sender or --drop|rekey -k me.key --from-file host.pub --sender me.key --drop sender data.gcm
END
}
