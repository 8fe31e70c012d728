# shellcheck shell=bash
# The main job of both programs, for a copy that was installed. Plain bash under `set -e`.

# use_installed PREFIX: in the current directory, with nothing else of the project on PATH.
use_installed() (
  PATH=$1/bin:/usr/bin:/bin
  [[ $(type -P gcmcrypt) == "$1/bin/gcmcrypt" && $(type -P gcmcryptd) == "$1/bin/gcmcryptd" ]]

  head -c 3M /dev/urandom >data
  gcmcrypt keygen -o my.key
  gcmcrypt encrypt -k my.key data
  gcmcrypt decrypt -k my.key -o copy data.gcm
  cmp data copy

  gcmcrypt keygen --shared -o shared.key
  printf '[[tunnel]]\nname = "%s"\nmode = "%s"\nlisten = "unix:%s"\nconnect = "unix:%s"\nkeys = ["shared.key"]\n' \
    out client client server in server server target >tunnels.toml
  timeout 120 socat -t 60 UNIX-LISTEN:target EXEC:sha256sum 3>&- &
  target=$!
  timeout 120 gcmcryptd -c tunnels.toml 2>daemon.log 3>&- &
  daemon=$!
  trap 'kill $target $daemon 2>/dev/null || true' EXIT
  until [[ -S target ]] && grep -qs 'ready: ' daemon.log; do
    kill -0 $daemon
    sleep 0.05
  done
  socat -t 60 - UNIX:client <data >digest
  sha256sum <data | cmp - digest
)
