#!/usr/bin/env bats
# Plugin recipients under rekey, edit and encrypt's guards.

load ../helpers/readers
load ../helpers/plugin

setup() {
  enter_scratch
  use_plugin
  make_pair me
  make_pair new
  export VISUAL="echo more >>"
}

@test "a listed plugin recipient is kept only if it is named, or an identity of its plugin is given" {
  make_token spare
  echo text | gcmcrypt encrypt -R me.pub -R token.pub >data.gcm
  for command in "rekey --add-file new.pub" edit; do
    read -ra words <<<"$command -q -k me.key"
    : >"$PLUGIN_LOG"
    refuses 2 "kept only if you name it" gcmcrypt "${words[@]}" data.gcm
    assert [ ! -s "$PLUGIN_LOG" ]
    gcmcrypt "${words[@]}" -r "$PLUGIN_RECIPIENT" data.gcm
    gcmcrypt "${words[@]}" -k spare.key data.gcm
    opens data.gcm token
    shut_out data.gcm spare
  done
  refuses 2 "would lose access: $PLUGIN_RECIPIENT" gcmcrypt rekey -k me.key --new-key me.key --new-key new.key data.gcm
  gcmcrypt rekey -k me.key --drop "$PLUGIN_RECIPIENT" data.gcm
  shut_out data.gcm token
}

@test "an identity that a file was encrypted with is kept only by the one that opens it" {
  make_token spare
  echo text | gcmcrypt encrypt -R me.pub -k token.key >data.gcm
  refuses 2 "hidden recipient" gcmcrypt edit -k me.key -k spare.key data.gcm
  gcmcrypt edit -k spare.key -k token.key data.gcm
  opens data.gcm me token
  shut_out data.gcm spare

  run -0 gcmcrypt rekey -k token.key --new-key me.key --new-key token.key data.gcm
  assert_output ""
  run -0 gcmcrypt rekey -k token.key --new-key me.key --new-key spare.key data.gcm
  assert_output --partial "loses access"
  gcmcrypt rekey -k me.key --drop age1scripted data.gcm
  assert_equal "$(slot_types data.gcm)" "x25519 recipients"
}

@test "an edit is rescued if the plugin has gone by the time that it is saved" {
  echo text | gcmcrypt encrypt -k token.key --hide-recipients >data.gcm
  run -1 env VISUAL="mv $PLUGIN_DIR away; echo more >>" gcmcrypt edit -k token.key data.gcm
  mv away "$PLUGIN_DIR"
  assert_equal "$(gcmcrypt decrypt -k token.key <data.gcm.edit-1.gcm)" $'text\nmore'
}

@test "--remove keeps a plugin's identity without -f, and pubkey says whom to ask" {
  refuses 2 "holds a plugin's identity" gcmcrypt encrypt -R token.pub --remove token.key
  refuses 2 "ask age-plugin-scripted" gcmcrypt pubkey token.key
  gcmcrypt encrypt -R me.pub --remove -f token.key
}
