#!/usr/bin/env bats
# age plugins that work: keys, trees, and what they say and ask on the terminal.
# shellcheck disable=SC2030,SC2031 # each test exports its own script

load ../helpers/files
load ../helpers/guide
load ../helpers/plugin

# From the README of age-plugin-tpm.
TAG_RECIPIENT=age1tag1q096edfp3ty6n36fj5kyq0yuesp7rdcmm7sjswzdcrekh6ash8n3uys987t

setup() {
  enter_scratch
  use_plugin
  echo hello >data
}

seal() {
  gcmcrypt encrypt -R token.pub data
  assert_plugin_log recipient-v1
}

@test "real age accepts the scripted plugin, so it speaks the protocol" {
  for age in age ${GCMCRYPT_NEWER_AGE:+"$GCMCRYPT_NEWER_AGE"}; do
    "$age" -R token.pub -o data.age data
    run -0 "$age" -d -i token.key data.age
    assert_output hello
    assert_plugin_log recipient-v1 identity-v1
  done
}

@test "a file opens with the identity of its recipient, and with no other" {
  gcmcrypt encrypt -r "$PLUGIN_RECIPIENT" data
  run -0 gcmcrypt decrypt -k token.key -o - data.gcm
  assert_output hello
  assert_plugin_log recipient-v1 identity-v1
  make_token other
  refuses 3 "data.gcm: " gcmcrypt decrypt -k other.key -o out data.gcm
}

@test "encrypting with an identity lists only the plugin's name" {
  PLUGIN_SCRIPT='log(*(words[0] for words, _ in commands))' gcmcrypt encrypt -k token.key data
  assert_plugin_log recipient-v1 "add-identity wrap-file-key"
  run -0 gcmcrypt inspect -k token.key data.gcm
  assert_output --regexp 'age1scripted([^1]|$)'
  refute_output --partial AGE-PLUGIN
}

@test "a whole tree costs one touch each way" {
  mkdir tree
  for name in {1..300}; do echo "$name" >"tree/$name"; done
  gcmcrypt encrypt -j 8 -R token.pub --recursive --output-dir sealed tree
  gcmcrypt decrypt -j 8 -k token.key --recursive --output-dir opened sealed
  assert_plugin_log recipient-v1 identity-v1
  diff -r tree "$(dirname "$(find opened -name 300)")"
}

@test "a refused PIN is not tried again for each file of a tree" {
  mkdir tree
  for name in {1..20}; do echo "$name" >"tree/$name"; done
  gcmcrypt encrypt -R token.pub --recursive --remove tree
  PLUGIN_SCRIPT='ask("error identity 0", b"wrong PIN"); send("done"); sys.exit()' run -3 gcmcrypt decrypt -k token.key --recursive tree
  assert_output --partial "age-plugin-scripted: wrong PIN"
  assert_plugin_log recipient-v1 identity-v1
}

@test "with hidden recipients, each file has a secret of its own" {
  cp data more
  gcmcrypt encrypt --hide-recipients -R token.pub data more
  assert_plugin_log recipient-v1 recipient-v1
}

@test "each of several tokens opens the file in one run, and a spare one is left alone" {
  make_token spare
  gcmcrypt encrypt -R spare.pub -R token.pub data
  assert_plugin_log recipient-v1 recipient-v1
  gcmcrypt verify -k spare.key data.gcm
  gcmcrypt verify -k token.key -k spare.key data.gcm
  assert_plugin_log identity-v1 identity-v1
}

@test "a header alone runs no plugin, and nor does a file that another key opens" {
  make_pair me
  make_pair stranger
  gcmcrypt encrypt -R token.pub -R me.pub data
  gcmcrypt encrypt -R me.pub -o plain.gcm data
  assert_plugin_log recipient-v1
  gcmcrypt inspect data.gcm
  gcmcrypt inspect -k me.key data.gcm
  gcmcrypt verify -k token.key -k me.key data.gcm
  run -3 gcmcrypt verify -k stranger.key data.gcm
  run -3 gcmcrypt verify -k token.key plain.gcm
  run -2 gcmcrypt rekey -k me.key --add "$(<stranger.pub)" data.gcm
  assert_plugin_log
}

