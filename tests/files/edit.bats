#!/usr/bin/env bats
# gcmcrypt edit: it loses no saved edit, and leaves no plaintext.
# shellcheck disable=SC2016,SC2030,SC2031 # the scripts are for other shells, and each test sets its own editor

load ../helpers/readers

setup() {
  enter_scratch
  unset VISUAL
  XDG_RUNTIME_DIR=$(mktemp -d -p /dev/shm)
  export XDG_RUNTIME_DIR EDITOR="echo new >>"
  gcmcrypt keygen --shared -o key
  echo "correct horse" >pass
  echo old | gcmcrypt encrypt -k key -o data.gcm
  cp data.gcm ../before
}

teardown() {
  local left
  left=$(ls -A "$XDG_RUNTIME_DIR")
  rm -r "$XDG_RUNTIME_DIR" ${place:+"$place"}
  assert_equal "$left" ""
}

# editor SCRIPT: it gets the file as $1.
editor() {
  printf '#!/bin/bash\n%s\n' "$1" >../editor
  chmod +x ../editor
  EDITOR=../editor
}

text_of() { gcmcrypt decrypt -k key <"$1"; }

assert_rescued() {
  assert_output --partial "your edit is in $1"
  assert_equal "$(text_of "$1")" $'old\nnew'
}

# in_namespace SCRIPT: with mounts of its own.
in_namespace() {
  unshare -rm true || skip "needs a mount namespace"
  run unshare -rm bash -ec "$1"
}

@test "the same readers, armor, mode and owner are kept, behind a link too" {
  make_pair me
  make_key ann pq
  make_key bob ssh
  cat {me,ann,bob}.pub >team.pub
  echo old | gcmcrypt encrypt -R team.pub -k key --passphrase-file pass "${CHEAP[@]}" -a -f -o data.gcm
  chmod 640 data.gcm
  ((EUID != 0)) || chown 12345:54321 data.gcm
  ln -s data.gcm link.gcm
  before=$(stat -c '%a %u %g' data.gcm)
  run -0 gcmcrypt edit -k key --passphrase-file pass -R team.pub link.gcm
  assert_line "  $(gcmcrypt pubkey bob.key) bob@host"
  assert_line "  a shared key"
  assert_line "  the passphrase"
  assert_equal "$(stat -c '%a %u %g' data.gcm)" "$before"
  assert_equal "$(head -1 data.gcm)" "-----BEGIN GCMCRYPT FILE-----"
  assert_equal "$(gcmcrypt decrypt --passphrase-file pass <data.gcm)" $'old\nnew'
  opens data.gcm me ann bob
}

@test "real editors work, and VISUAL comes first" {
  printf '%s\n' s/old/ed/ w q | VISUAL="ed -s" EDITOR=false gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm)" ed
  VISUAL="" EDITOR="sed -i s/ed/sed/" gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm)" sed
}

@test "with no change the file is untouched, even if the editor saved it again" {
  before=$(stat -c '%i %y %z' data.gcm)
  for EDITOR in : true "sed -i s/absent//"; do
    run -0 gcmcrypt edit -k key data.gcm
    assert_output --partial "data.gcm: unchanged"
  done
  assert_equal "$(stat -c '%i %y %z' data.gcm)" "$before"
}

@test "a new file is made for the keys, unless nothing is saved" {
  make_pair me
  run -0 env EDITOR=true gcmcrypt edit -k key new.gcm
  assert [ ! -e new.gcm ]
  gcmcrypt edit -k key -R me.pub -a new.gcm
  assert_equal "$(gcmcrypt decrypt -k me.key <new.gcm)" new
  assert_equal "$(slot_types new.gcm)" "shared x25519 recipients"
  refuses 5 "no such file" gcmcrypt edit -k me.key --from-file me.pub absent.gcm
}

