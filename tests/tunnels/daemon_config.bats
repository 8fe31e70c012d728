# gcmcryptd check, and its command line. tests/unit/daemon has the cases that need no files.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
}

# refused TEXT [LINE...]: a server with these lines fails the check.
refused() {
  tunnel t "${MODE:-server}" "$SERVER" "$TARGET" "${@:2}" >test.toml
  run -2 gcmcryptd -c test.toml check
  assert_output --partial "$1"
}

@test "the shipped examples pass, and so does each default that they show" {
  make_key server
  make_key client
  make_key relay
  make_key agent
  cp client.pub clients.pub
  cp agent.pub agents.pub
  cp "$PROJECT"/config/*.toml .
  sed -E 's/^# ([a-z_]+ = )/\1/' server.toml >full.toml
  for name in server client relay agent full; do
    run -0 gcmcryptd -c "$name.toml" check
    assert_output "$name.toml: ok, 1 tunnel"
  done
}

@test "files are found beside the configuration, however it was saved" {
  mkdir etc
  mv shared.key etc
  tunnel t server "$SERVER" "$TARGET" >plain
  { printf '\xef\xbb\xbf' && sed 's/$/\r/' plain; } >etc/windows.toml
  iconv -t UTF-16 plain >etc/wide.toml
  for name in windows wide; do run -0 gcmcryptd check -c "etc/$name.toml"; done
}

@test "an error names the file, the line and the cause" {
  refused 'test.toml:7: unknown key "hartbeat"; did you mean "heartbeat"?' 'hartbeat = 5'
  refused 'test.toml:6: ./absent.key: cannot open' 'keys = ["absent.key"]'
  refused 'test.toml:7: there is no group "no-such-group"' 'socket_group = "no-such-group"'
  run -2 gcmcryptd -c test.toml
  run -2 gcmcryptd -c absent.toml check
  assert_output --partial "absent.toml: cannot open"
}

@test "lists and numbers past their limits are refused" {
  make_key mine
  for n in {1..17}; do make_key "server$n"; done
  cat server*.pub >servers.pub
  MODE=client refused 16 'keys = ["mine.key"]' 'peers_file = "servers.pub"'
  refused max_connections 'max_connections = 100000001'
  tunnel t client "$CLIENT" unix:a | sed "s/^connect.*/connect = [$(printf '"unix:%s",' {1..65})]/" >test.toml
  run -2 gcmcryptd -c test.toml check
  assert_output --partial 64
  tunnel "$(printf 'n%.0s' {1..256})" server "$SERVER" "$TARGET" >test.toml
  run -2 gcmcryptd -c test.toml check
  assert_output --partial 255
}

@test "keys and peers must suit each other" {
  make_key mine
  make_key other
  refused 'neither peers nor peers_file' 'keys = ["mine.key"]'
  refused 'its key is a shared one' 'peers_file = "other.pub"'
  MODE=client refused 'needs from 1 to 16 peers' 'keys = ["mine.key"]' 'peers = []'
  refused 'public key' 'keys = ["mine.pub"]'
  { tunnel t server "$SERVER" "$TARGET" && tunnel u server "$CLIENT" "$RELAY"; } >test.toml
  run -2 gcmcryptd -c test.toml check
  assert_output --partial 'shares a key and a service with "t"'
  echo 'service = "u"' >>test.toml
  run -0 gcmcryptd -c test.toml check
}

@test "a client with both kinds of key is told which it uses" {
  make_key mine
  make_key other
  cat shared.key mine.key >both.key
  MODE=client refused 'both secret and shared keys' 'keys = ["both.key"]' 'peers_file = "other.pub"'
  tunnel t client "$CLIENT" "$SERVER" 'keys = ["shared.key", "mine.key"]' 'peers_file = "other.pub"' >test.toml
  run -0 gcmcryptd -c test.toml check
  assert_output --partial "its server is not checked"
}

@test "a tunnel may not lead to itself" {
  for listen in localhost:7000 127.0.0.1:7000 0.0.0.0:7000; do
    for connect in localhost:7000 127.0.0.1:7000; do SERVER=$listen TARGET=$connect refused "own listener"; done
  done
  tunnel t server 127.0.0.2:7000 localhost:7000 >test.toml
  run -0 gcmcryptd -c test.toml check
}

@test "a secret in the wrong place is never repeated" {
  make_key mine
  local secret
  secret=$(grep ^GCM mine.key)
  for mistake in "keys = [\"$secret\"]" "peers = [\"$secret\"]" "$secret = 1" "service = $secret" \
    'peers_file = "mine.key"' "socket_group = \"$secret\""; do
    refused test.toml: "$mistake"
    refute_output --partial "${secret: -20}"
  done
  run -2 gcmcryptd -c mine.key check
  refute_output --partial "${secret: -20}"
}

@test "a locked key file is refused" {
  gcmcrypt encrypt -q --passphrase-file <(echo sesame) --kdf-memory 64K --kdf-passes 1 shared.key
  refused 'the daemon cannot ask for its passphrase' 'keys = ["shared.key.gcm"]'
}

@test "a key that any user can read draws a warning" {
  start_server
  refute logged server 'any user'
  chmod 644 shared.key
  for command in check reload; do
    run -0 control server "$command"
    assert_output --partial "shared.key: any user can read this secret key"
  done
  assert logged server 'warning: .*any user can read'
}

@test "an endless configuration or key file is refused at once" {
  run -2 timeout 20 gcmcryptd -c /dev/zero check
  assert_output --partial "the limit is 1 MiB"
  run -2 timeout 20 gcmcryptd -c /dev/zero reload
  refused 'the limit is 4 MiB' 'keys = ["/dev/zero"]'
}

@test "the command line" {
  run -0 gcmcryptd --version
  assert_line --index 1 --regexp '^kernel: [a-z0-9]+$'
  run -0 gcmcryptd --help
  assert_output --partial "status [--json]"
  tunnel t server "$SERVER" "$TARGET" >test.toml
  run -2 gcmcryptd -c test.toml --bogus
  assert_output --partial "unknown option --bogus"
  run -2 gcmcryptd -c test.toml chek
  run -2 gcmcryptd -c test.toml check --json
  run -2 env GCMCRYPT_KERNEL=abacus gcmcryptd -c test.toml
  run -2 env -u RUNTIME_DIRECTORY gcmcryptd -c test.toml status
  assert_output --partial "names no control socket"
}
