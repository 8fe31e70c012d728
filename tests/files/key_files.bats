#!/usr/bin/env bats
# Key files that hold SSH keys, many keys, or keys that were pasted badly.

load ../helpers/files

ssh_key() { ssh-keygen -q -t "${2:-ed25519}" -N "${3:-}" -C "$1@example" -f "$1"; }
readers_of() { gcmcrypt encrypt -k key "$@" </dev/null | gcmcrypt inspect -k key --json | jq -r '.recipients[]'; }

@test "an SSH line may have options, any name, or none" {
  ssh_key id
  read -r type base64 _ <id.pub
  while IFS= read -r line; do
    printf '%b\n' "${line/@/$type $base64}" >list
    run -0 readers_of -R list
    assert_output "$(gcmcrypt pubkey id)"
  done <<'END'
@
\t@\tZoë (laptop) # since May\r
no-pty,from="10.0.0.0/8" @ name
command="echo \\"a # b\\" ssh-rsa AAAA",restrict @
example.org,192.0.2.1 @
END
}

@test "an SSH private key works as people save it, and beside other keys" {
  umask 077
  ssh_key id
  make_pair alice
  public=$(gcmcrypt pubkey id)
  for change in "sed 's/$/\r/'" "iconv -t UTF-16" "sed 's/^/  /'" "tr '\n' ' '" "echo '# mine'; head -c -1"; do
    bash -c "$change" <id >saved
    assert_equal "$(gcmcrypt pubkey saved)" "$public"
  done
  cat id alice.key >both
  assert_equal "$(gcmcrypt pubkey both)" "$public"$'\n'"$(<alice.pub)"
  echo junk >>both
  refuses 2 "line $(wc -l <both): not a key" gcmcrypt pubkey both
}

@test "a key that cannot be used is named for what it is" {
  umask 077
  ssh_key id
  ssh_key ec ecdsa
  ssh-keygen -q -s ec -I name id.pub
  ssh-keygen -q -t ecdsa -m PEM -N '' -f old
  ssh-keygen -e -f id.pub >rfc4716
  sed 's/^/cert-authority /' id.pub >authority
  sed 's/^ssh-ed25519/sk-ssh-ed25519@openssh.com/' id.pub >token
  cut -c 1-60 id.pub >cut.pub
  sed 3d id >short
  while IFS='|' read -r message arguments; do
    read -ra words <<<"$arguments"
    refuses 2 "$message" gcmcrypt encrypt "${words[@]}" pass
  done <<'END'
type ecdsa-sha2-nistp256,|-R ec.pub
type ecdsa-sha2-nistp256,|-k ec
type ecdsa,|-k old
type ssh-ed25519-cert-v01@openssh.com,|-R id-cert.pub
type sk-ssh-ed25519@openssh.com,|-R token
type cert-authority,|-R authority
not in OpenSSH's format|-R rfc4716
SSH key is mistyped or cut short|-R cut.pub
private key is damaged or cut short|-k short
secret key, where a public|-R id
public key, where a secret|-k id.pub
END
}

@test "joined lines of any kinds draw a warning, and so does a key listed twice" {
  ssh_key id
  make_pair alice
  gcmcrypt keygen --pq 2>/dev/null | gcmcrypt pubkey >pq.pub
  for second in id.pub alice.pub pq.pub; do
    make_pair first
    printf '\n%s daily%s\n' "$(<first.pub)" "$(<"$second")" >list
    run -0 readers_of -R list
    assert_line --partial "list: line 2: a second key"
    assert_line "$(<first.pub)"
    assert_equal "${#lines[@]}" 2
    rm first.*
  done
  refuses 2 "a second key follows" gcmcrypt encrypt -r "$(<id.pub) $(<alice.pub)" pass
  gcmcrypt pubkey id | cat id.pub - >list
  run -0 readers_of -R list
  assert_line --partial "line 2: this key is listed twice, first on line 1"
}

@test "a key file whose lines were joined says that its key is in a comment" {
  make_pair alice
  tr '\n' ' ' <alice.key >flat
  refuses 2 "only secret key is inside a comment, on line 1" gcmcrypt pubkey flat
}

@test "a passphrase that utf8proc once shortened opens release 1.0.0's file" {
  samples=$PROJECT/tests/samples/release-1.0.0
  gcmcrypt decrypt -q --passphrase-file "$samples/hangul.txt" -o data "$samples/hangul-100.gcm"
  python3 -c 'import sys; sys.stdout.buffer.write(bytes(range(100)))' | cmp - data
}
