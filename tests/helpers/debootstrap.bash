# shellcheck shell=bash
# Fresh Debian systems in folders, for the tests that need one.

die() {
  echo "$0: $*" >&2
  exit 1
}

host_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# make_system ROOT RELEASE PACKAGE,...: from the host's mirror. It is kept for the next run.
make_system() {
  local root=$1 work mirror
  work=$(dirname "$root")
  if [[ -f $work/packages && $(<"$work/packages") == "$2 $3" ]]; then return; fi
  ((EUID == 0)) || die "debootstrap needs root"
  "$(dirname "${BASH_SOURCE[0]}")/../../packaging/install-packages" <(echo debootstrap)
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $(host_release)" | sed -n 1p)
  [[ $mirror ]] || die "apt knows no mirror of Debian; run apt-get update"
  echo "Building a Debian $2 system in $root"
  rm -rf --one-file-system "$root" "$work/packages"
  mkdir -p "$work/cache"
  debootstrap --variant=minbase --cache-dir="$work/cache" --include="$3" "$2" "$root" "$mirror" \
    >"$work/debootstrap.log" 2>&1 || die "debootstrap failed; see $work/debootstrap.log"
  echo "$2 $3" >"$work/packages"
}