@test "the editor gets a private file in memory, its name as an argument, and no secret" {
  name=$'-a b;$(touch ran)`touch ran`\'"\n.env'
  cp data.gcm "./$name.gcm"
  editor 'printf %s "${1##*/}" >../name; stat -c %a "${1%/*}" "$1" >../modes; stat -f -c %T "$1" >>../modes
    env >../variables; ls /proc/$$/fd >../descriptors; echo swap >"${1%/*}/.swp"; echo new >>"$1"'
  KEY=$(<key) PASS=horse gcmcrypt edit --key-env KEY --passphrase-env PASS -- "$name.gcm" 7<key
  assert_equal "$(<../name)" "$name"
  assert_equal "$(<../modes)" $'700\n600\ntmpfs'
  run -1 grep -e ^KEY= -e ^PASS= ../variables
  run -1 grep -x 7 ../descriptors
  assert [ ! -e ran ]
  assert_equal "$(text_of "./$name.gcm")" $'old\nnew'
}

@test "what it could not finish is refused before the editor starts" {
  export EDITOR="touch ran"
  make_pair me
  make_pair you
  echo old | gcmcrypt encrypt -R me.pub -R you.pub >listed.gcm
  echo old | gcmcrypt encrypt -R me.pub -R you.pub --hide-recipients >hidden.gcm
  echo old | gcmcrypt encrypt -R me.pub -k key >shared.gcm
  { echo old | gcmcrypt encrypt -k key -a && echo Regards; } >note.gcm
  head -c 100000 /dev/zero | gcmcrypt encrypt -k key | head -c 90000 >cut.gcm
  refuses 2 "-R lacks: $(<you.pub)" gcmcrypt edit -k me.key -R me.pub listed.gcm
  refuses 2 "hidden recipient" gcmcrypt edit -k me.key hidden.gcm
  refuses 2 "shared key that was not given" gcmcrypt edit -k me.key shared.gcm
  refuses 2 "keeps every reader" gcmcrypt edit -k me.key --drop "$(<you.pub)" listed.gcm
  refuses 2 "text outside the armor" gcmcrypt edit -q -k key note.gcm
  refuses 4 "cut.gcm: " gcmcrypt edit -q -k key cut.gcm
  refuses 4 "pass: " gcmcrypt edit -k key pass
  refuses 3 "none of the given keys" gcmcrypt edit -k me.key data.gcm
  refuses 2 "not a regular file" gcmcrypt edit -k key .
  refuses 2 "needs a named file" gcmcrypt edit -k key -
  refuses 2 "no key given" gcmcrypt edit new.gcm
  refuses 1 "cannot write there" gcmcrypt edit -k key absent/new.gcm
}

@test "an editor that fails changes nothing, and what it saved is rescued" {
  refuses 1 "exited with status 1" env EDITOR=false gcmcrypt edit -q -k key data.gcm
  refuses 1 "the editor left no file" env EDITOR=rm gcmcrypt edit -q -k key data.gcm
  editor 'echo new >>"$1"; exit 3'
  run -1 gcmcrypt edit -k key data.gcm
  assert_rescued data.gcm.edit-1.gcm
  editor 'echo new >>"$1"; kill -KILL $$'
  run -1 gcmcrypt edit -k key data.gcm
  assert_rescued data.gcm.edit-2.gcm
  cmp data.gcm ../before
}

@test "a file that changes or appears meanwhile is kept, and so is the edit" {
  editor 'echo new >>"$1"; echo theirs | gcmcrypt encrypt -k key -f -o data.gcm'
  run -1 gcmcrypt edit -k key data.gcm
  assert_rescued data.gcm.edit-1.gcm
  assert_equal "$(text_of data.gcm)" theirs

  editor 'printf "old\nnew\n" >"$1"; echo theirs >new.gcm'
  run -1 gcmcrypt edit -k key new.gcm
  assert_rescued new.gcm.edit-1.gcm
  assert_equal "$(<new.gcm)" theirs
}

@test "a signal stops the editor, even a deaf one, and the edit is rescued" {
  editor 'echo new >>"$1"; kill -TERM $PPID; exec sleep 60'
  run -1 gcmcrypt edit -k key data.gcm
  assert_rescued data.gcm.edit-1.gcm
  editor 'echo new >>"$1"; trap "" HUP; kill -HUP $PPID; exec sleep 600'
  run -1 env --default-signal gcmcrypt edit -k key data.gcm
  assert_output --partial "hung up"
  assert_rescued data.gcm.edit-2.gcm
  cmp data.gcm ../before
}

