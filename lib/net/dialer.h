// Connects to a destination, trying its addresses in order of preference.
//
// An address has its share of the time before the next one is tried beside it. It has only a short head start
// if it failed last time, or if its name has another address (RFC 8305).
#pragma once

#include <list>

#include "net/destination.h"
#include "net/transport.h"

namespace gcmcrypt::net {

// It tells the destination of each failure. A plaintext address works once it connects; whether one that
// carries records works is for the caller to tell.
class Dialer {
 public:
  // Given a stream, or else what went wrong. Called once, from the loop; may destroy the dialer, and must not
  // throw.
  using Done = std::function<void(std::unique_ptr<PolledStream>, std::string error)>;

  // It begins with `first`, if the caller has chosen one, and leaves out those in `tried`.
  Dialer(Transport& transport, std::shared_ptr<Destination> destination, Carries carries, Duration timeout,
         Done done, const std::optional<Address>& first = {}, Addresses tried = {});

  // Those that failed, and those that the caller had tried.
  const Addresses& tried() const { return tried_; }
  // The one that connected, when `done` is given a stream.
  const Address& address() const { return address_; }

 private:
  struct Attempt {
    Address address;
    std::unique_ptr<Transport::Attempt> running = {};
  };
  using Attempts = std::list<Attempt>;

  void try_next(std::optional<Address> address = {});
  void on_dialled(Attempts::iterator attempt, std::unique_ptr<PolledStream> stream,
                  const Transport::Fault& fault);
  void on_time();
  void note_failure(Attempts::iterator attempt, const Transport::Fault& fault);
  void time_out_oldest() { note_failure(attempts_.begin(), attempts_.front().running->timeout()); }
  void give_up_for_memory();

  Transport& transport_;
  std::shared_ptr<Destination> destination_;
  Carries carries_;
  Duration timeout_;
  Time deadline_;
  Done done_;
  Timer timer_;
  Duration pause_{};
  bool is_overdue_ = false;
  Attempts attempts_;  // under way, the oldest first
  Address address_;
  Addresses tried_;
  std::vector<std::string> errors_;
};

}  // namespace gcmcrypt::net
