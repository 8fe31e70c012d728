// An application that a client or a relay has accepted. It finds a link to carry it, and another whenever one
// fails before any byte can have reached a target.
#pragma once

#include "daemon/connections/connection.h"
#include "net/dialer.h"

namespace gcmcrypt::daemon {

class ApplicationConnection final : public Connection {
 public:
  ApplicationConnection(Worker& worker, Arrival& arrival);
  ApplicationConnection(Worker& worker, Inherited& inherited);

  // The answer to its claim: the spare, or null if that had gone. It need not use the spare.
  void take_spare(net::Pump* spare);
  std::optional<SavedConnection> save() override;

 private:
  // What it needs until READY, and an open connection does not pay for.
  struct Search {
    enum class Step { kNone, kDialling, kClaiming, kLinked };

    Step step = Step::kNone;
    size_t tries = 0;
    std::unique_ptr<net::Dialer> dialer = {};
    std::optional<net::Timer> patience = {};    // for a spare
    std::optional<net::Timer> answer_due = {};  // to OPEN on a spare
    WireTable::Groups avoided = {};             // a relay's agents
    net::Addresses tried = {};                  // a client's servers
    size_t server_key = 0;
    size_t refusals = 0;  // of keys, at this server
    bool uses_spares = true;
    bool has_spare = false;
  };

  void follow() override;
  std::string route() const override;
  bool is_on_record() const override { return true; }

  void follow_search(Search& search);
  void find_agent(Search& search);
  void await_spare(Search& search);
  void find_server(Search& search);
  void on_dialled(Search& search, std::unique_ptr<net::Socket> socket, std::string error);
  void note_ready(const Search& search);
  void note_target(const std::string& group, bool answers);
  bool rules_out_link(Search& search, const tunnel::Outcome& outcome);
  bool is_relay() const { return config().mode == TunnelMode::kRelay; }

  Tally place_;
  net::Address server_;  // that a client's latest link goes to
  std::unique_ptr<Search> search_ = std::make_unique<Search>();
};

}  // namespace gcmcrypt::daemon
