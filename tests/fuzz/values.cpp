// Counts, sizes, ranges, durations and addresses. The input is the text. An address is only ever parsed.
#include <cmath>

#include "app/duration.h"
#include "base/text.h"
#include "cmd/numbers.h"
#include "net/endpoint.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using Number = std::optional<uint64_t>;
using Kind = net::Endpoint::Kind;

constexpr std::string_view kDigits = "0123456789";

Number expected_count(std::string_view text) {
  uint64_t value = 0;
  if (text.empty() || text.find_first_not_of(kDigits) != text.npos) return std::nullopt;
  for (const char digit : text) {
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit - '0', &value)) {
      return std::nullopt;
    }
  }
  return value;
}

Number expected_size(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  std::string unit(text.substr(digits.size()));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const Number count = expected_count(digits);
  if (!count || unit.empty() || unit == "b") return count;
  const size_t index = std::string_view("kmgt").find(unit[0]);
  uint64_t size = 0;
  if (index == unit.npos || (unit.size() > 1 && unit.substr(1) != "ib")) return std::nullopt;
  return __builtin_mul_overflow(*count, uint64_t{1024} << 10 * index, &size) ? Number() : size;
}

Number parsed(const std::function<uint64_t()>& parse) {
  Number value;
  failure_of({Failure::kUsage}, [&] { value = parse(); });
  return value;
}

void check_numbers(std::string_view text) {
  const uint64_t count = expected_count(text).value_or(0);
  require(parsed([&] { return cmd::parse_count(text, "-j", 1, 65535); }).value_or(UINT64_MAX) ==
              (count >= 1 && count <= 65535 ? count : UINT64_MAX),
          "a count is its digits");
  require(parsed([&] { return cmd::parse_size(text, "size"); }) == expected_size(text), "a size is exact");

  const std::string_view rest = text.substr(text.starts_with('-') ? 1 : 0);
  const size_t colon = rest.find(':');
  const Number start = expected_size(rest.substr(0, colon));
  const Number length = colon == rest.npos ? UINT64_MAX : expected_size(rest.substr(colon + 1));
  format::Range range;
  const bool is_refused = failure_of({Failure::kUsage}, [&] { range = cmd::parse_range(text); }).has_value();
  require(is_refused ? !start || !length
                     : range.start == start && range.length == length && range.from_end == (rest != text),
          "a range is two sizes");
}

// Of a text that was accepted.
double milliseconds_in(std::string_view text) {
  double sum = 0;
  for (size_t at = 0; (at = text.find_first_of("0123456789.")) != text.npos;) {
    text.remove_prefix(at);
    const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
    text = trim(text.substr(number.size()));
    const size_t unit = text.starts_with("ms") ? 0
                        : text.empty()         ? 1
                                               : std::string_view("?smhd").find(text[0]);
    sum += std::strtod(number.c_str(), nullptr) * std::array{1.0, 1e3, 6e4, 3.6e6, 8.64e7}.at(unit);
  }
  return sum;
}

void check_duration(std::string_view text) {
  const auto duration = parse_duration(text);
  if (!duration) return;
  const double exact = milliseconds_in(text);
  require(std::abs(static_cast<double>(duration->count()) - exact) < 0.51,
          "a duration is the sum of its parts");
  require((duration->count() == 0) == (exact == 0), "only zero becomes zero, which means never");
  require(parse_duration(std::to_string(duration->count()) + "ms") == duration, "it can be written");
}

void check_endpoint(std::string_view text) {
  net::Endpoint endpoint;
  if (failure_of({Failure::kUsage}, [&] { endpoint = net::parse_any_endpoint(text, "/etc"); })) return;
  const std::string shown = endpoint.text();
  require_safe_to_show(shown);
  if (printable(endpoint.name) == endpoint.name) {
    require(net::parse_any_endpoint(shown) == endpoint, "an address is shown in a form that means the same");
  }
  if (endpoint.kind == Kind::kUnix) {
    require(trim(text).ends_with(endpoint.name.substr(trim(text)[5] == '/' ? 0 : 5)), "a path is not cut");
  }
  if (endpoint.kind == Kind::kIp || endpoint.kind == Kind::kHost) {
    require(endpoint.port != 0 && expected_count(trim(text.substr(text.rfind(':') + 1))) == endpoint.port,
            "the port is the one written");
  }
  if (endpoint.kind == Kind::kIp) {
    const auto starts = [&](std::string_view start) {
      return shown.substr(shown.starts_with("udp:") ? 4 : 0).starts_with(start);
    };
    const bool is_loopback = starts("127.") || starts("[::1]") || starts("[::1%") || starts("[::ffff:127.");
    require(endpoint.address.is_local() == is_loopback, "only loopback counts as local");
    require(endpoint.address.port() == endpoint.port, "the address has the port");
  }
}

}  // namespace

void check_values(ByteView input) {
  const std::string_view text = as_text(input);
  check_numbers(text);
  check_duration(text);
  check_endpoint(text);
}

}  // namespace gcmcrypt::fuzz
