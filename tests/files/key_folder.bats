#!/usr/bin/env bats
# The folder of keys that readers use when no key is given, and locked keys beside open ones.

load ../helpers/readers

setup() {
  enter_scratch
  umask 077
  export XDG_CONFIG_HOME=$PWD/config VISUAL="echo more >>"
  FOLDER=$XDG_CONFIG_HOME/gcmcrypt/keys
  mkdir -p "$FOLDER"
  echo "correct horse" >pass
  for name in me other; do make_pair $name; done
  echo text | gcmcrypt encrypt -R me.pub >data.gcm
}

# lock FILE: FILE.locked, under the passphrase in `pass`.
lock() { gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -o "$1.locked" "$1"; }
no_terminal() { setsid -w gcmcrypt "$@"; }

@test "decrypt, verify, rekey and edit use the folder, with or without -R" {
  cp me.key "$FOLDER"
  assert_equal "$(gcmcrypt decrypt <data.gcm)" text
  gcmcrypt verify data.gcm
  gcmcrypt rekey --add-file other.pub data.gcm
  gcmcrypt edit -R other.pub data.gcm
  assert_equal "$(gcmcrypt decrypt -k other.key <data.gcm)" $'text\nmore'
  refuses 2 "is never replaced" gcmcrypt decrypt -f -o "$FOLDER/me.key" data.gcm
}

@test "the folder is under ~/.config unless XDG_CONFIG_HOME is an absolute path" {
  cp me.key "$FOLDER"
  mkdir home
  HOME=$PWD/home XDG_CONFIG_HOME=config refuses 2 "no key given" gcmcrypt verify data.gcm
  assert_output --partial "$PWD/home/.config/gcmcrypt/keys"
  mv config home/.config
  env -u XDG_CONFIG_HOME HOME="$PWD/home" gcmcrypt verify data.gcm
  refuses 2 "no key given" env -u XDG_CONFIG_HOME -u HOME gcmcrypt verify data.gcm
}

@test "the folder never chooses a new file's readers, nor stands in for a secret that was given" {
  cp me.key "$FOLDER"
  refuses 2 "no key given" gcmcrypt encrypt pass
  refuses 2 "no key given" gcmcrypt edit new.gcm
  gcmcrypt edit -R other.pub new.gcm
  refuses 3 "none of the keys in $FOLDER opens it" gcmcrypt verify new.gcm
  shut_out data.gcm other
  run -3 gcmcrypt verify --passphrase-file pass data.gcm
  gcmcrypt inspect new.gcm
}

@test "what else lies in the folder does no harm" {
  cp me.pub "$FOLDER"
  ln -s "$PWD/me.key" "$FOLDER/work"
  mkdir "$FOLDER/old"
  mkfifo "$FOLDER/pipe"
  echo junk >"$FOLDER/.work.swp"
  run -0 timeout 60 gcmcrypt decrypt -o - data.gcm
  assert_output text
  echo "my keys" >"$FOLDER/README"
  run -0 gcmcrypt verify data.gcm
  assert_output --partial "README: line 1: not a key; this file is passed over"
}

@test "after the folder's keys comes the prompt, and no key is unlocked for a file that has only a passphrase" {
  lock other.key
  cp me.key other.key.locked "$FOLDER"
  lock pass
  run -0 on_terminal "Passphrase: " $'correct horse\r' -- gcmcrypt verify pass.locked
  refute_output --partial "key file"
}

@test "a locked key is unlocked only if no open one fits, and then once for a whole tree" {
  lock other.key
  ssh-keygen -q -t ed25519 -a 1 -N "some words" -f id
  no_terminal verify -k id -k other.key.locked -k me.key data.gcm
  no_terminal rekey -k other.key.locked -k me.key --add-file id.pub data.gcm
  no_terminal edit -k other.key.locked -k me.key data.gcm

  mkdir tree
  for name in {1..8}; do gcmcrypt encrypt -R other.pub -o "tree/$name.gcm" pass; done
  cp me.key other.key.locked "$FOLDER"
  cp id "$FOLDER/ssh"
  run -0 on_terminal other.key.locked: $'correct horse\r' -- gcmcrypt verify -j 4 --recursive tree
  assert_equal "$(grep -c 'Passphrase for' <<<"$output")" 1
  refuses 2 "no terminal" no_terminal verify tree/1.gcm
  # One that cannot be unlocked does not hide the next.
  gcmcrypt verify -k id -k other.key.locked --passphrase-file pass tree/1.gcm
}

@test "a locked key is unlocked when it alone can check the sender, keep a reader or count as one's own" {
  gcmcrypt keygen --shared -o shared.key
  for name in me shared other; do lock $name.key; done
  echo text | gcmcrypt encrypt -k shared.key -R me.pub --sender other.key >signed.gcm
  gcmcrypt verify -k shared.key -k me.key.locked --passphrase-file pass --from-file other.pub --trust-readers signed.gcm
  gcmcrypt rekey -k me.key -k shared.key.locked --passphrase-file pass --drop sender signed.gcm
  opens signed.gcm me shared
  echo text | gcmcrypt encrypt -R me.pub -R other.pub --sender me.key >both.gcm
  gcmcrypt verify -k me.key -k other.key.locked --passphrase-file pass --from-file me.pub both.gcm
}
