#!/usr/bin/env bats
# rekey --add and --drop, and the losses that rekey refuses or warns of.

load ../helpers/readers

@test "--add and --drop keep each file's own other readers" {
  for name in me ann bob new; do make_pair $name; done
  make_key pq pq
  mkdir tree
  echo a | gcmcrypt encrypt -R me.pub -R ann.pub -R bob.pub >tree/a.gcm
  echo b | gcmcrypt encrypt -R me.pub -R pq.pub -a >tree/b.gcm
  gcmcrypt rekey -k me.key --add "$(<new.pub)" --drop "$(<bob.pub)" --recursive tree
  opens tree/a.gcm me ann new
  opens tree/b.gcm me pq new
  shut_out tree/a.gcm bob
  shut_out tree/a.gcm pq
  shut_out tree/b.gcm ann
  gcmcrypt rekey -k me.key --add-file new.pub tree/a.gcm
  assert_equal "$(slot_types tree/a.gcm)" "x25519 x25519 x25519 recipients"

  run -0 gcmcrypt rekey -k me.key --drop "$(<bob.pub)" tree/a.gcm
  assert_output --partial "no file listed $(<bob.pub)"
  refuses 2 "among the new keys" gcmcrypt rekey -k me.key --add-file ann.pub --drop "$(<ann.pub)" tree/a.gcm
  refuses 2 "tree/a.gcm: " gcmcrypt rekey -k me.key --drop "$(<me.pub)" --drop "$(<ann.pub)" --drop "$(<new.pub)" tree/a.gcm
}

@test "--add keeps a shared key or passphrase that is given, and refuses to lose one that is not" {
  make_pair me
  make_pair new
  echo wrong >wrong
  echo text | gcmcrypt encrypt -k me.key -k key --passphrase-file pass "${CHEAP[@]}" >data.gcm
  refuses 2 "shared key that was not given" gcmcrypt rekey -k me.key --passphrase-file pass --add-file new.pub data.gcm
  refuses 2 "passphrase that was not given" gcmcrypt rekey -k key --add-file new.pub data.gcm
  refuses 2 "passphrase that was not given" gcmcrypt rekey -k key --passphrase-file wrong --add-file new.pub data.gcm
  run -0 gcmcrypt rekey -k key --passphrase-file pass --add-file new.pub data.gcm
  assert_output ""
  opens data.gcm me new
  gcmcrypt verify -k key data.gcm
  gcmcrypt verify --passphrase-file pass data.gcm
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq '.slots[].memory_kib // empty')" 64
}

@test "--add refuses a hidden recipient that it cannot keep, and a reader that -R lacks" {
  for name in me you new; do make_pair $name; done
  echo text | gcmcrypt encrypt -R me.pub -R you.pub --hide-recipients >hidden.gcm
  refuses 2 "hidden recipient" gcmcrypt rekey -k me.key --add-file new.pub hidden.gcm
  gcmcrypt rekey -k me.key -k you.key --add-file new.pub hidden.gcm
  assert_equal "$(slot_types hidden.gcm)" "x25519 x25519 x25519"

  echo text | gcmcrypt encrypt -R me.pub -R you.pub >data.gcm
  refuses 2 "-R lacks: $(<you.pub)" gcmcrypt rekey -k me.key -R me.pub --add-file new.pub data.gcm
  run -0 env VISUAL=true gcmcrypt edit -k me.key -r "$(<new.pub)" data.gcm
  assert_output --partial "-r adds no reader here"
  gcmcrypt rekey -k me.key -R you.pub --add-file new.pub data.gcm
}

@test "every loss that is not refused is warned of, once" {
  make_pair me
  make_pair you
  make_key pq pq
  gcmcrypt keygen --shared -o other
  echo other >other-pass
  while IFS='|' read -r written rekeyed warning; do
    # shellcheck disable=SC2086 # several words
    gcmcrypt encrypt $written "${CHEAP[@]}" </dev/null | tee a.gcm >b.gcm
    # shellcheck disable=SC2086
    run -0 gcmcrypt rekey $rekeyed "${CHEAP[@]}" a.gcm b.gcm
    assert_equal "$rekeyed: $(grep -c "warning: .*$warning" <<<"$output")" "$rekeyed: $((${#warning} > 0))"
  done <<END
-k key|-k key --new-key other|the shared key that opened it
-k key|-k key --new-key key --new-key me.key|
-k key -k me.key|-k me.key --new-key me.key --new-key other|: a shared key$
--passphrase-file pass|--passphrase-file pass --new-passphrase-file other-pass|its old passphrase
--passphrase-file pass|--passphrase-file pass --new-passphrase-file pass|
-k key --passphrase-file pass|-k key --new-key key --new-passphrase-file other-pass|its old passphrase
-k key --passphrase-file pass|-k key --new-key key --new-passphrase-file pass|
-k me.key|-k me.key --new-recipients-file you.pub|the key that opened it loses access: $(<me.pub)
-k pq.key|-k pq.key --new-key you.key|the key that opened it loses access: gcm1pq1
-k me.key -k you.key|-k me.key --drop $(<me.pub)|the key that opened it loses access
-k me.key --hide-recipients|-k me.key --new-key you.key|the key that opened it
-k me.key --hide-recipients|-k me.key --new-recipients-file me.pub|
-k key -k pq.key --hide-recipients|-k key --new-key key --new-key you.key|each hidden recipient
-k key -k pq.key --hide-recipients|-k key --new-key key --new-key pq.key|
END
}

@test "a post-quantum reader is not dropped by oversight, and a tree hears that once" {
  make_pair me
  make_key pq pq
  mkdir tree
  gcmcrypt encrypt -R me.pub -R pq.pub </dev/null | tee tree/{a,b}.gcm >tree/c.gcm
  before=$(snapshot)
  run -2 gcmcrypt rekey -k me.key --new-key me.key --recursive tree
  assert_equal "$(grep -c 'would lose access: gcm1pq1' <<<"$output")" 1
  assert_output --partial "3 failed"
  assert_equal "$(snapshot)" "$before"
}

@test "a slot of an unknown type is dropped only by name" {
  install -m 600 "$PROJECT"/tests/samples/format-v1/{mixed-100.gcm,shared.key,x25519.key,passphrase.txt} .
  all=(-k shared.key -k x25519.key --passphrase-file passphrase.txt)
  refuses 2 "unknown type" gcmcrypt rekey "${all[@]}" --new-key x25519.key mixed-100.gcm
  refuses 2 "unknown type" env EDITOR=true gcmcrypt edit "${all[@]}" mixed-100.gcm
  gcmcrypt rekey "${all[@]}" --drop unknown mixed-100.gcm
  run -0 slot_types mixed-100.gcm
  refute_output --partial unknown
  opens mixed-100.gcm shared x25519
}
