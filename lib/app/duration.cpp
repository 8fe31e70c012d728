#include "app/duration.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace gcmcrypt {
namespace {

constexpr double kDay = 86400;
// "ms" comes before "m".
constexpr std::array<std::pair<std::string_view, double>, 5> kUnits = {
    {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", kDay}}};

}  // namespace

std::optional<std::chrono::milliseconds> duration_of_seconds(double seconds) {
  if (seconds != 0 && !(seconds >= 0.001 && seconds <= 3650 * kDay)) return std::nullopt;
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  text = trim(text);
  double seconds = 0;
  for (bool first = true; first || !text.empty(); first = false) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    if (error != std::errc() || number < 0) return std::nullopt;
    text = trim(text.substr(static_cast<size_t>(end - text.data())));
    if (first && text.empty()) return duration_of_seconds(number);
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(),
                                    [&](const auto& entry) { return text.starts_with(entry.first); });
    if (unit == kUnits.end()) return std::nullopt;
    seconds += number * unit->second;
    text = trim(text.substr(unit->first.size()));
  }
  return duration_of_seconds(seconds);
}

}  // namespace gcmcrypt
