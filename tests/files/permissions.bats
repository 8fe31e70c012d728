#!/usr/bin/env bats
# Two users other than root, Ann and Bob, who share the group of a team. Eve is in no group of theirs.

load ../helpers/files

ANN=54301 BOB=54302 EVE=54303 TEAM=54300

# They can reach neither bats' directories nor, perhaps, the build's.
setup_file() {
  ((EUID == 0)) || return 0
  COMMONS=$(mktemp -d -p /tmp)
  export COMMONS
  chmod 755 "$COMMONS"
  install -m 755 "$GCMCRYPT_BUILD/bin/gcmcrypt" "$COMMONS"
}

teardown_file() { [[ -z $COMMONS ]] || rm -rf "$COMMONS"; }

setup() {
  ((EUID == 0)) || skip "acting as other users needs root"
  PATH=$COMMONS:$PATH
  umask 022
  mkdir "$COMMONS/$BATS_TEST_NUMBER"
  cd "$COMMONS/$BATS_TEST_NUMBER" || return
  GCM=$(gcmcrypt keygen --shared)
  export GCM
  KEY=(--key-env GCM)
  echo "correct horse" >pass
  echo A=1 >plain
  install -d -o $ANN -g $ANN ann
  install -d -o $ANN -g $TEAM -m 775 team
}

ann() { setpriv --reuid $ANN --regid $ANN --groups $TEAM "$@"; }
bob() { setpriv --reuid $BOB --regid $BOB --groups $TEAM "$@"; }
eve() { setpriv --reuid $EVE --regid $EVE --clear-groups "$@"; }

# seal NAME OWNER MODE
seal() {
  rm -f "$1"
  gcmcrypt encrypt "${KEY[@]}" -o "$1" plain
  chown "$2" "$1"
  chmod "$3" "$1"
}

access() { stat -c '%u:%g %a' "$1"; }
modes() { (cd "$1" && find . -printf '%p %m\n' | sed 's/\.gcm / /' | sort); }
rekey() { "$1" gcmcrypt rekey "${KEY[@]}" --new-key-env GCM "${@:2}"; }

@test "every command works under any umask, and gives others no more than that allows" {
  mkdir -p tree/a/b
  cp plain tree/a/b/file
  setfattr -n user.colour -v blue tree/a/b/file || skip "no extended attributes here"
  for mask in 000 077 177 277 777; do
    umask $mask
    ann gcmcrypt keygen --shared -o ann/$mask.key
    own=(-k "ann/$mask.key")
    for summary in "1 file encrypted" "1 up to date"; do
      run -0 ann gcmcrypt encrypt "${own[@]}" --update --sync --recursive tree --output-dir ann/$mask/new/store
      assert_output --partial "$summary"
    done
    ann gcmcrypt rekey "${own[@]}" --new-key-env GCM --recursive ann/$mask
    ann gcmcrypt decrypt "${KEY[@]}" --remove --recursive ann/$mask
    ann gcmcrypt cbc encrypt --passphrase-file pass --recursive ann/$mask/new --output-dir ann/$mask/cbc
    ann gcmcrypt cbc decrypt --passphrase-file pass --recursive ann/$mask/cbc
    ann cmp plain ann/$mask/cbc/store/a/b/file
    assert_equal "$(find ann/$mask* -type f ! -name '*.enc' -perm /77)" ""
    [[ $mask == 000 ]] || assert_equal "$(find ann/$mask -perm /77)" ""

    ann gcmcrypt encrypt "${KEY[@]}" --preserve -o ann/$mask.gcm tree/a/b/file
    rekey ann ann/$mask.gcm
    assert_equal "$(access ann/$mask.gcm) $(getfattr --only-values -n user.colour ann/$mask.gcm)" "$ANN:$ANN 644 blue"
  done
}

