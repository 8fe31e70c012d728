#include "base/descriptor.h"

#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt {
namespace {

template <class Call>
ssize_t when_ready(int number, short event, Call call) {
  for (;;) {
    const ssize_t result = uninterrupted(call);
    if (result >= 0 || errno != EAGAIN) return result;
    pollfd waiting{number, event, 0};
    if (uninterrupted([&] { return poll(&waiting, 1, -1); }) < 0) return -1;
  }
}

// `call` writes a part of what is left, and is told how much has gone before.
template <class Call>
void write_whole(const File& file, ByteView bytes, Call call) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = when_ready(file.number(), POLLOUT, [&] { return call(bytes.subspan(done), done); });
    if (count <= 0) {
      const int cause = count < 0 ? errno : ENOSPC;
      throw system_error(file.name() + ": cannot write", cause);
    }
    done += static_cast<size_t>(count);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

File::File(Descriptor descriptor, std::string_view name)
    : descriptor_(std::move(descriptor)), name_(printable(name)) {}

File File::open(const std::string& path, int flags) {
  Descriptor descriptor(uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY); }));
  if (!descriptor) throw file_error(path, "cannot open");
  return {std::move(descriptor), path};
}

File File::duplicate(int number, std::string_view name) {
  Descriptor descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
  if (!descriptor) throw file_error(name, "cannot open");
  return {std::move(descriptor), name};
}

struct stat File::status() const {
  struct stat status {};
  if (uninterrupted([&] { return fstat(number(), &status); }) != 0) throw file_error(name_, "cannot examine");
  return status;
}

size_t File::read_some(MutableBytes buffer) const {
  const ssize_t count =
      when_ready(number(), POLLIN, [&] { return read(number(), buffer.data(), buffer.size()); });
  if (count < 0) throw file_error(name_, "cannot read");
  return static_cast<size_t>(count);
}

size_t File::read_at(uint64_t offset, MutableBytes buffer) const {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = uninterrupted([&] {
      return pread(number(), &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    });
    if (count < 0) {
      const int cause = errno;
      throw system_error(name_ + ": cannot read at byte " + std::to_string(offset + done), cause);
    }
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  return done;
}

SecretBytes File::read_past(size_t limit) const {
  SecretBytes content;
  size_t size = 0;
  while (size <= limit) {
    if (size == content.size()) content.resize(std::min(2 * size + kKiB, limit + 1));
    const size_t count = read_some(MutableBytes(content).subspan(size));
    if (count == 0) break;
    size += count;
  }
  content.resize(size);
  return content;
}

void File::write(ByteView bytes) const {
  write_whole(*this, bytes,
              [&](ByteView rest, size_t) { return ::write(number(), rest.data(), rest.size()); });
}

void File::write_at(uint64_t offset, ByteView bytes) const {
  write_whole(*this, bytes, [&](ByteView rest, size_t done) {
    return pwrite(number(), rest.data(), rest.size(), static_cast<off_t>(offset + done));
  });
}

void File::sync() const {
  if (uninterrupted([&] { return fsync(number()); }) == 0) return;
  if (errno != EINVAL && errno != EOPNOTSUPP && errno != ENOSYS)
    throw file_error(name_, "cannot sync to disk");
}

void File::flush() const {
  const int copy = fcntl(number(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || close(copy) != 0) throw file_error(name_, "cannot finish writing");
}

void reserve_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) >= 0 || errno != EBADF) continue;
    if (::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0) {
      throw file_error("/dev/null", "cannot open");
    }
  }
}

}  // namespace gcmcrypt
