# shellcheck shell=bash
# The static programs. Load it after helpers/common.

# Sets STATIC to their folder, and EMULATOR to what runs them here. $GCMCRYPT_STATIC may name a folder that
# packaging/build-static wrote; otherwise they are linked from the build under test.
needs_static_programs() {
  skip_if_sanitized
  STATIC=${GCMCRYPT_STATIC:-$BATS_FILE_TMPDIR/$(uname -m)}
  [[ -d $STATIC ]] || flock "$GCMCRYPT_BUILD" \
    "$PROJECT/packaging/build-static" -b "$GCMCRYPT_BUILD" -o "$BATS_FILE_TMPDIR" "$(uname -m)"
  EMULATOR=()
  # shellcheck disable=SC2034 # for the tests
  [[ ${STATIC##*/} == "$(uname -m)" ]] || EMULATOR=("qemu-${STATIC##*/}-static")
}

# make_empty_root PROGRAM...: makes ./root with only these, and any emulator. Then `./in-root COMMAND...` runs one.
make_empty_root() {
  local enter=(env -i "$(command -v unshare)" "--root=$PWD/root") program
  ((EUID == 0)) || enter+=(--map-root-user)
  mkdir root
  for program; do cp "$STATIC/$program" root; done
  for program in "${EMULATOR[@]}"; do
    cp "$(command -v "$program")" root/emulator
    enter+=(/emulator)
  done
  ((EUID == 0)) || unshare --map-root-user true 2>/dev/null || skip "needs root or user namespaces"
  printf '#!/bin/bash\nexec %s "$@"\n' "${enter[*]@Q}" >in-root
  chmod +x in-root
}
