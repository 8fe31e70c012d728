#include "app/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace gcmcrypt {
namespace {

// Insertions, deletions, substitutions, and swaps of neighbours.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> two_above(to.size() + 1), above(to.size() + 1), row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string bare(std::string_view name) {
  std::string letters(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  for (char& letter : letters) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return letters;
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names) {
  const std::string wanted = bare(typed);
  if (wanted.size() < 2 || names.empty()) return std::nullopt;
  const auto distance = [&](const std::string& name) { return edit_distance(wanted, bare(name)); };
  const std::string& nearest = *std::ranges::min_element(names, {}, distance);
  if (distance(nearest) <= (wanted.size() > 5 ? 2U : 1U)) return nearest;
  const auto longer =
      std::ranges::find_if(names, [&](const std::string& name) { return bare(name).starts_with(wanted); });
  return longer == names.end() ? std::nullopt : std::optional(*longer);
}

}  // namespace gcmcrypt
