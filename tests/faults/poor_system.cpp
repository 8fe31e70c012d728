// Preloaded by tests/interop/test_faults.py. The words in $POOR_SYSTEM say what this system does badly:
//   short-io    every read and write does only a part
//   no-tmpfile  no unnamed files and no flags for rename, as on NFS
//   no-links    no hard links either, as on FAT
//   no-threads  no thread can be started
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool has(const char* fault) {
  const char* faults = std::getenv("POOR_SYSTEM");
  return faults != nullptr && std::strstr(faults, fault) != nullptr;
}

size_t part_of(size_t size) { return has("short-io") ? (size + 2) / 3 : size; }

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

extern "C" {

ssize_t read(int file, void* buffer, size_t size) { return REAL(read)(file, buffer, part_of(size)); }

ssize_t write(int file, const void* buffer, size_t size) { return REAL(write)(file, buffer, part_of(size)); }

ssize_t pread64(int file, void* buffer, size_t size, off64_t offset) {
  return REAL(pread64)(file, buffer, part_of(size), offset);
}

ssize_t pwrite64(int file, const void* buffer, size_t size, off64_t offset) {
  return REAL(pwrite64)(file, buffer, part_of(size), offset);
}

int open64(const char* path, int flags, ...) {
  const bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  if (unnamed && has("no-tmpfile")) return fail_with(EOPNOTSUPP);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = unnamed || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return REAL(open64)(path, flags, mode);
}

int renameat2(int from_directory, const char* from, int to_directory, const char* to,
              unsigned flags) noexcept {
  if (flags != 0 && has("no-tmpfile")) return fail_with(EINVAL);
  return REAL(renameat2)(from_directory, from, to_directory, to, flags);
}

int link(const char* from, const char* to) noexcept {
  return has("no-links") ? fail_with(EPERM) : REAL(link)(from, to);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  return has("no-threads") ? EAGAIN : REAL(pthread_create)(thread, attributes, run, argument);
}

}  // extern "C"
