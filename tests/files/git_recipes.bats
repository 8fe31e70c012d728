#!/usr/bin/env bats
# The recipes for secrets in git and in CI, as docs/files.md prints them.
# shellcheck disable=SC2016 # nothing is to be expanded

load ../helpers/readers
load ../helpers/guide

GIT="Keep secrets in git"
CI="Give secrets to a program"

# The repository starts with a file for ann, and then for her and me.
setup() {
  enter_scratch
  unset VISUAL
  export GUIDE=$PROJECT/docs/files.md HOME=$PWD EDITOR="sed -i s/old/new/" GIT_CONFIG_NOSYSTEM=1 TMPDIR=$PWD/temporary
  mkdir temporary
  for name in my ann ci stranger; do make_pair $name; done
  git config --global user.name test
  git config --global user.email test@example.org
  git init -q repository
  cd repository || return
  for name in my ann ci; do echo "$(<../$name.pub) $name"; done >team.pub
  echo TOKEN=ancient | gcmcrypt encrypt -k ../ann.key -o secrets.env.gcm
  commit
  echo TOKEN=old | gcmcrypt encrypt -k ../ann.key -k ../my.key -f -o secrets.env.gcm
  commit
}

commit() { git add . && git commit -q -m Change; }

@test "a diff shows the text on request, and a verbose commit writes no plaintext" {
  rm team.pub
  printf '# no newline' >.gitattributes
  follow "$GIT" 1
  gcmcrypt edit -k ../my.key secrets.env.gcm
  DECRYPT=1 run -0 git diff
  assert_line -- -TOKEN=old
  assert_line +TOKEN=new
  GIT_EDITOR="sed -i 1iChange" git commit -qav
  grep '^+encrypted: ' .git/COMMIT_EDITMSG
  run -1 grep -r TOKEN= ..
}

@test "a diff shows every new reader, and someone who joined later can read the log" {
  follow "$GIT" 1
  gcmcrypt edit -k ../my.key secrets.env.gcm
  commit
  gcmcrypt rekey -k ../my.key --add-file ../ci.pub --add-file ../stranger.pub secrets.env.gcm
  run -0 git diff
  assert_line "+  recipient:  $(<../ci.pub) ci"
  assert_line "+  recipient:  $(<../stranger.pub)"
  refute_output --partial TOKEN
  commit

  gcmcrypt keygen --shared -o ../shared.key
  echo TOKEN=new | gcmcrypt encrypt -R team.pub -k ../shared.key --hide-recipients -f -o secrets.env.gcm
  run -0 git diff
  assert_line "+  slot:       shared"
  assert_line "+  recipients: hidden"
  truncate -s -1 secrets.env.gcm
  commit

  DECRYPT=1 run -0 git log -p -- secrets.env.gcm
  assert_line +TOKEN=old
  assert_line --regexp '^\+unreadable \(exit 3\): [0-9 ]+$'
  assert_line --regexp '^\+unreadable \(exit 4\): [0-9 ]+$'
  refute_output --partial gcmcrypt:
}

@test "CI gets awkward secrets as they are written, and only from the team" {
  printf '#!/bin/sh\necho "$TOKEN|$PASSWORD|$PEM|${CI_KEY:-no key}"\n' >deploy
  chmod +x deploy
  printf '%s\r\n' TOKEN=old 'PASSWORD=pa$$w0rd & "$(touch ran)"' "PEM='one" "two'" |
    gcmcrypt encrypt -R team.pub --sender ../ann.key -f -o secrets.env.gcm
  follow "$CI" 2
  CI_KEY=$(<../ci.key)
  export CI_KEY
  run -0 follow "$CI" 1
  assert_output $'new|pa$$w0rd & "$(touch ran)"|one\ntwo|no key'
  refute [ -e ran ]

  truncate -s -1 secrets.env.gcm
  run -4 follow "$CI" 1
  refute_output --partial "no key"
  echo TOKEN=planted | gcmcrypt encrypt -R team.pub --sender ../stranger.key -f -o secrets.env.gcm
  run -5 follow "$CI" 1
  refute_output --partial planted
}