@test "a terminal that hangs up loses nothing" {
  editor 'echo new >>"$1"; trap "echo more >\"$1.save\"; exit 0" HUP; echo ready; while :; do sleep 0.1; done'
  run -1 python3 -c '
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execvp("env", ["env", "--default-signal", *sys.argv[1:]])
shown = b""
while b"ready" not in shown:
    shown += os.read(terminal, 4096)
os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))' gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm.edit-1.gcm)" $'old\nnew'
  cmp data.gcm ../before
}

@test "Ctrl-C is the editor's business" {
  editor 'trap "echo new >>\"$1\"; exit 0" INT; echo ready; while :; do read -r -t 0.1 _; done'
  run -0 on_terminal ready $'\x03' -- gcmcrypt edit -k key data.gcm
  run -0 on_terminal ready $'\x03' -- env EDITOR="cd .; ../editor" gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm)" $'old\nnew\nnew'
}

@test "on a full disk the edit goes elsewhere, and at last to the terminal" {
  mkdir disk elsewhere
  editor 'echo new >>"$1"; cat /dev/zero >disk/filling 2>/dev/null; true'
  in_namespace 'mount -t tmpfs -o size=64k none disk; cp data.gcm disk
    TMPDIR=elsewhere gcmcrypt edit -k key disk/data.gcm || echo "exit $?"; cmp disk/data.gcm data.gcm; ls disk'
  assert_success
  assert_line "exit 1"
  assert_rescued elsewhere/data.gcm.edit-1.gcm

  skip_if_sanitized # ThreadSanitizer fills TMPDIR as it starts
  in_namespace 'mount -t tmpfs -o size=64k none disk; cp data.gcm disk
    XDG_RUNTIME_DIR=$PWD/disk TMPDIR=disk gcmcrypt edit -k key disk/data.gcm'
  assert_failure 1
  assert_equal "$(gcmcrypt decrypt -k key <<<"$output")" $'old\nnew'
}

@test "plaintext never goes to a folder that is not in memory" {
  [[ $(stat -f -c %T .) != tmpfs ]] || skip "the scratch directory is in memory"
  editor 'echo "$1"'
  run -0 env XDG_RUNTIME_DIR="$PWD" gcmcrypt edit -k key data.gcm
  assert_line --regexp '^/dev/shm/gcmcrypt-edit-....../data$'
  in_namespace 'mount --bind . /dev/shm; XDG_RUNTIME_DIR=$PWD gcmcrypt edit -k key data.gcm'
  assert_failure 2
  assert_output --partial "is a tmpfs"
}

