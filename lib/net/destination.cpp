#include "net/destination.h"

#include <netdb.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "base/error.h"

namespace gcmcrypt::net {
namespace {

using Clock = PassOver::Clock;

bool contains(const Addresses& addresses, const Address& address) {
  return std::find(addresses.begin(), addresses.end(), address) != addresses.end();
}

// A zone is looked up like a name: its interface may come later, or come back under another number.
bool needs_lookup(const Endpoint& endpoint) {
  return endpoint.kind == Endpoint::Kind::kHost || endpoint.has_named_zone();
}

std::string resolve_error(const Endpoint& endpoint, const std::string& cause) {
  return "cannot resolve " + endpoint.name + ": " + cause;
}

// Throws unless it finds an address.
Addresses resolve(const Endpoint& endpoint) {
  if (endpoint.kind != Endpoint::Kind::kHost) return {endpoint.current_address()};
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int status =
          getaddrinfo(endpoint.name.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list)) {
    const std::string cause =
        status == EAI_SYSTEM ? std::generic_category().message(errno) : gai_strerror(status);
    throw Error(Failure::kSystem, resolve_error(endpoint, cause));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
  Addresses found;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    if (const Address address(entry->ai_addr, entry->ai_addrlen); !contains(found, address))
      found.push_back(address);
  }
  return found;
}

}  // namespace

Destination::Destination(const std::vector<Endpoint>& endpoints, Observer observer)
    : observer_(std::move(observer)) {
  for (const Endpoint& endpoint : endpoints) {
    entries_.push_back({endpoint});
    if (!needs_lookup(endpoint)) entries_.back().candidates.push_back({endpoint.address});
  }
}

std::vector<Endpoint> Destination::endpoints() const {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(entries_.size());
  for (const Entry& entry : entries_) endpoints.push_back(entry.endpoint);
  return endpoints;
}

Addresses Destination::addresses() const {
  const std::lock_guard lock(mutex_);
  Addresses addresses;
  for (const Entry& entry : entries_) {
    for (const Candidate& candidate : entry.candidates) {
      if (!contains(addresses, candidate.address)) addresses.push_back(candidate.address);
    }
  }
  return addresses;
}

bool Destination::has(const Address& address) const { return contains(addresses(), address); }

std::string Destination::endpoint_of(const Address& address) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.has(address); });
  return found == entries_.end() ? "" : found->endpoint.text();
}

std::optional<Addresses> Destination::addresses_besides(const std::string& endpoint) const {
  Addresses others = addresses();
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.endpoint.text() == endpoint; });
  if (found == entries_.end()) return std::nullopt;
  std::erase_if(others, [&](const Address& address) { return found->has(address); });
  return others;
}

std::vector<Destination::Health> Destination::health() const {
  const std::lock_guard lock(mutex_);
  std::vector<Health> list;
  const auto add = [&](const std::string& address, bool up) {
    if (std::none_of(list.begin(), list.end(), [&](const Health& other) { return other.address == address; }))
      list.push_back({address, up});
  };
  for (const Entry& entry : entries_) {
    if (entry.candidates.empty()) add(entry.endpoint.text(), false);
    for (const Candidate& candidate : entry.candidates)
      add(candidate.address.text(), candidate.pass_over.is_up());
  }
  return list;
}

std::optional<Address> Destination::choose(const Addresses& tried, bool patient) {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  const Candidate* least_bad = nullptr;
  for (Entry& entry : entries_) {
    if (patient && entry.looking && !entry.last_lookup && entry.candidates.empty()) return std::nullopt;
    for (Candidate& candidate : entry.candidates) {
      if (contains(tried, candidate.address)) continue;
      if (candidate.pass_over.may_try(now)) {
        candidate.pass_over.note_try(now);
        return candidate.address;
      }
      if (least_bad == nullptr || candidate.pass_over.period() < least_bad->pass_over.period())
        least_bad = &candidate;
    }
  }
  return least_bad != nullptr ? std::optional(least_bad->address) : std::nullopt;
}

size_t Destination::count_untried(const Addresses& tried) const {
  const Addresses all = addresses();
  return static_cast<size_t>(std::count_if(
      all.begin(), all.end(), [&](const Address& address) { return !contains(tried, address); }));
}

bool Destination::Entry::has_down(const Address& address) const {
  return std::ranges::any_of(
      candidates, [&](const Candidate& own) { return own.address == address && !own.pass_over.is_up(); });
}

