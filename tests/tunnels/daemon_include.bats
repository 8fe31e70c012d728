#!/usr/bin/env bats
# Tunnels in files of their own.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  mkdir conf.d
}

# add NAME: a tunnel that listens on conf.d/NAME.socket.
add() { tunnel "$1" server "unix:$1.socket" "$TARGET" 'keys = ["../shared.key"]' >"conf.d/$1.toml"; }
serves() { status_is server '[.tunnels[].name] | join(" ")' "\"$1\""; }

@test "reloads, upgrades and watch follow the included files" {
  start_target echo
  add b
  add a
  echo junk | tee conf.d/.hidden.toml >conf.d/a.toml.orig
  tunnel t server "$SERVER" "$TARGET" | configure server 'include = ["conf.d/*.toml", "conf.d/a.toml", "s*.toml", "none/*"]'
  start_daemon server
  serves "t a b"
  run -0 gcmcrypt connect -k shared.key unix:conf.d/a.socket <<<hello
  assert_output hello
  add c
  control server reload
  serves "t a b c"
  rm conf.d/b.toml
  sed -i '/^include/a watch = true' server.toml
  control server upgrade
  serves "t a c"
  add d
  wait_until serves "t a c d"
  sed -i 's/"d"/"e"/' conf.d/d.toml
  wait_until serves "t a c e"
  rm conf.d/c.toml
  wait_until serves "t a e"
}

@test "a mistake in an included file names that file" {
  mkdir 'odd [1]'
  mv conf.d shared.key 'odd [1]'
  cd 'odd [1]'
  refused() {
    run -2 gcmcryptd -c "$PWD/server.toml" check
    assert_output --partial "$1"
  }
  configure server 'include = "conf.d/*.toml"' </dev/null
  refused 'server.toml: there is no [[tunnel]]'
  add a
  run -0 gcmcryptd -c "$PWD/server.toml" check
  cp conf.d/a.toml conf.d/b.toml
  refused "b.toml:2: name \"a\" is already used at $PWD/conf.d/a.toml:1"
  sed -i 's/"a"/"b"/' conf.d/b.toml
  refused 'b.toml:4: listen on unix:'
  printf '[daemon]\ninclude = "b.toml"\n' >conf.d/b.toml
  refused 'b.toml:1: daemon cannot be set in an included file'
  configure server 'include = "absent.toml"' </dev/null
  refused 'absent.toml: cannot open'
  ln -s loop loop
  configure server 'include = "loop/*.toml"' </dev/null
  refused 'loop/*.toml: cannot read a directory'
}
