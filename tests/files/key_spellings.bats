#!/usr/bin/env bats
# Keys as people keep them: on paper, in a CI variable, from ssh-keyscan, or locked by another program.

load ../helpers/readers

setup() {
  enter_scratch
  umask 077
  echo "correct horse" >pass
}

@test "a key typed from paper may have blanks and line breaks, and --remove still knows it" {
  load ../helpers/plugin
  use_plugin
  make_pair me
  make_key pq pq
  gcmcrypt keygen --shared -o shared.key
  gcmcrypt encrypt -R me.pub -R pq.pub -R token.pub -k shared.key pass
  for typing in 's/.\{4\}/& /g' 's/.\{20\}/&\r\n/g' 's/-1/&\n\n /; s/.\{6\}$/\t&/'; do
    for name in me pq shared token; do
      { tail -1 $name.key | sed "$typing" && gcmcrypt keygen --shared; } >typed
      gcmcrypt verify -k typed pass.gcm
      run -2 gcmcrypt encrypt -k $name.key --remove typed
    done
  done
  { fold -w 30 me.pub | sed '$s/$/ Me/' && fold pq.pub; } >list
  run -0 gcmcrypt inspect -k me.key -R list pass.gcm
  assert_line "  recipient:  $(<me.pub) Me"
  echo junk >>list
  refuses 2 "line $(wc -l <list): not a key" gcmcrypt encrypt -R list -o out pass
  gcmcrypt encrypt -r "$(fold -w 5 me.pub)" -f pass
  opens pass.gcm me
}

@test "one wrong character is located, and is not put right" {
  make_pair me
  key=$(tail -1 me.key)
  for at in 17 40 68 74; do
    for wrong in Q P O 1; do
      [[ ${key:at-1:1} != "$wrong" ]] || continue
      fold -w 10 <<<"${key:0:at-1}$wrong${key:at}" >typed
      run -2 gcmcrypt pubkey typed
      assert_line "gcmcrypt: typed: line 1: the key is mistyped at its character $at"
    done
  done
  echo "${key:0:30}$(tr QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L PZRY9X8GF2TVDW0S3JN54KHCE6MUA7LQ <<<"${key:30:2}")${key:32}" >typed
  refuses 2 "mistyped or cut short" gcmcrypt pubkey typed
}

@test "a locked SSH key works in each spelling that an open one does" {
  ssh-keygen -q -t ed25519 -a 1 -N "correct horse" -f id
  make_pair other
  gcmcrypt encrypt -R id.pub pass
  for change in "tr '\n' ' '" "tr -d '\n'" "tr '\n' '\r'" "sed 's/^/  /'" "iconv -t UTF-16" \
    "echo '# mine'; cat; echo '# end'" "cat other.key -" "cat - other.key"; do
    bash -c "$change" <id >saved
    gcmcrypt verify -k saved --passphrase-file pass pass.gcm || fail "after: $change"
  done
}

@test "every line that ssh-keyscan prints works, and a host's other types of key lose no reader" {
  make_key host ssh
  ssh-keygen -q -t ecdsa -N "" -f ecdsa
  echo "db $(cut -d ' ' -f 1,2 host.pub)" >hashed
  ssh-keygen -q -H -f hashed &>/dev/null
  for host in localhost db_1 ssh-gateway db.example.org ::1 fe80::1%eth0 '[db]:2222' db,backup; do
    { echo "# $host:22 SSH-2.0-OpenSSH_9.2" && cut -d ' ' -f 1,2 ecdsa.pub host.pub | sed "s#^#$host #"; } >scanned
    echo text >data
    run -0 gcmcrypt encrypt -q -R scanned --remove -f data
    assert_output ""
    opens data.gcm host
  done
  gcmcrypt encrypt -R hashed -o hashed.gcm pass
  opens hashed.gcm host
  for word in revoked REVOKED @revoked old: //; do
    echo "$word $(cut -d ' ' -f 1,2 host.pub)" >list
    refuses 2 "a key stands after other text" gcmcrypt encrypt -R list pass
  done
}

@test "a key that age has locked gets the command that converts it" {
  age-keygen -o age.key 2>/dev/null
  gcmcrypt encrypt -k age.key pass
  on_terminal Enter $'old\r' Confirm $'old\r' -- age -p -o FILE age.key
  { echo "-----BEGIN AGE ENCRYPTED FILE-----" && base64 -w 64 FILE; } >armored
  refuses 2 "locked by age" gcmcrypt verify -k armored pass.gcm
  refuses 2 "locked by age" gcmcrypt verify -k FILE pass.gcm
  command=$(cut -s -d '`' -f 2 <<<"$output")
  on_terminal Passphrase: $'correct horse\r' Confirm $'correct horse\r' Enter $'old\r' -- sh -c "$command"
  gcmcrypt verify -k NEW --passphrase-file pass pass.gcm
}

@test "a PKCS#8 key gets the command that converts it" {
  openssl genpkey -algorithm ed25519 -out plain.pem
  openssl pkey -in plain.pem -aes256 -passout file:pass -out locked.pem
  for file in plain.pem locked.pem; do
    refuses 2 "this is a PKCS#8 key" gcmcrypt pubkey $file
    assert_output --partial "ssh-keygen -p -f"
  done
}
