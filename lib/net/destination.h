// Where connections go: endpoints in order of preference, their addresses, and which of those work.
// Threads may share one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "net/endpoint.h"
#include "net/pass_over.h"

namespace gcmcrypt::net {

using Addresses = std::vector<Address>;

// How old an answer for a name may get.
inline constexpr std::chrono::seconds kLookupInterval{30};

class Destination : public std::enable_shared_from_this<Destination> {
 public:
  enum class Event { kLookupFailed, kPassedOver, kRecovered };
  // Called from any thread, with a line that is safe to print.
  using Observer = std::function<void(Event, const std::string&)>;

  // How far a try came, or had to come.
  enum class Stage {
    kHandshake,  // the address itself
    kTarget,     // what lies behind it
  };

  struct Health {
    std::string address;
    bool up;
  };

  explicit Destination(const Endpoint& endpoint) : Destination(std::vector{endpoint}) {}
  explicit Destination(const std::vector<Endpoint>& endpoints, Observer observer = {});

  std::vector<Endpoint> endpoints() const;
  // In order of preference. Each name has its last good answer.
  Addresses addresses() const;
  bool has(const Address& address) const;
  // The text of the endpoint that has this address, or nothing.
  std::string endpoint_of(const Address& address) const;
  // The addresses that do not belong to the endpoint of that text. Nothing if there is no such endpoint.
  std::optional<Addresses> addresses_besides(const std::string& endpoint) const;
  // A name that has no address is listed itself, as down.
  std::vector<Health> health() const;

  // The first address that is neither in `tried` nor passed over, or else the untried one that failed least.
  // Nothing if all were tried, or while a preferred name awaits its first answer and `patient` is set.
  std::optional<Address> choose(const Addresses& tried, bool patient = true);
  size_t count_untried(const Addresses& tried) const;
  // Whether it failed last time, and another that did not is untried.
  bool is_on_trial(const Address& address, const Addresses& tried) const;
  // Whether it is on trial, or its name has such another address.
  bool is_worth_a_race(const Address& address, const Addresses& tried) const;
  void note_failure(const Address& address, Stage stage, const std::string& cause);
  // An address whose target failed stays passed over until a target is reached; a handshake is not enough.
  void note_success(const Address& address, Stage stage);

  // The last good answer for each name, which a later destination can start from.
  using Answers = std::map<std::string, Addresses>;
  void add_answers_to(Answers& answers) const;
  // Only for names that have no address yet.
  void take_answers(const Answers& answers);

  // Starts a lookup for each name, unless one runs or the last is younger than `age`. Never waits.
  void refresh(std::chrono::milliseconds age);
  // Whether a name that has no address is being looked up.
  bool is_looking() const;
  // Why names have no address. Safe to print.
  std::vector<std::string> lookup_errors() const;

 private:
  struct Candidate {
    Address address;
    PassOver pass_over = {};
    Stage failed_at = Stage::kHandshake;
  };
  struct Entry {
    bool has(const Address& address) const {
      return std::ranges::count(candidates, address, &Candidate::address) != 0;
    }
    bool has_down(const Address& address) const;
    bool has_up_besides(const Address& address, const Addresses& tried) const;

    Endpoint endpoint;
    std::vector<Candidate> candidates = {};
    bool looking = false;
    std::string error = {};
    std::optional<PassOver::Clock::time_point> last_lookup = {};
  };

  void look_up(Entry& entry);
  // Applies `change` to that address, and returns whether it went up or down and has rivals.
  bool update(const Address& address, const std::function<void(Candidate&)>& change);

  const Observer observer_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;  // never resized, and their endpoints never change
};

}  // namespace gcmcrypt::net
