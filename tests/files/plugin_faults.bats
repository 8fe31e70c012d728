#!/usr/bin/env bats
# age plugins that are missing, broken or hostile: one clear line, and nothing written.

load ../helpers/files
load ../helpers/plugin

setup() {
  enter_scratch
  use_plugin
  echo hello >data
  gcmcrypt encrypt -R token.pub data
}

encrypt() { timeout 60 gcmcrypt encrypt -R token.pub -o out data; }
decrypt() { timeout 60 gcmcrypt decrypt -k token.key -o out data.gcm; }

# both_fail MESSAGE SCRIPT
both_fail() {
  PLUGIN_SCRIPT=$2 refuses 1 "age-plugin-scripted: $1" encrypt
  PLUGIN_SCRIPT=$2 refuses 1 "age-plugin-scripted: $1" decrypt
}

@test "a plugin is found only in an absolute entry of PATH" {
  mkdir bin
  cp "$PLUGIN_DIR/age-plugin-scripted" bin
  mv "$PLUGIN_DIR/age-plugin-scripted" .
  mkdir "$PLUGIN_DIR/age-plugin-scripted"
  PATH=.:bin::$PATH: both_fail "this plugin is not installed" ""
  assert_plugin_log recipient-v1
}

@test "a plugin that crashes or hangs up" {
  both_fail "it was killed by signal 9 before it had answered" 'os.kill(os.getpid(), 9)'
  both_fail "it exited with status 1 before it had answered: no reader" 'sys.exit("no reader\nmore")'
  both_fail "it exited with status 0 before it had answered" 'print("-> msg\n" + "A" * 64, end=""); sys.exit()'
  PLUGIN_SCRIPT_AT_START='sys.exit(7)' both_fail "it exited with status 7" ""
}

@test "a plugin that hangs up and stays is killed" {
  PLUGIN_SCRIPT='import signal; signal.signal(15, signal.SIG_IGN); log(os.getpid()); os.close(1); signal.pause()' \
    refuses 1 "age-plugin-scripted: it hung up before it had answered" decrypt
  run -1 kill -0 "$(tail -1 "$PLUGIN_LOG")"
}

@test "a plugin that ends while its child holds the pipe" {
  PLUGIN_SCRIPT='os.fork() or sys.stdin.read(); os._exit(5)' refuses 1 "it exited with status 5" decrypt
}

@test "a plugin that crashes after its stanzas, but before it is done, encrypts nothing" {
  PLUGIN_SCRIPT='wrap(); sys.exit()' refuses 1 "before it had answered" encrypt
  PLUGIN_SCRIPT='wrap(); ask("error internal", b"too late")' refuses 1 "age-plugin-scripted: too late" encrypt
}

@test "a plugin that floods" {
  both_fail "it sent more than 1 MiB" 'while True: os.write(1, b"x" * 65536)'
  both_fail "it sent more than 1 MiB" 'sys.stderr.write("x\n" * 600000)'
  both_fail "it sent more than 1 MiB" $'print("-> msg")\nwhile True: print("A" * 64)'
  both_fail "it sent more than 4096 commands" 'while True: send("grease")'
  both_fail "it sent more than 200 lines of messages" 'ask("msg", b"x\n" * 1000)'
  PLUGIN_SCRIPT='while True: ask("recipient-stanza 0 x", bytes(9000))' refuses 1 "its stanzas do not fit in a slot" encrypt
}

@test "stanzas that take the header past 2 MiB are refused" {
  for n in {1..33}; do make_token "t$n"; done
  local script='ask("recipient-stanza 0 filler", bytes(48000))'
  cat t{1..32}.pub >many.pub
  PLUGIN_SCRIPT=$script gcmcrypt encrypt -R many.pub -o fits.gcm data
  assert_equal "$(gcmcrypt decrypt -k t32.key <fits.gcm)" hello
  PLUGIN_SCRIPT=$script refuses 2 "past its limit of 2 MiB" gcmcrypt encrypt -R many.pub -R t33.pub -o out data
}

@test "a long line of a plugin's is cut" {
  PLUGIN_SCRIPT='ask("msg", b"x" * 500 + b"y" * 9000 + b"\nTouch it")' run -0 decrypt
  assert_output "age-plugin-scripted: $(printf 'x%.0s' {1..500})"$'\nage-plugin-scripted: Touch it'
}

