#!/usr/bin/env bats
# The fleets of docs/tunnels.md on loopback, with real curl, ssh and sshd. Each machine is a directory.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/guide

setup() {
  enter_scratch
  GUIDE=$PWD/guide.md
  export ROOT=$PWD
  # What differs between the machines becomes a variable.
  # shellcheck disable=SC2016
  sed -E -e "s/(0.0.0.0|relay.example):7000/$(free_address)/; s/(0.0.0.0|relay.example):7001/$(free_address)/" \
    -e "s/127.0.0.1:7443/$(free_address)/; s/127.0.0.1:8001/$(free_address)/" \
    -e 's|/etc/gcmcrypt|$ROOT/$MACHINE|; s/gcm1\.\.\./$KEY/; s/till-17/$DEVICE/; s/127.0.0.1:1080/$SOCKS/' \
    -e "/ports=/s/127.0.0.1:(22|8080)/'\$PORT_\\1'/g; s/127.0.0.1:8080/\$PORT_8080/" "$PROJECT/docs/tunnels.md" >"$GUIDE"
  mkdir bin
  cat >bin/gcmcryptd <<EOF
#!/bin/sh
[ "\$1" = -c ] || set -- -c "$ROOT/\$MACHINE/gcmcryptd.toml" "\$@"
exec "$GCMCRYPT_BUILD/bin/gcmcryptd" "\$@"
EOF
  cat >bin/systemctl <<EOF
#!/bin/bash
timeout 300 gcmcryptd >"$ROOT/\$MACHINE.log" 2>&1 3>&- &
echo \$! >"$ROOT/\$MACHINE.pid"
until gcmcryptd status &>/dev/null; do kill -0 \$! && sleep 0.05 || exit; done
EOF
  cat >bin/ssh <<EOF
#!/bin/sh
exec $(command -v ssh) -F "$ROOT/\$MACHINE/ssh_config" -i "$ROOT/user" -o BatchMode=yes -o IdentityAgent=none \\
  -o UserKnownHostsFile="$ROOT/known_hosts" "\$@"
EOF
  chmod +x bin/*
  PATH=$PWD/bin:$PATH
  ssh-keygen -q -t ed25519 -N '' -f user
  # Run by root, sshd wants this directory, which Debian makes only when it starts the service.
  ((EUID != 0)) || mkdir -p /run/sshd

  make_machine relay
  on relay follow "Set up the relay" 1
}

teardown() {
  # shellcheck disable=SC2046,SC2154 # one word a process; held is from helpers/guide
  kill "${held[@]}" $(cat -- *.pid 2>/dev/null) 2>/dev/null || true
  stop_all
}

make_machine() {
  local socks
  socks=$(free_address)
  mkdir "$1"
  echo "export MACHINE=$1 SOCKS=$socks PORT_22=$(free_address) PORT_8080=$(free_address)" >"$1/variables"
  guide_block "Reach a device" 1 ssh | sed "s/\$SOCKS/$socks/" >"$1/ssh_config"
}

# on MACHINE COMMAND...
on() { (
  # shellcheck source=/dev/null
  . "$1/variables"
  "${@:2}"
); }

key_of() { gcmcrypt pubkey "$1/$2.key"; }

# A web server and an sshd that each say whose they are.
make_device() {
  make_machine "$1"
  mkdir "$1/www"
  echo "the page of $1" >"$1/www/index.html"
  ssh-keygen -q -t ed25519 -N '' -f "$1/host"
  echo "$1.fleet $(<"$1/host.pub")" >>known_hosts
  local web ssh
  web=$(on "$1" printenv PORT_8080) ssh=$(on "$1" printenv PORT_22)
  spawn "$1-web" python3 -m http.server --bind 127.0.0.1 --directory "$1/www" "${web#*:}"
  spawn "$1-sshd" /usr/sbin/sshd -D -e -f /dev/null -h "$PWD/$1/host" -o "ListenAddress $ssh" -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/user.pub" -o StrictModes=no -o PermitUserRC=no \
    -o "ForceCommand ROOT=$ROOT MACHINE=$1 PATH=$PWD/bin:/usr/bin:/bin sh -c \"\$SSH_ORIGINAL_COMMAND\""
  wait_until is_listening "$web"
  wait_until is_listening "$ssh"
}

is_online() { on relay gcmcryptd peers fleet | grep -qE "^fleet +$1 +${2:-yes} "; }

add_device() {
  make_device "$1"
  KEY=$(key_of relay fleet) on "$1" follow "Add a device" 1
  KEY=$(key_of "$1" fleet) DEVICE=$1 on relay follow "Add a device" 2
  wait_until is_online "$1"
}

add_administrator() {
  make_machine alice
  on relay follow "From an administrator's machine" 1
  KEY=$(key_of relay admins) on alice follow "From an administrator's machine" 2
  KEY=$(key_of alice admins) on relay follow "From an administrator's machine" 3
}

# reaches MACHINE DEVICE
reaches() {
  DEVICE=$2 run -0 on "$1" follow "Reach a device" 1 2
  assert_output "the page of $2"$'\nLinux'
}

switch_off() {
  kill "$(<"$1.pid")"
  wait_until is_online "$1" no
}

@test "devices are added, reached from the relay and from elsewhere, seen, and retired" {
  add_device till-17
  add_device till-18
  add_administrator
  (($(wc -l <relay/conf.d/fleet.toml) < 10))
  for machine in relay alice; do
    reaches $machine till-17
    reaches $machine till-18
  done

  hold stolen env MACHINE=alice ssh till-17.fleet cat
  hold other env MACHINE=alice ssh till-18.fleet cat
  run -0 on relay follow "See who is online" 1
  assert_line --regexp "^fleet +till-17 +yes +127.0.0.1:[0-9]+ +20[-0-9T:]+Z +1 +[0-9]+ +$(key_of relay fleet)\$"
  DEVICE=Till-17.fleet run -0 on relay follow "Retire a device" 1
  assert_line 'fleet: cut off till-17'
  refute_output --partial till-18
  eventually has_ended stolen
  echoes other
  DEVICE=till-17 run ! on alice follow "Reach a device" 1
  await_log relay 'fleet: .* \(till-17\): offline'
}

@test "with the nested recipe, a capture of the relay's plaintext side holds no plaintext" {
  local nested="Keep the relay from seeing the data" tap
  add_device till-17
  # The administrators' server now reaches the SOCKS port through a tap.
  tap=$(free_address)
  spawn tap socat -r asked -R answered "TCP-LISTEN:${tap#*:},bind=127.0.0.1,fork" "TCP:$(on relay printenv SOCKS)"
  wait_until is_listening "$tap"
  echo "export SOCKS=$tap" >>relay/variables
  add_administrator

  add_device vault-1
  on vault-1 follow "$nested" 1 1
  KEY=$(key_of vault-1 web) run -0 on alice follow "$nested" 2
  assert_line --regexp "^gcmcryptd admit TUNNEL [^ ]+ $(key_of alice vault-1)\$"
  KEY=$(key_of alice vault-1) on vault-1 follow "$nested" 3
  wait_until is_online vault-1
  run -0 on alice follow "$nested" 4
  assert_output "the page of vault-1"
  grep -aq 'vault-1.fleet' asked
  grep -aq GCMT asked
  refute grep -aE 'HTTP|the page' asked answered

  # Connections to the ports that are withdrawn end, and no others.
  hold shell env MACHINE=relay ssh vault-1.fleet cat
  hold elsewhere env MACHINE=relay ssh till-17.fleet cat
  run -0 on vault-1 follow "$nested" 5
  assert_line 'reloaded; aborted 1 connection'
  eventually has_ended shell
  echoes elsewhere
  DEVICE=vault-1 run ! on relay follow "Reach a device" 1
  run -0 on alice follow "$nested" 4
  assert_output "the page of vault-1"

  # The tap does see what is not nested.
  reaches alice till-17
  grep -a 'the page of till-17' answered
}

has_left_behind() { [[ $(on relay follow "Rotate the relay's key" 3 | cut -d ' ' -f 1 | xargs) == "$1" ]]; }

@test "the relay's key is rotated, and no device is locked out, though they are never all online" {
  local rotate="Rotate the relay's key" old
  add_device till-17
  add_device till-18
  old=$(key_of relay fleet)
  switch_off till-18

  on relay follow "$rotate" 1
  has_left_behind "till-17 till-18"
  run -0 on relay follow "$rotate" 2
  refute_output --regexp 'check |Broken pipe|closed'
  wait_until has_left_behind till-18
  run ! on relay follow "$rotate" 4

  switch_off till-17
  on till-18 systemctl start gcmcryptd
  wait_until is_online till-18
  run ! on relay follow "$rotate" 4
  on relay follow "$rotate" 2
  wait_until has_left_behind ""
  run -0 on relay follow "$rotate" 4
  assert_line 'reloaded; aborted 0 connections'

  on till-17 systemctl start gcmcryptd
  wait_until is_online till-17
  reaches relay till-17
  reaches relay till-18
  refute grep -r "$old" relay/fleet.key till-1?/fleet.peers

  # The same steps work a second time.
  on relay follow "$rotate" 1 2
  wait_until has_left_behind ""
  on relay follow "$rotate" 4
  reaches relay till-17
}

@test "a device does not move to a new key that one of its relays lacks" {
  local rotate="Rotate the relay's key" second
  second=$(free_address)
  add_device till-17
  make_machine standby
  cp -p relay/fleet.{key,peers} standby
  on standby gcmcryptd init fleet --mode relay --listen "$second" --set "socks=$(free_address)"
  on standby systemctl start gcmcryptd
  sed -i -E "s/^relay = (.*)/relay = [\1, \"$second\"]/" till-17/conf.d/fleet.toml
  on till-17 gcmcryptd reload
  wait_until is_online till-17
  cp till-17/fleet.peers before

  on relay follow "$rotate" 1
  run -0 on relay follow "$rotate" 2
  assert_line "check till-17"
  assert_line --partial "$second: FAILED"
  cmp before till-17/fleet.peers
  run ! on relay follow "$rotate" 4

  cp -p relay/fleet.new.key standby
  on standby follow "$rotate" 1
  on relay follow "$rotate" 2
  wait_until has_left_behind ""
  on relay follow "$rotate" 4
  run -0 on till-17 gcmcryptd probe
}
