#!/usr/bin/env bats
# gcmcrypt edit with real editors on a terminal, set up to remember all that they can.

load ../helpers/files

ESCAPE=$'\e' ENTER=$'\r'

setup() {
  enter_scratch
  unset VISUAL EDITOR XDG_{DATA,CONFIG,STATE,CACHE}_HOME VIMINIT EXINIT
  XDG_RUNTIME_DIR=$(mktemp -d -p /dev/shm)
  export XDG_RUNTIME_DIR HOME=$PWD/home TMPDIR=$PWD/home/tmp
  mkdir -p home/{tmp,kept,.nano}
  cat >home/.vimrc <<'END'
set nocompatible backup undofile viminfo='50,<100,n~/kept/viminfo
set backupdir=~/kept// undodir=~/kept// directory=~/kept// backupskip=
map Q Afrom-vimrc<Esc>
END
  printf '%s\n' "set historylog" "set positionlog" "set backup" "set backupdir $HOME/kept" >home/.nanorc
  printf '%s' 'bind ^B "from-nanorc" main' >>home/.nanorc
  gcmcrypt keygen --shared -o key
  printf 'USER=ann\nPASSWORD=s3cr3t\n' | gcmcrypt encrypt -k key -o data.gcm
}

teardown() {
  local left
  left=$(ls -A "$XDG_RUNTIME_DIR")
  rm -r "$XDG_RUNTIME_DIR"
  assert_equal "$left" ""
}

# As root, nano would ignore $HOME and use the real one.
need_plain_user() {
  AS_USER=()
  ((EUID == 0)) || return 0
  AS_USER=(unshare --map-user 1000 --map-group 1000)
  "${AS_USER[@]}" true || skip "needs a user namespace"
}

text_of() { gcmcrypt decrypt -k key <"$1"; }
home_has_secret() { grep -r s3cr3t home; }

# It searches for the secret, deletes it, and uses a key that the user's settings define.
VIM_KEYS="/s3cr3t${ENTER}ddQ:wq$ENTER"
NANO_KEYS=(s3cr3t $'\x17' Search "s3cr3t$ENTER"$'\x0b\x02\x18' "modified buffer" y "DOS Format" "$ENTER")

@test "left to themselves, these editors do put the secret in the home directory" {
  need_plain_user
  text_of data.gcm >plain
  on_terminal s3cr3t "$VIM_KEYS" -- vim plain
  home_has_secret
  rm home/kept/*
  run -1 home_has_secret
  text_of data.gcm >plain
  on_terminal "${NANO_KEYS[@]}" -- "${AS_USER[@]}" nano plain
  home_has_secret
}

@test "vim keeps the user's settings, and leaves nothing behind, under any of its names" {
  mkdir bin wrapper
  ln -s "$(command -v vim)" bin/vi
  ln -s "$(command -v vim)" "bin/my editor"
  printf '#!/bin/sh\nexec vim "$@"\n' >wrapper/vi
  chmod +x wrapper/vi
  cp data.gcm before
  for editor in "" "vim -N" "LC_ALL=C env '$PWD/bin/my editor'" wrapper/vi; do
    cp before data.gcm
    PATH=$PWD/bin:$PATH EDITOR=$editor run -0 on_terminal s3cr3t "$VIM_KEYS" -- gcmcrypt edit -k key data.gcm
    assert_equal "$(text_of data.gcm)" USER=annfrom-vimrc
    run -1 home_has_secret
  done
}

@test "Neovim keeps the user's settings, and leaves nothing behind" {
  mkdir -p home/.config/nvim
  sed 's|viminfo=[^ ]*||' home/.vimrc >home/.config/nvim/init.vim
  text_of data.gcm >plain
  on_terminal s3cr3t "$VIM_KEYS" -- nvim plain
  grep -r s3cr3t home/.local
  rm -r home/.local home/kept/*
  echo 'set shadafile=~/kept/shada' >>home/.config/nvim/init.vim
  EDITOR=nvim run -0 on_terminal s3cr3t "$VIM_KEYS" -- gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm)" USER=annfrom-vimrc
  run -1 home_has_secret
}

@test "vim's swap and temporary files are not on disk even while it runs" {
  # shellcheck disable=SC2016 # for vim's shell
  EDITOR=vim run -0 on_terminal s3cr3t \
    ":preserve$ENTER"':%!grep -rl "s3cr[3]t" $HOME >../found; cat'"$ENTER:q!$ENTER" -- gcmcrypt edit -k key data.gcm
  assert_equal "$(cat ../found)" ""
  assert [ -e ../found ]
  refute_output --partial hint:
}

@test "nano keeps the user's settings, and leaves nothing behind" {
  need_plain_user
  EDITOR=nano run -0 on_terminal "${NANO_KEYS[@]}" -- "${AS_USER[@]}" gcmcrypt edit -k key data.gcm
  assert_equal "$(text_of data.gcm)" $'USER=ann\nfrom-nanorc'
  run -1 home_has_secret
}

@test "nvi keeps its recovery file in memory" {
  echo 'map Q :set recdir?' >home/.exrc
  EDITOR=nvi run -0 on_terminal s3cr3t "Q$ENTER" recdir= "$ENTER:q$ENTER" -- gcmcrypt edit -k key data.gcm
  assert_output --partial "recdir=\"$XDG_RUNTIME_DIR/gcmcrypt-edit-"
}

# hang_up EDITOR KEYS: types them once the text shows, and closes the terminal when TYPED has.
hang_up() {
  EDITOR=$1 TERM=xterm run -1 timeout 100 python3 -c '
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execvp("env", ["env", "--default-signal", *sys.argv[2:]])
def wait_for(text):
    shown = b""
    while text not in shown:
        shown += os.read(terminal, 4096)
wait_for(b"s3cr3t")
os.write(terminal, os.fsencode(sys.argv[1]))
wait_for(b"TYPED")
os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))' "$2" "${AS_USER[@]}" gcmcrypt edit -k key data.gcm
}

@test "a hang-up keeps what was typed and never saved, encrypted" {
  need_plain_user
  # Long, so that most of it is in no swap file.
  { echo s3cr3t && seq 20000; } >original
  gcmcrypt encrypt -k key -f -o data.gcm original
  echo 'bind ^T "TYPED" main' >home/.nanorc
  hang_up vim "iTYPED$ESCAPE"
  hang_up nano $'\x14'
  hang_up nvim "iTYPED$ESCAPE"
  for number in 1 2 3; do cmp <(text_of "data.gcm.edit-$number.unsaved.gcm") <(printf TYPED && cat original); done
  text_of data.gcm.edit-1.recovery.gcm | grep -aq TYPED
  text_of data.gcm | cmp - original
  run -1 grep -r -e TYPEDs3cr3t .
}