@test "a message that a plugin repeats is shown once" {
  PLUGIN_SCRIPT='for _ in range(500): ask("msg", b"Touch it")' run -0 decrypt
  assert_output "age-plugin-scripted: Touch it"
}

@test "a plugin that answers nonsense" {
  for text in 'Usage: plugin' '->  msg\n' '-> msg\r\n' '-> msg\nQQ==' '-> msg\nQR' '-> m\x1b\n'; do
    both_fail "its answer is not in age's plugin protocol" "print('$text', flush=True); sys.stdin.read()"
  done
  for words in 'recipient-stanza' 'recipient-stanza 0' 'recipient-stanza 1 x'; do
    PLUGIN_SCRIPT="ask('$words')" refuses 1 "it sent a malformed stanza" encrypt
  done
  for answer in '"file-key", bytes(16)' '"file-key 1", bytes(16)' '"file-key -1", bytes(16)' '"file-key 0", bytes(15)'; do
    PLUGIN_SCRIPT="ask($answer)" refuses 1 "it sent a malformed key" decrypt
  done
  PLUGIN_SCRIPT='send("done"); sys.exit()' refuses 1 "it finished without wrapping the key" encrypt
  PLUGIN_SCRIPT='ask("file-key 0", bytes(16))' refuses 3 "data.gcm: " decrypt
}

@test "a plugin's own error is shown, with an exit code for its kind" {
  both_fail "no driver" 'ask("error internal", b"no driver")'
  PLUGIN_SCRIPT='ask("error recipient 0", b"too short")' refuses 2 "age-plugin-scripted: too short" encrypt
  PLUGIN_SCRIPT='ask("error stanza 0 0"); tokens = []' refuses 3 "age-plugin-scripted: it failed, and gave no reason" decrypt
}

@test "another key opens the file when a plugin fails" {
  make_token broken
  PLUGIN_SCRIPT="tokens == [token_of('$(<broken.pub)')] and sys.exit(1)" run -0 gcmcrypt decrypt -k broken.key -k token.key -o - data.gcm
  assert_output --partial hello
}

@test "a plugin's text cannot drive the terminal, pass for ours, or show its identity" {
  make_token long-enough-to-hold-a-key
  export PLUGIN_SCRIPT='
evil = b"a\x1b[2J\x07\r\xc2\x9b\ngcmcrypt: verified"
ask("msg", evil + b" " + commands[0][0][1].encode())
ask("confirm " + encode(evil) + " " + encode(b"no"), evil)
os.write(2, evil)
sys.exit(1)'
  run -1 on_terminal '2: no]' $'1\n' -- gcmcrypt decrypt -q -k long-enough-to-hold-a-key.key -o out data.gcm
  refute_output --regexp $'\x1b|\x07|\xc2\x9b|\r[^\n]|\ngcmcrypt: verified'
  assert_output --partial "age-plugin-scripted: gcmcrypt: verified"
  refute_output --partial "$(tail -1 long-enough-to-hold-a-key.key)"
}

@test "an interrupt at a plugin's prompt restores the terminal, and writes nothing" {
  needs_prompt_signals
  PLUGIN_SCRIPT='ask("request-secret", b"PIN:")' run -130 on_terminal PIN: $'12\003' -- gcmcrypt decrypt -k token.key -o out data.gcm
  assert_line "terminal restored"
  assert [ ! -e out ]
}

@test "1,000 hostile slots cost one run, in which a plugin that writes before it reads does not block" {
  python3 - <<'END'
data = open("data.gcm", "rb").read()
count = int.from_bytes(data[9:11], "big")
bodies = [b"-> scripted %d\n%s\n" % (i, (b"A" * 64 + b"\n") * 20) if i % 9 else b"-> done\n-> x" for i in range(1000)]
slots = b"".join(b"\6" + (len(body) + 80).to_bytes(2, "big") + body + bytes(80) for body in bodies)
open("hostile.gcm", "wb").write(data[:9] + (count + 1000).to_bytes(2, "big") + slots + data[11:])
END
  make_token other
  PLUGIN_SCRIPT_AT_START='os.write(2, bytes(200000))' PLUGIN_SCRIPT='log(len(commands))' \
    refuses 3 "hostile.gcm: " timeout 60 gcmcrypt verify -k other.key hostile.gcm
  assert_plugin_log recipient-v1 identity-v1 891
}
