#!/usr/bin/env bats
# decrypt --exec-env.
# shellcheck disable=SC2016 # nothing is to be expanded

load ../helpers/files

seal() { gcmcrypt encrypt -k key -f -o env.gcm; }

# Prints the variables that start with V, as JSON.
variables() { gcmcrypt decrypt -k key env.gcm --exec-env -- jq -cnS 'env | with_entries(select(.key | test("^V_")))'; }

@test "values arrive as they were written, however the file was saved" {
  cat >written <<'END'
# A comment, with a "quote
V_A=pa$$w0rd&more;`touch ran`$(touch ran)

  export V_B = two  words   # and a comment
V_C='single "$HOME" \n # kept'
V_D="double 'x' \"y\" \\ \$ C:\new $HOME" # comment
V_E="first
  # second

third"
V_F=
V_G= # nothing
V_H=#ff0000
V_I=it's=a#b\
V_J=early
V_J=größer
export	V_K=''
END
  printf V_L=unended >>written
  expected=$(jq -cS . <<'END'
{"V_A": "pa$$w0rd&more;`touch ran`$(touch ran)", "V_B": "two  words", "V_C": "single \"$HOME\" \\n # kept",
 "V_D": "double 'x' \"y\" \\ $ C:\\new $HOME", "V_E": "first\n  # second\n\nthird", "V_F": "", "V_G": "",
 "V_H": "#ff0000", "V_I": "it's=a#b\\", "V_J": "größer", "V_K": "", "V_L": "unended", "V_M": "inherited"}
END
  )
  export V_A=overridden V_M=inherited
  for saving in cat 'sed "s/$/\r/"' 'tr "\n" "\r"' 'printf "\357\273\277"; cat' 'sed "s/$/\r/" | iconv -f utf-8 -t utf-16'; do
    sh -c "$saving" <written | seal
    assert_equal "$(variables)" "$expected"
  done
  refute [ -e ran ]
}

@test "a line that cannot be read is named by its number, and the command does not start" {
  while IFS='|' read -r message text; do
    printf "A='one\ntwo'\n\n%b\nZ=1\n" "$text" | seal
    refuses 2 "env.gcm: line 4: $message" gcmcrypt decrypt -k key env.gcm --exec-env -- touch started
    refute_output --partial hunter2
  done <<'END'
it is not NAME=VALUE|hunter2
it is not NAME=VALUE|=hunter2
it is not NAME=VALUE|export hunter2
it is not NAME=VALUE|PASSWORD: hunter2
it is not NAME=VALUE|my password=hunter2
its quote is never closed|B="hunter2
its quote is never closed|B="hunter2\\"
text follows its closing quote|B='hunter2'more
a variable cannot hold a zero byte|B=hunter2\0
END
}

@test "it becomes the command, which keeps our input and signals, and gets no key or passphrase" {
  echo A=1 | gcmcrypt encrypt -k key --passphrase-file pass "${CHEAP[@]}" -o env.gcm
  KEY=$(<key) PASS=$(<pass) run -7 bash -c 'echo $$; exec gcmcrypt decrypt --key-env KEY --passphrase-env PASS env.gcm \
    --exec-env -- sh -c "echo \$\$; cat; echo \$A \${KEY-none} \${PASS-none}; exit 7"' <<<input
  assert_equal "${lines[*]}" "${lines[0]} ${lines[0]} input 1 none none"
  signals=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
  assert_equal "$(gcmcrypt decrypt -k key --exec-env -- "${signals[@]}" <env.gcm)" "$("${signals[@]}")"
  assert_equal "$(gcmcrypt decrypt -k key env.gcm --exec-env -- ls /proc/self/fd)" "$(ls /proc/self/fd)"
}

@test "damage, a stranger's file and misuse never start the command" {
  make_pair me
  seq -f 'A%g=1' 10000 | gcmcrypt encrypt -k me.key -o env.gcm
  head -c -1 env.gcm >cut.gcm
  head -c 9M /dev/zero | gcmcrypt encrypt -k me.key -o large.gcm
  start=(--exec-env -- touch started)
  refuses 4 cut.gcm gcmcrypt decrypt -k me.key cut.gcm "${start[@]}"
  refuses 5 env.gcm gcmcrypt decrypt -k me.key --from-file me.pub env.gcm "${start[@]}"
  refuses 2 "too large" gcmcrypt decrypt -k me.key large.gcm "${start[@]}"
  refuses 1 "absent: cannot run" gcmcrypt decrypt -k me.key env.gcm --exec-env -- absent
  refuses 2 "needs a command after --" gcmcrypt decrypt -k me.key env.gcm --exec-env touch
  for option in --exec --range=0 --salvage --dry-run -oout --remove; do
    refuses 2 "does not go with" gcmcrypt decrypt -k me.key "$option" env.gcm "${start[@]}"
  done
}
