#!/usr/bin/env bats
# Nobody is locked out by accident: encrypt's side.
# shellcheck disable=SC2030,SC2031 # update() sets $output itself

load ../helpers/readers

@test "--remove keeps a recipient's secret key, of any kind and however it is saved" {
  umask 077
  for kind in x25519 pq ssh age-pq; do
    make_key $kind $kind
    mkdir tree
    cp $kind.key tree/plain
    iconv -t UTF-16 $kind.key >tree/utf16
    { seq 5000 && cat $kind.key; } >tree/notes
    if [[ $kind == ssh ]]; then
      cp ssh.key tree/other-form
      ssh-keygen -q -p -N "correct horse" -f tree/other-form
    else
      tr '[:upper:]' '[:lower:]' <$kind.key >tree/other-form
    fi
    echo text >tree/data
    run -2 gcmcrypt encrypt -R $kind.pub -k key -f --recursive --remove tree
    assert_equal "$(grep -c 'never removed' <<<"$output")" 4
    assert_equal "$(echo tree/*)" "tree/data.gcm tree/notes tree/other-form tree/plain tree/utf16"
    rm -r tree
  done
}

@test "--remove keeps what may be a locked key, unless something else opens the output or -f is given" {
  make_pair me
  make_pair other
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -a -o locked me.key
  refuses 2 "may be a locked key file" gcmcrypt encrypt -R me.pub --remove locked
  for way in -f "-k key" "--passphrase-file pass ${CHEAP[*]}"; do
    cp locked copy
    # shellcheck disable=SC2086 # several words
    gcmcrypt encrypt -R me.pub $way --remove copy
    assert [ ! -e copy ]
    rm copy.gcm
  done
  gcmcrypt encrypt -R me.pub --remove other.key
}

@test "a key that shares a line with another draws a warning, and a line that is commented out none" {
  make_pair one
  for kind in x25519 pq ssh; do
    make_key $kind $kind
    printf '\n%s daily%s\n' "$(<one.pub)" "$(<$kind.pub)" >joined
    echo "$(<one.pub) # daily $(<$kind.pub)" >flattened
    printf '%s\n# %s\n' "$(<one.pub)" "$(<$kind.pub)" >commented
    run -0 gcmcrypt encrypt -R joined -o /dev/null pass
    assert_output --regexp 'warning: joined: line 2: .*not used'
    run -0 gcmcrypt encrypt -R flattened -o /dev/null pass
    assert_output --regexp 'warning: flattened: line 1: .*not used'
    run -0 gcmcrypt encrypt -R commented -o /dev/null pass
    assert_output ""
  done
  tr '\n' ' ' <one.key >flat.key
  refuses 2 comment gcmcrypt encrypt -k flat.key -o out pass
}

@test "-f warns when the old output had more readers" {
  make_pair me
  make_key you pq
  gcmcrypt encrypt -R you.pub -k key -a pass
  run -0 gcmcrypt encrypt -R me.pub -k key -f pass
  assert_output ""
  run -0 gcmcrypt encrypt -R me.pub -f pass
  assert_output --partial "pass.gcm: it had 2 readers, and its replacement has 1"
  run -0 gcmcrypt encrypt -R me.pub -f -o pass.gcm --exec -- true
  assert_output ""
}

# update SIGN KEYS...: updates the tree, skips all of it, and warns once of that sign, or with "" not at all.
update() {
  run -0 gcmcrypt encrypt "${@:2}" "${CHEAP[@]}" --update --recursive tree --output-dir out
  assert_output --partial "0 files encrypted, 2 up to date"
  if [[ $1 ]]; then assert_output --regexp "other readers, since $1; .gcmcrypt rekey"; fi
  assert_equal "$(grep -c 'other readers' <<<"$output")" $((${#1} > 0))
}

is_newer() { touch "$1" && [[ $(stat -c %.9Y "$1") > $(stat -c %.9Z "$2") ]]; }

@test "--update warns when what it skips may have other readers" {
  for name in me you third; do make_pair $name; done
  make_key pq pq
  gcmcrypt keygen --shared -o other
  echo other >other-pass
  mkdir tree
  touch -d 2001-01-01 tree/{a,b}
  gcmcrypt encrypt -k me.key -R you.pub -k key --passphrase-file pass "${CHEAP[@]}" --recursive tree --output-dir out

  update "" -k me.key -R you.pub -k key --passphrase-file pass
  update "its slots differ in kind or number" -k me.key -k key --passphrase-file pass
  update "its slots differ in kind or number" -k me.key -R pq.pub -k key --passphrase-file pass
  update "its slots differ in kind or number" -k me.key -R you.pub -k key --passphrase-file pass --sender me.key
  update "it was not written for the given keys" -k me.key -R you.pub -k other --passphrase-file pass
  update "it was not written for the given keys" -k me.key -R third.pub -k key --passphrase-file pass
  update "the passphrase does not open it" -k me.key -R you.pub -k key --passphrase-file other-pass
  wait_until is_newer you.pub out/a.gcm
  update "you.pub is newer" -k me.key -R you.pub -k key --passphrase-file pass
}