@test "plaintext that SIGKILL left is pointed out, and that of a running edit is not" {
  editor 'EDITOR=true gcmcrypt edit -k key data.gcm; kill -KILL $PPID'
  run -137 gcmcrypt edit -k key data.gcm
  refute_output --partial warning
  run -0 env EDITOR=true gcmcrypt edit -k key data.gcm
  assert_output --partial "$(echo "$XDG_RUNTIME_DIR"/*): an edit that was killed left plaintext"
  rm -r "${XDG_RUNTIME_DIR:?}"/*
}

@test "a rescue is not for a reader who was dropped meanwhile" {
  for name in me ann bob; do make_pair $name; done
  echo old | gcmcrypt encrypt -R me.pub -R ann.pub -R bob.pub -f -o data.gcm
  editor 'echo new >>"$1"; exit 1'
  run -1 gcmcrypt edit -k me.key data.gcm
  opens data.gcm.edit-1.gcm me ann bob

  editor 'gcmcrypt rekey -k me.key --drop "$(<bob.pub)" data.gcm; echo new | tee -a "$1" >"$1.save"'
  run -1 gcmcrypt edit -k me.key data.gcm
  assert_equal "$(gcmcrypt decrypt -k me.key <data.gcm.edit-2.gcm)" $'old\nnew'
  shut_out data.gcm.edit-2.gcm bob

  editor 'gcmcrypt rekey -k me.key --drop "$(<ann.pub)" data.gcm; echo unsaved >"$1.save"; exit 1'
  run -1 gcmcrypt edit -k me.key data.gcm
  opens data.gcm.edit-1.unsaved.gcm me
  shut_out data.gcm.edit-1.unsaved.gcm ann
}

@test "nor for a shared key or passphrase that was replaced meanwhile" {
  mkdir elsewhere
  gcmcrypt keygen --shared -o newer
  number=0
  for old in "-k key" "--passphrase-file pass"; do
    read -ra secret <<<"$old"
    echo old | gcmcrypt encrypt "${secret[@]}" "${CHEAP[@]}" -f -o data.gcm
    editor "gcmcrypt rekey $old --new-key newer data.gcm"'; echo new >>"$1"'
    TMPDIR=elsewhere run -1 gcmcrypt edit "${secret[@]}" data.gcm
    rescue=data.gcm.edit-$((++number))
    assert_output --partial "a new key, which is in elsewhere/$rescue.key"
    assert_equal "$(stat -c %a "elsewhere/$rescue.key")" 600
    assert_equal "$(gcmcrypt decrypt -k "elsewhere/$rescue.key" <"$rescue.gcm")" $'old\nnew'
    run -3 gcmcrypt verify "${secret[@]}" "$rescue.gcm"
  done

  echo old | gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -f -o data.gcm
  editor 'gcmcrypt encrypt --passphrase-file pass --kdf-memory 64K -f -o data.gcm key; echo new >>"$1"'
  run -1 gcmcrypt edit --passphrase-file pass data.gcm
  gcmcrypt verify --passphrase-file pass data.gcm.edit-3.gcm
}

@test "an editor that returns at once gets a hint, and one that was used does not" {
  run -0 env EDITOR=true gcmcrypt edit -k key data.gcm
  assert_line --partial "hint: the editor (true) returned at once"
  run -0 env EDITOR="sleep 2; :" gcmcrypt edit -k key data.gcm
  refute_output --partial hint:
  run -0 gcmcrypt edit -k key data.gcm
  refute_output --partial hint:
}

@test "-R says whom it lists that the file lacks" {
  for name in me joiner; do make_pair $name; done
  printf '%s\n' "$(<me.pub) me" "$(<joiner.pub) joiner" >team.pub
  echo old | gcmcrypt encrypt -R me.pub -f -o data.gcm
  run -0 gcmcrypt edit -k me.key -R team.pub data.gcm
  assert_line --regexp "warning: .*cannot read it.*: $(<joiner.pub) joiner$"
  assert_equal "$(grep -c warning <<<"$output")" 1
  shut_out data.gcm joiner
}

@test "it works for a user other than root under any umask" {
  ((EUID == 0)) || skip "needs root"
  # Below the test's own directory, another user could reach nothing.
  place=$(mktemp -d /tmp/gcmcrypt-edit.XXXXXX)
  chown 54321 "$place" "$XDG_RUNTIME_DIR"
  install -o 54321 "$(command -v gcmcrypt)" key data.gcm "$place"
  as_user() {
    TMPDIR=$place env -C "$place" setpriv --reuid 54321 --regid 54321 --clear-groups \
      sh -c "umask $mask"'; exec ./gcmcrypt "$@"' sh "$@"
  }
  for mask in 000 277 777; do
    # This editor replaces the file.
    EDITOR='f() { cat "$1" - >"$1.new"; mv "$1.new" "$1"; }; f' as_user edit -k key data.gcm <<<$mask
    as_user edit -k key "new-$mask.gcm"
    EDITOR='f() { echo new >>"$1"; false; }; f' run -1 as_user edit -k key "new-$mask.gcm"
    assert_equal "$(as_user decrypt -k key -o - "new-$mask.gcm.edit-1.gcm")" $'new\nnew'
  done
  assert_equal "$(text_of "$place/data.gcm" | xargs)" "old 000 277 777"
}