@test "teammates take turns with a file, and it keeps its group, mode and access list" {
  for mask in 000 022 077 777; do
    seal team/s.gcm $ANN:$TEAM 660
    umask $mask
    run -0 rekey bob team/s.gcm
    assert_output --partial "you become its owner, in place of user $ANN"
    assert_equal "$(access team/s.gcm)" "$BOB:$TEAM 660"
    rekey ann team/s.gcm
    assert_equal "$(access team/s.gcm)" "$ANN:$TEAM 660"
  done
  umask 077
  EDITOR='sed -i s/1/2/' bob gcmcrypt edit "${KEY[@]}" team/s.gcm
  assert_equal "$(access team/s.gcm) $(ann gcmcrypt decrypt "${KEY[@]}" -o - team/s.gcm)" "$BOB:$TEAM 660 A=2"

  setfacl -m u:4711:r team/s.gcm || skip "no access lists here"
  setfacl -d -m u:$EVE:rw team
  before=$(getfacl -cn team/s.gcm)
  rekey ann team/s.gcm
  assert_equal "$(getfacl -cn team/s.gcm)" "$before"
  seal team/s.gcm $ANN:$TEAM 660
  setfacl -b team/s.gcm
  chmod 4770 team/s.gcm
  rekey bob team/s.gcm
  assert_equal "$(access team/s.gcm)" "$BOB:$TEAM 770"
  refute eve cat team/s.gcm
}

@test "a group that cannot be kept is given up only if it had no rights of its own" {
  for mode in 600 644; do
    seal ann/s.gcm $ANN:$EVE $mode
    rekey ann ann/s.gcm
    assert_equal "$(access ann/s.gcm)" "$ANN:$ANN $mode"
  done
  for mode in 640 604; do
    seal ann/s.gcm $ANN:$EVE $mode
    refuses 1 "cannot keep its group" rekey ann ann/s.gcm
  done
}

@test "-f lets nobody read a file who could not read the one that it replaces" {
  seal team/s.gcm $ANN:$TEAM 640
  bob gcmcrypt encrypt "${KEY[@]}" -f -o team/s.gcm plain
  assert_equal "$(access team/s.gcm)" "$BOB:$TEAM 640"
  seal team/s.gcm $ANN:$EVE 640
  run -0 bob gcmcrypt cbc encrypt --passphrase-file pass -f -o team/s.gcm plain
  assert_output --partial "had owner $ANN:$EVE, mode 640"
  assert_equal "$(access team/s.gcm)" "$BOB:$BOB 600"

  seal team/s.gcm $ANN:$TEAM 640
  setfacl -d -m u:$EVE:r team || skip "no access lists here"
  bob gcmcrypt encrypt "${KEY[@]}" -f -o team/s.gcm plain
  refute eve cat team/s.gcm
  setfacl -m g::-,u:$EVE:r team/s.gcm
  bob gcmcrypt encrypt "${KEY[@]}" -f -o team/s.gcm plain
  refute ann cat team/s.gcm
  eve gcmcrypt verify "${KEY[@]}" team/s.gcm
}

@test "what cannot work is refused before a passphrase is asked for, or an editor starts" {
  install -d -m 1777 sticky
  seal team/read-only.gcm $ANN:$TEAM 644
  seal team/closed.gcm $ANN:$TEAM 600
  seal sticky/s.gcm $ANN:$TEAM 666
  seal ann/s.gcm $ANN:$TEAM 666
  export EDITOR='touch team/started'
  # With no terminal, a prompt would be exit 2.
  while IFS='|' read -r message arguments; do
    read -ra words <<<"$arguments"
    refuses 1 "$message" bob setsid -w gcmcrypt "${words[@]}" </dev/null
  done <<'END'
without the right to write it|rekey -p --new-passphrase team/read-only.gcm
without the right to write it|edit -p team/read-only.gcm
sticky directory|rekey -p --new-passphrase sticky/s.gcm
sticky directory|edit -p sticky/s.gcm
sticky directory|encrypt -p -f -o sticky/s.gcm plain
sticky directory|encrypt -p --remove -o team/out sticky/s.gcm
Permission denied|rekey -p --new-passphrase ann/s.gcm
Permission denied|edit -p ann/s.gcm
cannot open|encrypt -p team/closed.gcm
cannot remove|encrypt -p --remove -o team/out plain
cannot create|encrypt -p plain
cannot create|encrypt -p -o ann/out plain
cannot create|decrypt -p ann/s.gcm
cannot create|cbc encrypt -p -o ann/out plain
cannot create|keygen -p -o ann/out
cannot make the directory|encrypt -p --recursive team --output-dir ann/new/store
END
}

