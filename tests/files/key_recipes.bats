#!/usr/bin/env bats
# The commands of docs/keys.md, run as they stand.

load ../helpers/readers
load ../helpers/guide

setup() {
  enter_scratch
  unset XDG_CONFIG_HOME
  export GUIDE=$PROJECT/docs/keys.md HOME=$PWD
  make_pair my
  follow "Make keys for a team" 1 2>/dev/null
  echo text | gcmcrypt encrypt -R team.pub -o notes.txt.gcm
}

@test "a team's list has the key that you made earlier" {
  assert_equal "$(head -1 team.pub)" "$(<my.pub) my"
  opens notes.txt.gcm my offline colleague
}

@test "a key that was moved away is not made anew, and a list is not replaced" {
  rm offline.key
  echo "# since then" >>team.pub
  before=$(<team.pub)
  follow "Make keys for a team" 1
  assert_equal "$(<team.pub)" "$before"
  rm team.pub
  follow "Make keys for a team" 1
  assert_equal "$(<team.pub)" "${before%$'\n'*}"
  refute [ -e offline.key ]
}

@test "each of a person's keys gets their name, and a list that cannot be used is not made" {
  make_key second ssh
  { cat colleague.pub && echo "$(<second.pub) bob@pc"; } | sed 's/$/\r/' | iconv -t UTF-16 >wide
  mv wide colleague.pub
  rm team.pub
  follow "Make keys for a team" 1
  mkdir backup
  gcmcrypt encrypt -R team.pub -o backup/a.gcm my.pub
  follow "Add or remove a reader" 2
  shut_out backup/a.gcm colleague
  shut_out backup/a.gcm second

  rm team.pub
  for text in gcm1mistyped '' "$(<my.key)"; do
    echo "$text" >colleague.pub
    run -2 follow "Make keys for a team" 1
    refute [ -e team.pub ]
    refute grep -i SECRET team.new
  done
}

@test "the folder of keys" {
  follow "The folder of keys" 1
  assert_equal "$(<notes.txt)" text
}

@test "lock a key with a passphrase" {
  mv my.key real.key
  ln -s real.key my.key
  run -1 follow "Lock a key with a passphrase" 1
  rm my.key
  ssh-keygen -q -t ed25519 -N '' -f my.key
  run -1 follow "Lock a key with a passphrase" 1
  mv real.key my.key
  typed=$'correct horse\r'
  on_terminal assphrase "$typed" Confirm "$typed" key.locked "$typed" -- \
    bash -ec "$(guide_block "Lock a key with a passphrase" 1)"
  refute grep -q SECRET my.key
  assert_equal "$(stat -c %a my.key)" 600
  assert_equal "$(gcmcrypt pubkey --passphrase-file <(echo correct horse) my.key)" "$(<my.pub)"
  before=$(<my.key)
  follow "Lock a key with a passphrase" 1
  assert_equal "$(<my.key)" "$before"
}

@test "a tree moves from another tool's key to the team, and the command can be repeated" {
  openssl rand -hex 32 >secret.hex
  follow "Bring a key from another tool" 1
  mkdir backup
  echo text | gcmcrypt encrypt -k team.key -a -o backup/a.txt
  follow "Replace all the readers" 1 1
  opens backup/a.txt my offline colleague
  shut_out backup/a.txt team
}

@test "a joiner is added to the files and to the list, however the two lists are saved" {
  mkdir backup
  gcmcrypt encrypt -R team.pub -a -o backup/message.txt my.pub
  for encoding in UTF-8 UTF-16 UTF-16BE marked; do
    make_pair $encoding
    printf '%s zo\xc3\xab-%s\r\n' "$(<$encoding.pub)" $encoding >line
    if [[ $encoding == marked ]]; then printf '\xef\xbb\xbf' | cat - line; else iconv -f UTF-8 -t $encoding line; fi >joiner.pub
    printf '# the end' >>team.pub
    follow "Add or remove a reader" 1
    gcmcrypt encrypt -R team.pub -f -o next.gcm line
    for file in backup/message.txt next.gcm; do opens $file my offline colleague $encoding; done
    grep -xF "$(tr -d '\r' <line)" team.pub
  done
  before=$(cksum team.pub)
  echo gcm1mistyped >joiner.pub
  run -2 follow "Add or remove a reader" 1
  assert_equal "$(cksum team.pub)" "$before"
}

