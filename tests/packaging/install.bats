#!/usr/bin/env bats
# cmake --install, the systemd units and the Debian package.

load ../helpers/common
load ../helpers/installed

setup_file() {
  is_sanitized || DEB=$("$PROJECT/packaging/build-deb" -o "$BATS_FILE_TMPDIR" "$GCMCRYPT_BUILD")
  export DEB
}

setup() {
  skip_if_sanitized
  enter_scratch
}

install_to() { cmake --install "$GCMCRYPT_BUILD" --prefix "$1" >/dev/null; }

# verify_units PREFIX: it also checks that the programs and manual pages that the units name exist.
verify_units() {
  MANPATH=$1/share/man systemd-analyze verify --recursive-errors=no \
    "$1"/lib/systemd/system/gcmcryptd{.service,.socket,@.service}
}

@test "systemd-analyze verify is silent, even for an odd prefix" {
  for prefix in "$PWD/plain" "$PWD/100% odd"; do
    install_to "$prefix"
    run -0 verify_units "$prefix"
    assert_output ""
    rm "$prefix/bin/gcmcryptd"
    run -1 verify_units "$prefix"
    assert_output --partial "$prefix/bin/gcmcryptd"
  done
}

@test "systemd-analyze security scores both services 1.5 or less" {
  install_to "$PWD/usr"
  for unit in gcmcryptd.service gcmcryptd@.service; do
    run -0 systemd-analyze security --offline=true --threshold=15 "usr/lib/systemd/system/$unit"
    assert_line --regexp 'Overall exposure level .*: (0\.[0-9]|1\.[0-5]) '
  done
}

@test "units and completions name the prefix, and not DESTDIR or the checkout" {
  DESTDIR=$PWD/stage install_to /opt/gcm
  cd stage/opt/gcm
  grep -x 'ExecStart=/opt/gcm/bin/gcmcryptd -c /etc/gcmcrypt/gcmcryptd.toml' lib/systemd/system/gcmcryptd.service
  grep -x 'ExecReload=/opt/gcm/bin/gcmcryptd -c /etc/gcmcrypt/%i.toml reload' lib/systemd/system/gcmcryptd@.service
  grep -F "'/opt/gcm/share/gcmcrypt/candidates'" share/bash-completion/completions/gcmcrypt
  run -1 grep -rIFw -e "$BATS_TEST_TMPDIR" -e "$PROJECT" lib share/{bash-completion,zsh,fish}
}

@test "a relative prefix is made absolute" {
  install_to here
  grep -F "ExecStart=$PWD/here/bin/gcmcryptd " here/lib/systemd/system/gcmcryptd.service
}

@test "the sysusers file makes the units' user" {
  DESTDIR=$PWD/stage install_to /usr
  run -0 systemd-sysusers --dry-run --root="$PWD/stage"
  assert_output --partial "Creating user 'gcmcrypt'"
  grep -x User=gcmcrypt stage/usr/lib/systemd/system/gcmcryptd.service
}

@test "the packages hold what cmake installs, and nothing under /etc" {
  DESTDIR=$PWD/stage install_to /usr
  for deb in "${DEB%/*}"/*.deb; do dpkg-deb --extract "$deb" package; done
  list() { find "$1" -type f -printf '%P\n' | sed 's/\.gz$//; s/vendor-completions/site-functions/; s|/[^/]*-linux-gnu[^/]*||' | sort; }
  assert_equal "$(comm -3 <(list stage) <(list package) | xargs)" \
    "$(printf '%s\n' usr/share/doc/{gcmcrypt,libgcmcrypt1,libgcmcrypt-dev}/{changelog,copyright} | sort | xargs)"
  assert_equal "$(ls package)" usr
  assert [ -f package/usr/share/doc/gcmcrypt/examples/server.toml ]
  assert_equal "$(dpkg-deb --field "$DEB" Version)" "$(gcmcrypt --version | sed -n 's/^gcmcrypt //p')"
}

@test "lintian finds no error or warning in the packages" {
  run -0 lintian --fail-on error,warning "${DEB%/*}"/*.deb
}

@test "both programs work from the package" {
  dpkg-deb --extract "$DEB" package
  use_installed "$PWD/package/usr"
}

@test "build-deb refuses what is not a build tree" {
  run -2 "$PROJECT/packaging/build-deb" "$PWD"
  assert_output --partial "not a CMake build tree"
}
