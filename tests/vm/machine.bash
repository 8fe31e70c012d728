# shellcheck shell=bash
# A Debian system under qemu, with no network, that runs one script and powers off.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=../helpers/debootstrap.bash
. "$project/tests/helpers/debootstrap.bash"

# make_machine WORK PACKAGE,...: the host's release, in WORK/root.
make_machine() {
  "$project/packaging/install-packages" "$project/tests/vm/packages.txt"
  make_system "$1/root" "$(host_release)" "systemd-sysv,dbus,linux-image-cloud-amd64,$2"
}

# boot WORK SCRIPT: fails unless the script's last word is that all steps passed.
boot() {
  local work=$1 root=$1/root
  cp "$2" "$root/srv/guest"
  cp "$project/tests/vm/guest.service" "$root/etc/systemd/system/"
  rm -f "$work/disk"
  mke2fs -q -t ext4 -d "$root" "$work/disk" 3G >/dev/null
  echo "Booting; the console goes to $work/console.log"
  timeout --foreground 3600 qemu-system-x86_64 -accel tcg -cpu max -m 1G -nic none -display none -no-reboot \
    -kernel "$root/vmlinuz" -initrd "$root/initrd.img" -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -append "root=/dev/vda rw console=ttyS0 panic=-1 systemd.wants=guest.service systemd.mask=serial-getty@ttyS0.service" \
    -serial "file:$work/console.log" -serial stdio </dev/null | sed -u 's/\r//g' | tee "$work/guest.log"
  grep -qx 'all steps passed' "$work/guest.log" || die "failed"
}
