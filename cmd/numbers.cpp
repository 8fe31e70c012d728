#include "cmd/numbers.h"

#include <strings.h>

#include <cstdio>

#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr std::string_view kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB"};

Error bad_value(std::string_view text, std::string_view option, const std::string& expected) {
  return {Failure::kUsage, std::string(option) + ": \"" + printable(text) + "\" is not " + expected};
}

bool names_unit(std::string_view text, std::string_view unit) {
  return (text.size() == 1 || text.size() == unit.size()) &&
         strncasecmp(text.data(), unit.data(), text.size()) == 0;
}

}  // namespace

uint64_t parse_count(std::string_view text, std::string_view option, uint64_t least, uint64_t most) {
  const auto value = parse_integer<uint64_t>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw bad_value(text, option,
                  "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

uint64_t parse_size(std::string_view text, std::string_view option) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string_view unit = text.substr(digits.size());
  if (const auto value = parse_integer<uint64_t>(digits)) {
    for (size_t power = 0; power < std::size(kUnits); ++power) {
      const bool fits = *value <= UINT64_MAX >> 10 * power;
      if (fits && (unit.empty() || names_unit(unit, kUnits[power]))) return *value << 10 * power;
    }
  }
  throw bad_value(text, option, "a size, such as 4096, 64K, 10M or 2G");
}

format::Range parse_range(std::string_view text) {
  format::Range range;
  range.from_end = text.starts_with('-');
  if (range.from_end) text.remove_prefix(1);
  const size_t colon = text.find(':');
  range.start = parse_size(text.substr(0, colon), "--range");
  if (colon != std::string_view::npos) range.length = parse_size(text.substr(colon + 1), "--range");
  return range;
}

std::string format_size(double bytes) {
  size_t power = 0;
  for (; bytes >= 1000 && power + 1 < std::size(kUnits); ++power) bytes /= 1024;
  char number[32];
  std::snprintf(number, sizeof number, "%.*f ", power == 0 ? 0 : 1, bytes);
  return std::string(number).append(kUnits[power]);
}

}  // namespace gcmcrypt::cmd
