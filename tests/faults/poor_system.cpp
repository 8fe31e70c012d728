// Preloaded by tests/interop/test_faults.py. The words in $POOR_SYSTEM say what this system does badly:
//   short-io    every read and write does only a part
//   no-tmpfile  no unnamed files and no flags for rename, as on NFS
//   no-links    no hard links either, as on FAT
//   no-locks    no locks, as on NFS without its lock daemon
//   no-dir-sync no fsync for a directory, as on SMB
//   zfs         it says that it is OpenZFS
//   no-threads  no thread can be started
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/vfs.h>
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

int fcntl64(int file, int command, ...) {
  if ((command == F_OFD_SETLK || command == F_OFD_GETLK) && has("no-locks")) return fail_with(ENOLCK);
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return REAL(fcntl64)(file, command, argument);
}

int fsync(int file) {
  struct stat status {};
  const bool is_refused = has("no-dir-sync") && fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
  return is_refused ? fail_with(EOPNOTSUPP) : REAL(fsync)(file);
}

int statfs64(const char* path, struct statfs64* status) noexcept {
  const int result = REAL(statfs64)(path, status);
  if (has("zfs")) status->f_type = 0x2fc12fc1;
  return result;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  return has("no-threads") ? EAGAIN : REAL(pthread_create)(thread, attributes, run, argument);
}

}  // extern "C"