bool Destination::Entry::has_up_besides(const Address& address, const Addresses& tried) const {
  return std::ranges::any_of(candidates, [&](const Candidate& other) {
    return other.address != address && other.pass_over.is_up() && !contains(tried, other.address);
  });
}

bool Destination::is_on_trial(const Address& address, const Addresses& tried) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.has_down(address); }) &&
         std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return entry.has_up_besides(address, tried); });
}

bool Destination::is_worth_a_race(const Address& address, const Addresses& tried) const {
  if (is_on_trial(address, tried)) return true;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.has(address) && entry.has_up_besides(address, tried);
  });
}

bool Destination::update(const Address& address, const std::function<void(Candidate&)>& change) {
  const std::lock_guard lock(mutex_);
  bool turned = false;
  bool has_rivals = false;
  for (Entry& entry : entries_) {
    for (Candidate& candidate : entry.candidates) {
      const bool was_up = candidate.pass_over.is_up();
      if (candidate.address == address) change(candidate);
      turned |= candidate.pass_over.is_up() != was_up;
      has_rivals |= candidate.address != address;
    }
  }
  return turned && has_rivals;
}

void Destination::note_failure(const Address& address, Stage stage, const std::string& cause) {
  const bool is_news = update(address, [&](Candidate& candidate) {
    candidate.failed_at = candidate.pass_over.is_up() ? stage : std::max(stage, candidate.failed_at);
    candidate.pass_over.note_failure(Clock::now());
  });
  if (is_news && observer_) observer_(Event::kPassedOver, "passing over " + address.text() + ": " + cause);
}

void Destination::note_success(const Address& address, Stage stage) {
  const bool is_news = update(address, [&](Candidate& candidate) {
    if (stage >= candidate.failed_at) candidate.pass_over.note_success();
  });
  if (is_news && observer_) observer_(Event::kRecovered, address.text() + " answers again");
}

void Destination::add_answers_to(Answers& answers) const {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.endpoint.kind != Endpoint::Kind::kHost || entry.candidates.empty()) continue;
    Addresses& addresses = answers[entry.endpoint.text()] = {};
    for (const Candidate& candidate : entry.candidates) addresses.push_back(candidate.address);
  }
}

void Destination::take_answers(const Answers& answers) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    const auto found = entry.candidates.empty() ? answers.find(entry.endpoint.text()) : answers.end();
    if (found == answers.end()) continue;
    for (const Address& address : found->second) entry.candidates.push_back({address});
  }
}

// Each lookup has a thread of its own. libuv's pool runs two at a time and waits for them at exit, so
// one name whose servers are down would hold up the others, and the shutdown.
void Destination::refresh(std::chrono::milliseconds age) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (!needs_lookup(entry.endpoint) || entry.looking) continue;
    if (entry.last_lookup && Clock::now() - *entry.last_lookup < age) continue;
    try {
      std::thread([self = shared_from_this(), &entry] {
        try {
          self->look_up(entry);
        } catch (const std::bad_alloc&) {
          const std::lock_guard relock(self->mutex_);
          entry.looking = false;
        }
      }).detach();
      entry.looking = true;
    } catch (const std::system_error& error) {
      entry.error = resolve_error(entry.endpoint, error.code().message());
    }
  }
}

void Destination::look_up(Entry& entry) {
  Addresses found;
  std::string error;
  try {
    found = resolve(entry.endpoint);
  } catch (const Error& failure) {
    error = failure.what();
  }

  std::unique_lock lock(mutex_);
  if (!found.empty()) {
    // Those that stay keep their health and their order, whatever order the name server gave this time.
    std::erase_if(entry.candidates, [&](const Candidate& old) { return !contains(found, old.address); });
    for (const Candidate& old : entry.candidates) std::erase(found, old.address);
    for (const Address& address : found) entry.candidates.push_back({address});
  }
  const bool is_stale = !entry.candidates.empty();
  entry.error = error;
  entry.looking = false;
  entry.last_lookup = Clock::now();
  lock.unlock();
  if (!error.empty() && observer_)
    observer_(Event::kLookupFailed, is_stale ? error + "; keeping the last answer" : error);
}

bool Destination::is_looking() const {
  const std::lock_guard lock(mutex_);
  return std::any_of(entries_.begin(), entries_.end(),
                     [](const Entry& entry) { return entry.looking && entry.candidates.empty(); });
}

std::vector<std::string> Destination::lookup_errors() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> errors;
  for (const Entry& entry : entries_) {
    if (entry.candidates.empty())
      errors.push_back(entry.looking ? resolve_error(entry.endpoint, "timed out") : entry.error);
  }
  return errors;
}

}  // namespace gcmcrypt::net
