#include "daemon/config/restriction.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

// Each may also have "no-" before it. They leave a key its shell, and so all that it could reach.
constexpr std::string_view kMeaningless[] = {"agent-forwarding", "port-forwarding", "pty",
                                             "restrict",         "touch-required",  "user-rc",
                                             "verify-required",  "x11-forwarding",  "environment="};

[[noreturn]] void refuse(const std::string& cause) { throw Error(Failure::kUsage, printable(cause)); }

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// In lower case, and with its "=" if it has a value.
std::string take_name(std::string_view& options) {
  std::string name;
  for (; !options.empty() && options[0] != ',' && !name.ends_with('='); options.remove_prefix(1))
    name += static_cast<char>(std::tolower(static_cast<uint8_t>(options[0])));
  return name;
}

std::string_view take_value(std::string_view& options, const std::string& name) {
  size_t end = options.find('"', 1);
  while (end != std::string_view::npos && options[end - 1] == '\\') end = options.find('"', end + 1);
  if (!options.starts_with('"') || end == std::string_view::npos) refuse(name + " needs a value in quotes");
  return std::exchange(options, options.substr(end + 1)).substr(1, end - 1);
}

time_t parse_time(std::string_view text) {
  std::string digits(text.substr(0, text.find_first_not_of("0123456789")));
  const std::string zone(text.substr(digits.size()));
  const bool is_utc = strcasecmp(zone.c_str(), "Z") == 0 || strcasecmp(zone.c_str(), "UTC") == 0;
  const bool has_form = digits.size() == 8 || digits.size() == 12 || digits.size() == 14;
  // Between blanks, strptime cannot take part of one field for another.
  digits.resize(14, '0');
  for (size_t at = 12; at >= 4; at -= 2) digits.insert(at, " ");
  tm parts{};
  parts.tm_isdst = -1;
  const char* end = strptime(digits.c_str(), "%Y %m %d %H %M %S", &parts);
  if (!has_form || (!is_utc && !zone.empty()) || end == nullptr || *end != '\0')
    refuse("expiry-time= must be YYYYMMDD[HHMM[SS]], with a Z after it for UTC");
  return is_utc ? timegm(&parts) : mktime(&parts);
}

}  // namespace

Restriction::Restriction(std::string_view options) {
  while (!options.empty()) {
    const std::string name = take_name(options);
    const std::string_view value = name.ends_with('=') ? take_value(options, name) : "";
    if (!take_until(options, ',').empty()) refuse("a comma must follow the value of " + name);
    if (name == "expiry-time=") {
      expiry_ = std::min(expiry_, parse_time(value));
    } else if (name == "from=") {
      if (from_) refuse("from= is given twice");
      from_.emplace();
      const std::string list = std::string(value) + ",";
      for (std::string_view rest = list; !rest.empty();) add_pattern(take_until(rest, ','));
    } else if (std::ranges::count(kMeaningless, name.substr(name.starts_with("no-") ? 3 : 0)) == 0) {
      refuse("a tunnel cannot enforce the option " + name);
    }
  }
}

void Restriction::add_pattern(std::string_view text) {
  const bool is_negated = text.starts_with('!');
  if (is_negated) text.remove_prefix(1);
  const bool has_wildcard = text.find_first_of("*?") != std::string_view::npos;
  if (has_wildcard && has_only(text, "0123456789abcdefABCDEF.:*?")) {
    from_->push_back({is_negated, std::string(text)});
  } else if (has_only(text, "0123456789.") || text.find_first_of(":/") != std::string_view::npos) {
    const net::Network network = net::parse_network(text);
    if (net::parse_network(text.substr(0, text.find('/'))).prefix != network.prefix)
      refuse("from= has " + std::string(text) + ", whose address is longer than its mask");
    from_->push_back({is_negated, network});
  } else if (host_name_.empty()) {
    host_name_ = text;
  }
}

bool Restriction::allows(const net::Address& caller) const {
  if (!from_) return true;
  char text[INET6_ADDRSTRLEN] = "";  // and so it stays for a Unix socket
  const ByteView ip = caller.ip();
  if (!ip.empty()) inet_ntop(ip.size() == 4 ? AF_INET : AF_INET6, ip.data(), text, sizeof text);
  bool is_listed = false;
  for (const auto& [is_negated, addresses] : *from_) {
    const auto* network = std::get_if<net::Network>(&addresses);
    const bool matches = network != nullptr
                             ? network->contains(caller)
                             : fnmatch(std::get<std::string>(addresses).c_str(), text, FNM_CASEFOLD) == 0;
    if (matches && is_negated) return false;
    is_listed |= matches;
  }
  return is_listed;
}

void require_no_option_in(const std::string& name) {
  if (strcasestr(name.c_str(), "from=") == nullptr && strcasestr(name.c_str(), "expiry-time=") == nullptr)
    return;
  throw Error(Failure::kUsage,
              "from= and expiry-time= work only before an SSH key, as in "
              "from=\"10.0.0.0/8\" ssh-ed25519 AAAA... NAME");
}

}  // namespace gcmcrypt::daemon
