#!/usr/bin/env bats
# The commands of docs/key-recipes.md, run as they stand.

load ../helpers/readers
load ../helpers/guide

setup() {
  enter_scratch
  unset VISUAL
  export GUIDE=$PROJECT/docs/key-recipes.md HOME=$PWD EDITOR="sed -i s/old/new/"
  for name in my leaver; do make_pair $name; done
  make_key colleague ssh
  cat {my,leaver,colleague}.pub >team.pub
  echo TOKEN=old | gcmcrypt encrypt -R team.pub -a -o secrets.env.gcm
}

@test "change a secret that a team shares" {
  make_pair joiner
  follow "Change a secret that a team shares" 1
  opens secrets.env.gcm my leaver colleague
  follow "Change a secret that a team shares" 2
  opens secrets.env.gcm my colleague
  assert_equal "$(gcmcrypt decrypt -k joiner.key <secrets.env.gcm)" TOKEN=new
  shut_out secrets.env.gcm leaver
}

@test "keep an archive secret for decades" {
  mkdir -p archive/2020
  echo text | gcmcrypt encrypt -k my.key | tee archive/a.gcm >archive/2020/b.gcm
  follow "Keep an archive secret for decades" 1
  assert_equal "$(gcmcrypt decrypt -k archive.key <archive/2020/b.gcm)" text
  shut_out archive/a.gcm my
}

@test "encrypt to a team's SSH keys" {
  mkdir .ssh
  ssh-keygen -q -t ed25519 -N "correct horse" -f .ssh/id_ed25519
  ssh-keygen -q -t rsa -b 2048 -N "" -f rsa
  cut -d ' ' -f 1,2 colleague.pub rsa.pub .ssh/id_ed25519.pub >team.keys
  echo text >report.pdf
  run -0 follow "Encrypt to a team's SSH keys" 1
  assert_output --partial "team.keys: line 2"
  opens report.pdf.gcm colleague
  on_terminal id_ed25519: $'correct horse\r' -- bash -ec "$(guide_block "Encrypt to a team's SSH keys" 2)"
  cmp copy.pdf report.pdf
}

@test "know that last night's backup is there" {
  heading="Know that last night's backup is there, and who made it"
  mkdir bin
  ln -s "$(type -P echo)" bin/pg_dump
  PATH=$PWD/bin:$PATH follow "$heading" 1 2
  echo planted | gcmcrypt encrypt -R team.pub -f -o shop.sql.gcm
  run -5 follow "$heading" 2
  rm shop.sql.gcm
  run -5 follow "$heading" 2
}

@test "restore a tree with one touch of a token" {
  load ../helpers/plugin
  use_plugin
  cp token.key token.identity
  make_pair offline
  mkdir photos
  seq 200 | split -l 1 - photos/
  run -0 follow "Restore a tree with one touch of a token" 1
  assert_output "it works"
  : >"$PLUGIN_LOG"
  follow "Restore a tree with one touch of a token" 2
  diff -r photos restored
  assert_equal "$(grep -c identity-v1 "$PLUGIN_LOG")" 1
  cp offline.pub token.pub
  run -3 follow "Restore a tree with one touch of a token" 1
}
