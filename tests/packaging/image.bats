#!/usr/bin/env bats
# The container image, built and run by buildah on a machine that is a network namespace.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/hosts
load ../helpers/static
load ../helpers/guide

setup() {
  ((EUID == 0)) || skip "running as another user takes root"
  needs_static_programs
  enter_scratch
  export GUIDE=$PROJECT/docs/operating.md
  export CONTAINERS_STORAGE_CONF=$PWD/storage.conf BUILDAH_ISOLATION=chroot
  printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/graph"\nrunroot = "%s/run"\n' "$PWD" "$PWD" >storage.conf
}

# The daemon is a descendant of buildah, and would outlive it.
teardown() {
  [[ -z ${DAEMON:-} ]] || kill -KILL "$DAEMON" 2>/dev/null || true
  stop_all
}

image_has() { buildah inspect --type image gcmcrypt | jq -r ".Docker.config.$1"; }

@test "in the image, a daemon that is not root resolves a name, carries traffic and passes its health check" {
  mkdir -p build/static
  ln -s "$STATIC" build/static/x86_64
  ln -s "$PROJECT/packaging" .
  follow "In a container" 2
  # Debian 13's buildah would raise these limits, which root may not do in a container of its own.
  container=$(buildah from --pull-never --dns 127.0.0.1 --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 gcmcrypt)
  assert_equal "$(find "$(buildah mount "$container")" -type f -printf '%P\n' | sort | xargs)" \
    "usr/bin/gcmcrypt usr/bin/gcmcryptd"

  make_host machine
  spawn dns ./on-machine dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces \
    --listen-address 127.0.0.1 --local=/test/ --host-record db.test,127.0.0.2 --log-queries
  await_log dns started
  spawn_app_on machine target serve 127.0.0.2:5432 echo
  await_log target '^listening'
  mkdir config
  make_shared_key config/shared
  tunnel db server 127.0.0.1:7000 db.test:5432 >config/gcmcryptd.toml
  inside=(./on-machine buildah run --network host -v "$PWD/config:/etc/gcmcrypt:ro" "$container" --)
  assert_equal "$(image_has 'Entrypoint[]')" gcmcryptd
  mapfile -t health_check < <(image_has 'Healthcheck.Test[1:][]')

  spawn server ./on-machine bash -ec "$(guide_block "In a container" 3 | sed "s/\$(buildah from gcmcrypt)/$container/")"
  await_log server 'ready: '
  DAEMON=$(./on-machine ss -Hltnp 'sport = 7000' | grep -oP 'pid=\K\d+')
  grep -P '^Uid:\t65532\t65532\t65532\t' "/proc/$DAEMON/status"
  head -c 1M /dev/urandom >data
  ./on-machine gcmcrypt connect -k config/shared.key 127.0.0.1:7000 < <(cat data) | cmp - data
  assert logged dns 'query\[A\] db.test'

  run -0 "${inside[@]}" "${health_check[@]}"
  assert_output --partial "db.test:5432: ok"
  kill_now target
  run -1 "${inside[@]}" "${health_check[@]}"
  kill -TERM "$DAEMON"
  finish server
}