@test "a leaver loses each of their keys, and no other reader is lost or gained" {
  make_key second ssh
  make_pair namesake
  printf '%s\n' "$(cut -d ' ' -f 1,2 second.pub) colleague" "$(<namesake.pub) colleague2" >>team.pub
  mkdir backup
  gcmcrypt encrypt -R team.pub -o backup/all.gcm my.pub
  gcmcrypt encrypt -R team.pub -a -o backup/message.txt my.pub
  gcmcrypt encrypt -k my.key -o backup/mine.gcm my.pub
  echo "correct horse" >pass
  gcmcrypt encrypt -R team.pub --passphrase-file pass "${CHEAP[@]}" -o backup/passphrase.gcm my.pub
  run -1 follow "Add or remove a reader" 2
  gcmcrypt verify --passphrase-file pass backup/passphrase.gcm

  rm backup/passphrase.gcm
  follow "Add or remove a reader" 2
  for name in colleague second; do shut_out backup/all.gcm $name; done
  shut_out backup/message.txt colleague
  opens backup/all.gcm my offline namesake
  shut_out backup/mine.gcm offline
}

@test "every file of an archive becomes post-quantum, and the steps can be repeated" {
  heading="Keep an archive secret for decades"
  mkdir -p archive/2020
  echo text | gcmcrypt encrypt -k my.key -o archive/mine.gcm
  echo text | gcmcrypt encrypt -k my.key -a -o archive/message.txt
  cp notes.txt.gcm archive/2020/team.gcm
  echo text | gcmcrypt encrypt -R colleague.pub -a -o archive/theirs.txt
  run -1 follow "$heading" 1 2
  refute_line true
  rm archive/theirs.txt archive-offline.key
  run -0 follow "$heading" 1 2
  assert_line true
  refute [ -e archive-offline.key ]
  for file in archive/{mine.gcm,message.txt,2020/team.gcm}; do
    opens "$file" archive
    assert_equal "$(slot_types "$file" | grep -o 'xwing\|x25519' | xargs)" "xwing xwing"
  done
}

@test "encrypt to a team's SSH keys" {
  mkdir .ssh
  ssh-keygen -q -t ed25519 -N "correct horse" -f .ssh/id_ed25519
  ssh-keygen -q -t rsa -b 2048 -N "" -f rsa
  make_key other ssh
  cut -d ' ' -f 1,2 other.pub rsa.pub .ssh/id_ed25519.pub >team.keys
  echo text >report.pdf
  run -0 follow "Encrypt to a team's SSH keys" 1
  assert_output --partial "team.keys: line 2"
  opens report.pdf.gcm other
  on_terminal id_ed25519: $'correct horse\r' -- bash -ec "$(guide_block "Encrypt to a team's SSH keys" 2)"
  cmp copy.pdf report.pdf
}

@test "a sender is checked" {
  echo text >report.pdf
  follow Senders 1 2
  cmp checked.pdf report.pdf
  rm checked.pdf
  echo planted | gcmcrypt encrypt -R team.pub -f -o report.pdf.gcm
  run -5 follow Senders 2
  refute [ -e checked.pdf ]
}

@test "restore a tree with one touch of a token" {
  load ../helpers/plugin
  use_plugin
  cp token.key token.identity
  gcmcrypt pubkey offline.key >offline.pub
  mkdir photos
  seq 200 | split -l 1 - photos/
  run -0 follow "Hardware tokens" 1
  assert_output "it works"
  : >"$PLUGIN_LOG"
  follow "Hardware tokens" 2
  diff -r photos restored
  assert_equal "$(grep -c identity-v1 "$PLUGIN_LOG")" 1
  cp offline.pub token.pub
  run -3 follow "Hardware tokens" 1
}
