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