@test "a plugin's messages, questions and PIN prompt reach the terminal, even with data on a pipe" {
  seal
  export PLUGIN_SCRIPT='
ask("msg", b"Insert the token")
log(ask("confirm " + encode(b"Plugged in") + " " + encode(b"Skip"), b"Is it there?"))
log(ask("confirm " + encode(b"Plugged in") + " " + encode(b"Skip"), b"And the spare?"))
log(ask("confirm " + encode(b"Go on"), b"Ready"))
log(ask("request-public", b"Serial:"))
log(ask("request-secret", b"PIN:"))'
  run -0 on_terminal 'there? [1: Plugged in, 2: Skip] ' $'what\n' 'there? [1' $'1\n' spare $'sk\n' '[Enter: Go on]' $'\n' \
    Serial: $'42\n' PIN: $'9876\n' -- sh -c 'gcmcrypt decrypt -q -k token.key <data.gcm >out'
  assert_output --partial "age-plugin-scripted: Insert the token"
  assert_output --partial "age-plugin-scripted: Serial: 42"
  refute_output --partial 9876
  assert_line "terminal restored"
  cmp data out
  assert_plugin_log identity-v1 "(['ok', 'yes'], b'')" "(['ok', 'no'], b'')" "(['ok', 'yes'], b'')" \
    "(['ok'], b'42')" "(['ok'], b'9876')"
}

@test "with no terminal a question fails, and the plugin decides whether that matters" {
  seal
  PLUGIN_SCRIPT='log(ask("request-secret", b"PIN:"))' setsid -w gcmcrypt verify -k token.key data.gcm
  assert_plugin_log identity-v1 "(['fail'], b'')"
  export PLUGIN_SCRIPT='ask("request-secret", b"PIN:"); send("done"); sys.exit()'
  refuses 2 "age-plugin-scripted: it has a question, but there is no terminal" setsid -w gcmcrypt decrypt -k token.key -o out data.gcm
  PLUGIN_SCRIPT='ask("request-secret", b"PIN:")' setsid -w gcmcrypt encrypt -R token.pub -o other.gcm data
}

@test "a slot that the plugin cannot read does not hide one that it can" {
  make_token other
  gcmcrypt encrypt -R other.pub -R token.pub data
  PLUGIN_SCRIPT='ask("error stanza 0 1", b"not mine")' gcmcrypt verify -k token.key data.gcm
}

@test "a wrong PIN is tried once, though every file has other stanzas" {
  cp data more
  gcmcrypt encrypt -R token.pub --hide-recipients data more
  assert_plugin_log recipient-v1 recipient-v1
  PLUGIN_SCRIPT='ask("error identity 0", b"wrong PIN")' run -3 gcmcrypt verify -k token.key data.gcm more.gcm
  assert_plugin_log identity-v1
}

@test "a wrong PIN is tried once, however the plugin reports it" {
  for night in 1 2 3; do gcmcrypt encrypt -R token.pub -o $night.gcm data; done
  : >"$PLUGIN_LOG"
  for report in 'ask("error stanza 0 0"); tokens = []' 'ask("error internal")' 'sys.exit("wrong PIN")'; do
    PLUGIN_SCRIPT=$report run ! gcmcrypt verify -k token.key {1..3}.gcm
    assert_plugin_log identity-v1
  done
  PLUGIN_SCRIPT='ask("request-secret", b"PIN:"); tokens = []' run -3 on_terminal PIN: $'1\n' -- gcmcrypt verify -k token.key {1..3}.gcm
  assert_plugin_log identity-v1
}

