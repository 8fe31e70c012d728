#!/usr/bin/env bats
# What a mistyped command line is told.

load ../helpers/files

@test "a mistyped command or option gets the nearest real one" {
  while IFS='|' read -r hint arguments; do
    # shellcheck disable=SC2086
    refuses 2 "hint: $hint" gcmcrypt $arguments
  done <<'END'
did you mean `gcmcrypt encrypt`?|encyrpt -k key pass
did you mean `gcmcrypt decrypt`?|DECRYPT
did you mean `gcmcrypt decrypt`?|dec
did you mean `gcmcrypt keygen`?|key-gen
did you mean `gcmcrypt cbc decrypt`?|cbc decrpyt
did you mean --recursive?|encrypt -k key --recusive .
did you mean --armor?|encrypt -k key --armour pass
did you mean --passphrase-file?|decrypt --pasphrase-file=pass
did you mean --output-dir?|encrypt -k key --output_dir out pass
put `encrypt` first|-k key encrypt pass
see `gcmcrypt --help`|frobnicate
see `gcmcrypt encrypt --help`|encrypt --frobnicate
END
}

@test "age's options get the command that does that here" {
  refuses 2 "did you mean \`gcmcrypt decrypt\`?" gcmcrypt -d -i key pass
  refuses 2 "did you mean \`gcmcrypt decrypt\`?" gcmcrypt -i key --decrypt pass
  refuses 2 "did you mean \`gcmcrypt encrypt\`?" gcmcrypt -e -i key pass
  refuses 2 "did you mean \`gcmcrypt pubkey\`?" gcmcrypt -y key
}

@test "a misused option is named, in our own words, and its value is not repeated" {
  while IFS='|' read -r message arguments; do
    # shellcheck disable=SC2086
    refuses 2 "$message" gcmcrypt $arguments
    assert_line --index 0 "gcmcrypt: $message"
  done <<'END'
--key needs a value: FILE|encrypt pass -k
--key needs a value: FILE|encrypt pass --key
--output needs a value: FILE|encrypt -k key pass -fo
--output needs a value: FILE|encrypt -k key -o -- pass
--output may be given only once|encrypt -k key -o a -o b pass
--passphrase takes no value|encrypt --passphrase=hunter2 pass
--force takes no value|encrypt -k key --force=no pass
END
}

@test "text joined to -p is refused and not shown, whatever options its letters name" {
  for letter in {a..z} R 7 = -; do
    run -2 gcmcrypt encrypt -k key "-p${letter}correct-horse" pass
    assert_line "gcmcrypt: nothing may be joined to -p"
    refute_output --partial horse
  done
  for words in "encrypt -aphorse" "encrypt -phorse --help" "decrypt -phorse" "verify -phorse" "inspect -phorse" \
    "rekey -phorse x" "edit -phorse x" "keygen -phorse" "pubkey -phorse" "cbc encrypt -phorse" "cbc decrypt -phorse" \
    "connect -phorse x" "bench -phorse" "-phorse encrypt" "--passphrase=horse encrypt" "cbc -phorse" "encrypt -pa"; do
    # shellcheck disable=SC2086
    run -2 gcmcrypt $words <pass
    refute_output --partial horse
  done
  refuses 2 "no terminal" setsid -w gcmcrypt encrypt -ap pass
}

@test "a slip that could be read as something else is refused" {
  while IFS='|' read -r message arguments; do
    # shellcheck disable=SC2086
    refuses 2 "$message" gcmcrypt $arguments <pass
  done <<'END'
did you mean --force?|encrypt -k key -force pass
did you mean --output?|encrypt -k key -out pass
did you mean --output?|encrypt -k key -output=new pass
-o takes its value after a space|encrypt -k key -o=new pass
--output needs a value|encrypt -k key -o -f pass
--output needs a value|keygen -o --shared
--output-dir needs a value|encrypt -k key --output-dir --update pass
--exclude needs a value|encrypt -k key --exclude --dry-run --remove pass
--output= has no value|encrypt -k key --output= pass
-h asks for help|encrypt -k key --exec pg_dump -h db
-h asks for help|encrypt -k key --exec df -h
-h asks for help|connect -h host
-h asks for help|encrypt -hunter2
unknown option --frobnicate|encrypt --frobnicate --help
unknown command frobnicate|--help frobnicate
--import may be given only once|keygen --shared --import a --import b
--passphrase-file may be given only once|cbc encrypt --passphrase-file pass --passphrase-file key
--sender may be given only once|encrypt -k key --sender a --sender b
END
  gcmcrypt encrypt -kkey -fo ./-f pass
  gcmcrypt decrypt -k key --output=-a -- -f
  cmp ./-a pass
}

@test "help that is asked for is given, with exit 0" {
  for words in "encrypt -h" "encrypt --help" "help encrypt" "-h encrypt" "encrypt -k key pass --help"; do
    # shellcheck disable=SC2086
    run -0 gcmcrypt $words
    assert_line --partial "Usage: gcmcrypt encrypt "
  done
  run -0 gcmcrypt -h
  assert_line "Commands:"
  run -0 gcmcryptd status -h
  assert_line --partial "Usage: gcmcryptd "
}

@test "the daemon refuses a second file, and every other slip" {
  printf '[[tunnel]]\nname="a"\nmode="server"\nlisten="unix:%s/l"\nconnect="unix:%s/t"\nkeys=["key"]\n' /tmp /tmp >good.toml
  run -0 gcmcryptd -c good.toml check
  flags="--mode server --listen unix:/tmp/l --connect unix:/tmp/t --key key check"
  while IFS='|' read -r message arguments; do
    # shellcheck disable=SC2086
    refuses 2 "$message" gcmcryptd $arguments
  done <<END
--config may be given only once|-c pass --config good.toml check
--control may be given only once|--control a --control b status
--version takes no command|-c pass check --version
did you mean --config?|-config good.toml check
-h asks for help|-c good.toml -h host check
--mode may be given only once|--mode client $flags
control|--set control=/tmp/a --set control=/tmp/b $flags
END
}
