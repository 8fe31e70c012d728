#include "cmd/batch/mtimes.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "cmd/batch/commit/staged_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
// In nanoseconds: NTFS and SMB, some FUSE servers, exFAT, ext4 with small inodes, and FAT.
constexpr int64_t kTicks[] = {100, 1000, 1'000'000, 10'000'000, kSecond, 2 * kSecond};
// In 2001, which every file system can hold.
constexpr timespec kOrdinaryTime{1'000'000'000, 0};

// In nanoseconds, if it is small.
std::optional<int64_t> distance(const timespec& a, const timespec& b) {
  int64_t seconds = 0;
  if (__builtin_sub_overflow(a.tv_sec, b.tv_sec, &seconds) || seconds < -3 || seconds > 3)
    return std::nullopt;
  return std::abs(seconds * kSecond + a.tv_nsec - b.tv_nsec);
}

bool is_multiple(const timespec& time, int64_t tick) {
  return ((time.tv_sec & 1) * kSecond + time.tv_nsec) % tick == 0;
}

}  // namespace

void set_mtime(const File& file, const timespec& mtime) {
  // Servers on libfuse 2, such as exFAT's, ignore a call that leaves out the atime.
  const timespec times[] = {{0, UTIME_NOW}, mtime};
  if (uninterrupted([&] { return futimens(file.number(), times); }) == 0) return;
  if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
    throw file_error(file.name(), "cannot set its mtime");
}

bool has_mtime_of(const struct stat& output, const struct stat& input) {
  const auto apart = distance(output.st_mtim, input.st_mtim);
  if (!apart || *apart == 0) return apart.has_value();
  // A round mtime alone does not prove a coarse file system, since someone may have set it. The ctime, which
  // nobody can set, must be round too. FAT keeps that to 10 ms.
  return output.st_dev != input.st_dev && std::ranges::any_of(kTicks, [&](int64_t tick) {
           return *apart < tick && is_multiple(output.st_mtim, tick) &&
                  is_multiple(output.st_ctim, std::min<int64_t>(tick, 10'000'000));
         });
}

OutputAge age_of(const std::string& path, const struct stat& output, const struct stat& input) {
  if (has_mtime_of(output, input)) return OutputAge::kSame;
  if (mtime_of(output) < mtime_of(input)) return OutputAge::kOlder;
  thread_local std::optional<dev_t> device_without_times;
  if (device_without_times == output.st_dev) return OutputAge::kWrittenLater;

  const StagedFile trial(path, 0600);
  const auto stored = [&](const timespec& mtime) {
    set_mtime(trial.file(), mtime);
    return trial.file().status();
  };
  if (!are_close(stored(kOrdinaryTime).st_mtim, kOrdinaryTime)) {
    device_without_times = output.st_dev;
    return OutputAge::kWrittenLater;
  }
  // FAT, for one, turns any time before 1980 into that year.
  return mtime_of(stored(input.st_mtim)) == mtime_of(output) ? OutputAge::kSame : OutputAge::kNewer;
}

bool are_close(const timespec& a, const timespec& b) {
  return distance(a, b).value_or(INT64_MAX) <= 2 * kSecond;
}

}  // namespace gcmcrypt::cmd