@test "once a token has worked, a slot that it refuses does not end the run" {
  for night in 1 2 3; do gcmcrypt encrypt -R token.pub -o $night.gcm data; done
  : >"$PLUGIN_LOG"
  PLUGIN_SCRIPT='if len(open(os.environ["PLUGIN_LOG"]).readlines()) == 2: ask("error stanza 0 0"); tokens = []' \
    run -3 gcmcrypt decrypt -j 1 -k token.key {1..3}.gcm
  assert_equal "$(echo ?)" "1 3"
}

@test "a secret is tried on every slot, whichever the plugin names" {
  make_token other
  gcmcrypt encrypt -R other.pub -R token.pub data
  PLUGIN_SCRIPT='for words, _ in commands: words[1] = "0"' gcmcrypt verify -k token.key data.gcm
}

@test "a tag recipient names its helper, and edit says so before the editor starts" {
  make_pair me
  refuses 1 "go install filippo.io/age/extra/age-plugin-tag@" env PATH=/nonexistent "$(command -v gcmcrypt)" encrypt -r "$TAG_RECIPIENT" data
  ln -s age-plugin-scripted "$PLUGIN_DIR/age-plugin-tag"
  gcmcrypt encrypt -R me.pub -r "$TAG_RECIPIENT" data
  refuses 1 "age-plugin-tag: this helper" env PATH=/nonexistent VISUAL=": >edited" "$(command -v gcmcrypt)" edit -q -k me.key data.gcm
}

@test "edit and rekey keep a tag recipient, with the real helper" {
  command -v age-plugin-tag >/dev/null || skip "age-plugin-tag is not on PATH: tests/real-plugin builds it"
  for name in me new; do make_pair $name; done
  gcmcrypt encrypt -R me.pub -r "$TAG_RECIPIENT" data
  VISUAL="echo more >>" gcmcrypt edit -k me.key data.gcm
  gcmcrypt rekey -k me.key --add-file new.pub data.gcm
  run -0 gcmcrypt inspect -k new.key data.gcm
  assert_line "  recipient:  $TAG_RECIPIENT"
}

@test "a token whose recipient is a plain age key is told why it cannot open the file" {
  make_pair plain
  gcmcrypt encrypt -R plain.pub data
  refuses 3 "a plugin's identity cannot open what was encrypted to a plain age1" gcmcrypt verify -k token.key data.gcm
}

@test "a file with no sender costs no touch when one is asked for" {
  seal
  make_pair host
  refuses 5 "it has no sender" gcmcrypt verify -k token.key --from-file host.pub data.gcm
  assert_plugin_log
}

@test "a plugin sees neither our passphrase nor our descriptors" {
  export PLUGIN_SCRIPT='log(os.environ.get("PHRASE"), os.path.exists("/proc/self/fd/7"))'
  PHRASE=secret gcmcrypt encrypt -R token.pub --passphrase-env PHRASE "${CHEAP[@]}" data 7<token.key
  assert_plugin_log recipient-v1 "None False"
}

@test "the real age-plugin-batchpass works both ways" {
  command -v age-plugin-batchpass >/dev/null || skip "age-plugin-batchpass is not on PATH: tests/real-plugin builds it"
  (umask 077 && echo AGE-PLUGIN-BATCHPASS-1JCS0Q9 >batchpass.key)
  export AGE_PASSPHRASE=right AGE_PASSPHRASE_WORK_FACTOR=10
  gcmcrypt encrypt -k batchpass.key -R token.pub data
  run -0 gcmcrypt decrypt -k batchpass.key -o - data.gcm
  assert_output hello
  AGE_PASSPHRASE=wrong refuses 3 "age-plugin-batchpass: " gcmcrypt decrypt -k batchpass.key -o out data.gcm
}

@test "the manual's recipe works" {
  make_pair offline
  mkdir photos
  cp data photos
  cp token.key token.identity
  GUIDE=$PROJECT/docs/keys.md follow "Hardware tokens" 2
  cmp data restored/data
  assert_plugin_log recipient-v1 identity-v1
}