@test "every command works on a mirror with read-only files and directories, and leaves their modes" {
  mkdir -p ann/tree/a/b
  cp plain ann/tree/a/b/file
  cp plain ann/tree/top
  setfattr -n user.colour -v blue ann/tree/top || skip "no extended attributes here"
  setfacl -m u:4711:r ann/tree/top
  chown -R $ANN:$ANN ann
  chmod -R a-w ann/tree
  mirror=(ann gcmcrypt encrypt "${KEY[@]}" --update --recursive ann/tree --output-dir ann/store)
  "${mirror[@]}" --preserve
  rm ann/store/a/b/file.gcm
  "${mirror[@]}"
  run -0 "${mirror[@]}" --preserve
  assert_output "gcmcrypt: 0 files encrypted, 2 up to date, 0 failed"
  rekey ann --recursive ann/store
  EDITOR='sed -i s/1/2/' ann gcmcrypt edit "${KEY[@]}" ann/store/a/b/file.gcm
  ann gcmcrypt verify "${KEY[@]}" --recursive ann/store
  assert_equal "$(modes ann/store)" "$(modes ann/tree)"

  run -143 traced -e inject=renameat2:signal=TERM setpriv --reuid $ANN --regid $ANN --clear-groups \
    gcmcrypt rekey "${KEY[@]}" --new-key-env GCM --recursive ann/store
  assert_equal "$(modes ann/store)" "$(modes ann/tree)"

  ann gcmcrypt decrypt "${KEY[@]}" --preserve --remove --recursive ann/store
  assert_equal "$(modes ann/store)" "$(modes ann/tree)"
  assert_equal "$(<ann/store/a/b/file) $(getfattr --only-values -n user.colour ann/store/top)" "A=2 blue"
  refuses 1 "cannot remove" ann gcmcrypt encrypt "${KEY[@]}" --remove ann/tree/top
}

@test "a mirror of a teammate's files can be read by its maker, and by nobody new" {
  install -d -o $ANN -g $TEAM -m 050 ann/tree
  install -o $ANN -g $TEAM -m 040 plain ann/tree/shared
  install -o $ANN -g $EVE -m 604 plain ann/tree/not-for-eve
  bob gcmcrypt encrypt "${KEY[@]}" --preserve --recursive ann/tree --output-dir team/store
  run -0 bob gcmcrypt verify "${KEY[@]}" --recursive team/store
  assert_output --partial "2 files verified"
  assert_equal "$(access team/store/not-for-eve.gcm)" "$BOB:$BOB 600"
}

@test "an access list that cannot be copied lets nobody in" {
  seal ann/s.gcm $ANN:$TEAM 600
  setfacl -m u:4711:rw ann/s.gcm || skip "no access lists here"
  no_lists=(traced -e inject=fsetxattr:error=EOPNOTSUPP)
  refuses 1 "cannot keep its access list" "${no_lists[@]}" gcmcrypt rekey "${KEY[@]}" --new-key-env GCM ann/s.gcm
  "${no_lists[@]}" gcmcrypt decrypt "${KEY[@]}" --preserve ann/s.gcm
  assert_equal "$(access ann/s)" "$ANN:$TEAM 600"
}

@test "--remove loses no owner or execute bit, and gives plaintext away only with --preserve" {
  install -o $ANN -g $TEAM -m 750 plain script
  gcmcrypt encrypt "${KEY[@]}" --remove script
  assert_equal "$(access script.gcm)" "$ANN:$TEAM 750"
  cp -p script.gcm other.gcm
  gcmcrypt decrypt "${KEY[@]}" --remove --preserve script.gcm
  assert_equal "$(access script)" "$ANN:$TEAM 750"
  run -0 gcmcrypt decrypt "${KEY[@]}" --remove other.gcm
  assert_output --partial "yours alone"
  assert_equal "$(access other)" "0:0 700"
}

@test "--remove records the input's owner and mode also in an output that replaces another" {
  install -o $ANN -g $TEAM -m 750 plain script
  seal script.gcm $BOB:$BOB 660
  run -0 gcmcrypt encrypt "${KEY[@]}" -f --remove script
  assert_output --partial "the file that it replaced had owner $BOB:$BOB, mode 660"
  assert_equal "$(access script.gcm)" "$ANN:$TEAM 750"
}

@test "--remove passes on the access list with the mode, but shows no other extended attribute" {
  install -m 750 plain script
  setfacl -m u:4711:r,g::- script || skip "no access lists here"
  setfattr -n user.origin -v secret script
  list=$(getfacl -c script)
  gcmcrypt encrypt "${KEY[@]}" --remove script
  assert_equal "$(getfacl -c script.gcm)" "$list"
  assert_equal "$(getfattr -d script.gcm)" ""
}
