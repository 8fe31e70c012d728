#!/usr/bin/env bats
# packaging/install-packages, as far as it goes without installing. tests/vm/services has the rest.

load ../helpers/common

# on_release ID VERSION COMMAND...
on_release() {
  unshare -rm true || skip "no user namespaces here"
  printf 'ID=%s\nVERSION_ID="%s"\n' "$1" "$2" >os-release
  run unshare -rm sh -c 'mount --bind os-release /etc/os-release && exec "$@"' sh "${@:3}"
}

@test "a system that is too old is told so at once" {
  echo bash >list
  on_release ubuntu 22.04 "$PROJECT/packaging/install-packages" list
  assert_failure 1
  assert_output --partial "Ubuntu 22.04 is too old"
  on_release debian 11 "$PROJECT/packaging/quickstart"
  assert_failure 1
  assert_output --partial "Debian 11 is too old"
  on_release ubuntu 24.04 "$PROJECT/packaging/install-packages" list
  assert_success
  on_release debian "" "$PROJECT/packaging/install-packages" list
  assert_success
}

@test "a package is left out on the architecture that lacks it" {
  echo "no-such-package !$(dpkg --print-architecture)" >list
  run -0 "$PROJECT/packaging/install-packages" list
  assert_output ""
}
