#!/usr/bin/env bats
# The library as it is installed and packaged, used from outside the checkout with the manual's examples.

load ../helpers/files
load ../helpers/guide

setup_file() {
  if is_sanitized; then return; fi
  cd "$BATS_FILE_TMPDIR" || return
  "$PROJECT/packaging/build-deb" -o . "$GCMCRYPT_BUILD" >/dev/null
  for package in libgcmcrypt*.deb; do dpkg-deb --extract "$package" root; done
}

setup() {
  skip_if_sanitized
  enter_scratch
  PREFIX=$BATS_FILE_TMPDIR/root/usr
  LIBRARY=$(find "$PREFIX" -name libgcmcrypt.so.1)
  export LD_LIBRARY_PATH=${LIBRARY%/*} PKG_CONFIG_PATH=${LIBRARY%/*}/pkgconfig
  make_pair me
  head -c 5000000 /dev/urandom >data
}

teardown() { [[ -z ${server:-} ]] || kill "$server"; }

# example LANGUAGE: that block of the manual's section on C.
example() { GUIDE=$PROJECT/docs/library.md guide_block C 1 "$1"; }

# seals PROGRAM
seals() {
  "$1" me.pub <data >data.gcm
  gcmcrypt decrypt -k me.key -o - data.gcm | cmp - data
  run -1 sh -c "$1 me.pub <data >/dev/full"
  assert_output "seal: the write callback failed: No space left on device; free some space, or write to another disk"
  run -1 sh -c "$1 me.pub <. >cut.gcm"
  run -4 gcmcrypt verify -k me.key cut.gcm
}

@test "the C example builds through pkg-config" {
  example c >seal.c
  bash -e <(example sh)
  seals ./seal
  ssh-keygen -q -t ecdsa -N "" -f other
  cat me.pub other.pub >team.pub
  run -0 sh -c "./seal team.pub </dev/null >empty.gcm"
  assert_output --partial "line 2"
  # A key that lies far down a list is a reader too.
  make_pair last
  { cat me.pub && yes '# comment' | head -200000 && cat last.pub; } >team.pub
  ./seal team.pub <data | gcmcrypt verify -k last.key
  assert_equal "gcmcrypt $(pkg-config --modversion gcmcrypt)" "$(gcmcrypt --version | head -1)"
}

@test "the C example builds through find_package, from the packages and from cmake --install" {
  example c >seal.c
  example cmake >CMakeLists.txt
  cmake --install "$GCMCRYPT_BUILD" --prefix "$PWD/an install" >/dev/null
  unset LD_LIBRARY_PATH
  for prefix in "$PREFIX" "$PWD/an install"; do
    rm -rf build
    cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
    cmake --build build
    ldd build/seal | grep -F "$prefix/lib"
    seals build/seal
  done
}

@test "the header is strict C99 and C++11, and so is the example" {
  strict=(-fsyntax-only -pedantic -Wall -Wextra -Wconversion -Werror -I "$PREFIX/include")
  example c | cc -std=c99 -Wstrict-prototypes "${strict[@]}" -x c -
  c++ -std=c++11 "${strict[@]}" -x c++ - <<<'#include <gcmcrypt.h>'
}

@test "the Python example reads a range from a real HTTP server, and fetches little more" {
  example python >read_range.py
  gcmcrypt encrypt -R me.pub data
  port=$(free_port)
  timeout 120 busybox httpd -f -p "127.0.0.1:$port" -h "$PWD" 3>&- &
  server=$!
  url=http://127.0.0.1:$port/data.gcm
  export no_proxy=127.0.0.1
  wait_until curl -sfI "$url"

  traced -e trace=recvfrom python3 read_range.py me.key "$url" 2000001 1048576 >part
  slice data 2000001 1M | cmp - part
  fetched=$(awk '{ sum += $NF } END { print sum }' "$BATS_TEST_TMPDIR/trace")
  assert [ "$fetched" -gt 1048576 ]
  assert [ "$fetched" -lt 1363148 ]
  python3 read_range.py me.key "$url" 4999990 100 | cmp - <(tail -c 10 data)

  flip data.gcm 2500000
  run -4 python3 read_range.py me.key "$url" 2000001 1048576
  assert_output --regexp '^the encrypted file: [^'$'\n'']*$'
}

@test "the exported symbols are those that were promised, and each is in the header and the manual page" {
  nm --dynamic --defined-only "$LIBRARY" | awk '$2 != "A" { print $3 }' | LC_ALL=C sort | diff "$BATS_TEST_DIRNAME/symbols.txt" -
  sed 's/@.*//' "$BATS_TEST_DIRNAME/symbols.txt" | sort >names
  grep -oE '\bgcmcrypt_\w+\(' "$PREFIX/include/gcmcrypt.h" | tr -d '(' | sort -u | diff names -
  zgrep -oE '\bgcmcrypt_\w+' "$PREFIX/share/man/man3/libgcmcrypt.3.gz" | grep -vx gcmcrypt_error | sort -u | diff names -
  run -0 groff -man -ww -z "$PROJECT/docs/man/libgcmcrypt.3"
  assert_output ""
}

@test "it has its soname, needs no libuv, and imports nothing that prints, exits, or runs or signals anything" {
  readelf --dynamic "$LIBRARY" >dynamic
  grep -F 'soname: [libgcmcrypt.so.1]' dynamic
  run -1 grep -E 'libuv|systemd|libssl|libcrypto|RUNPATH' dynamic
  nm --dynamic --undefined-only "$LIBRARY" >imports
  grep -w getrandom imports
  run -1 grep -E ' (_*v?[fd]?printf(_chk)?|f?puts|perror|std(out|err)|_ZSt4c(out|err)|_?exit|signal|sigaction|kill|raise|v?fork|exec[a-z]*|posix_spawnp?|system|popen)(@|$)' imports
}

@test "it can be loaded and unloaded, and says its version and kernel" {
  run -0 python3 -c '
import _ctypes, ctypes
for _ in range(2):
    lib = ctypes.CDLL("libgcmcrypt.so.1")
    lib.gcmcrypt_version.restype = lib.gcmcrypt_kernel.restype = ctypes.c_char_p
    text = f"gcmcrypt {lib.gcmcrypt_version().decode()}\nkernel: {lib.gcmcrypt_kernel().decode()}"
    _ctypes.dlclose(lib._handle)
print(text)'
  assert_output "$(gcmcrypt --version)"
}

@test "the development package needs exactly this library, whose package tells others what to depend on" {
  cd "$BATS_FILE_TMPDIR"
  version=$(dpkg-deb --field libgcmcrypt1_*.deb Version)
  assert_equal "$(dpkg-deb --field libgcmcrypt-dev_*.deb Depends)" "libgcmcrypt1 (= $version)"
  assert_equal "$(dpkg-deb --info libgcmcrypt1_*.deb shlibs)" "libgcmcrypt 1 libgcmcrypt1 (>= $version)"
  run -0 dpkg-deb --field libgcmcrypt1_*.deb Depends
  assert_output --partial libsodium
}
