#include "cmd/batch/mtimes.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

namespace gcmcrypt::cmd {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
// In nanoseconds: NTFS and SMB, some FUSE servers, exFAT, ext4 with small inodes, and FAT.
constexpr int64_t kTicks[] = {100, 1000, 1'000'000, 10'000'000, kSecond, 2 * kSecond};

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

bool has_mtime_of(const struct stat& output, const struct stat& input) {
  const auto apart = distance(output.st_mtim, input.st_mtim);
  if (!apart || *apart == 0) return apart.has_value();
  // A round mtime may have been set on purpose. A coarse clock shows in the ctime too, which nobody can set,
  // though FAT keeps that to 10 ms.
  return output.st_dev != input.st_dev && std::ranges::any_of(kTicks, [&](int64_t tick) {
           return *apart < tick && is_multiple(output.st_mtim, tick) &&
                  is_multiple(output.st_ctim, std::min<int64_t>(tick, 10'000'000));
         });
}

bool are_close(const timespec& a, const timespec& b) {
  return distance(a, b).value_or(INT64_MAX) <= 2 * kSecond;
}

}  // namespace gcmcrypt::cmd
