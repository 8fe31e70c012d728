#!/usr/bin/env bats
# Readers whom a list names but a file would lack, and dropping one by name.

load ../helpers/readers

@test "a line that is passed over is shown even with -q, and stops --remove" {
  for name in me you; do make_pair $name; done
  ssh-keygen -q -t ecdsa -N "" -f ecdsa
  cat me.pub ecdsa.pub >other-type
  printf '\n%s Me%s\n' "$(<me.pub)" "$(<you.pub)" >joined
  { echo "here $(cut -d ' ' -f 1,2 ecdsa.pub)" && cat me.pub; } | tac >scanned
  for list in other-type joined scanned; do
    echo text >data
    run -0 gcmcrypt encrypt -q -R $list -f data
    assert_output --partial "warning: $list: line 2: "
    refuses 2 "so --remove does nothing" gcmcrypt encrypt -q -R $list -f --remove data
    for option in --add-file --new-recipients-file; do
      run -0 gcmcrypt rekey -q -k me.key $option $list data.gcm
      assert_output --partial "warning: $list: line 2: "
    done
  done
  cat me.pub me.pub >twice
  run -0 gcmcrypt encrypt -q -R twice -f --remove data
  assert_output ""
}

@test "a post-quantum key beside a plugin's draws the warning" {
  load ../helpers/plugin
  use_plugin
  make_key pq pq
  run -0 gcmcrypt encrypt -R pq.pub -R token.pub pass
  assert_output --partial "post-quantum keys are mixed"
  gcmcrypt encrypt -R pq.pub -f pass
  run -0 gcmcrypt rekey -k pq.key --add-file token.pub pass.gcm
  assert_output --partial "post-quantum keys are mixed"
}

@test "--drop takes a name that -R gives, for every key that has it" {
  for name in me laptop desktop bobby; do make_pair $name; done
  printf '%s\r\n' "$(<me.pub) Me" "$(<laptop.pub) Bob Çelik" "$(<desktop.pub) Bob Çelik # at home" "$(<bobby.pub) Bob" >team.pub
  gcmcrypt encrypt -R team.pub pass
  refuses 2 "nor a name that -R gives: Çelik" gcmcrypt rekey -k me.key -R team.pub --drop Çelik pass.gcm
  refuses 2 "nor a name that -R gives" gcmcrypt rekey -k me.key --drop Bob pass.gcm
  refuses 2 "edit keeps every reader" gcmcrypt edit -k me.key -R team.pub --drop Bob pass.gcm
  gcmcrypt rekey -k me.key -R team.pub --drop "Bob Çelik" pass.gcm
  opens pass.gcm me bobby
  shut_out pass.gcm laptop
  shut_out pass.gcm desktop
  run -0 gcmcrypt rekey -k me.key -R team.pub --new-key me.key --drop Bob pass.gcm
  assert_output ""
  shut_out pass.gcm bobby
}
