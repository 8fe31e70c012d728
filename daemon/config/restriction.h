// The options before a key in a list of peers, as sshd(8) reads them in authorized_keys.
#pragma once

#include <ctime>
#include <limits>
#include <variant>
#include <vector>

#include "net/network.h"

namespace gcmcrypt::daemon {

class Restriction {
 public:
  static constexpr time_t kNever = std::numeric_limits<time_t>::max();

  // Throws Failure::kUsage for an option that is malformed, or narrows the key in a way that a tunnel cannot.
  explicit Restriction(std::string_view options);

  // The last second in which the key is good.
  time_t expiry() const { return expiry_; }
  // No name is looked up, as with sshd's default of "UseDNS no".
  bool allows(const net::Address& caller) const;
  // The first pattern of from= that no address can match, or nothing.
  const std::string& host_name() const { return host_name_; }

 private:
  struct Pattern {
    bool is_negated;
    std::variant<net::Network, std::string> addresses;  // the text has wildcards
  };

  void add_pattern(std::string_view text);

  time_t expiry_ = kNever;
  std::optional<std::vector<Pattern>> from_;
  std::string host_name_;
};

// Throws Failure::kUsage if an option stands after a key, where it does nothing: whoever wrote it there
// believes that the key is restricted.
void require_no_option_in(const std::string& name);

}  // namespace gcmcrypt::daemon
