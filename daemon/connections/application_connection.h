// An application that a client or a relay has accepted. It finds a link to carry it, and another whenever one
// fails before any byte can have reached a target. Each kind has its own source of links.
#pragma once

#include "daemon/connections/connection.h"

namespace gcmcrypt::daemon {

class ApplicationConnection : public Connection {
 public:
  ApplicationConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application);
  ApplicationConnection(Host& host, Arrival& arrival, Inherited& inherited);

  void take_link(net::Pump* holder, const Spare& spare) override;
  std::optional<SavedConnection> save() override;

 protected:
  // The state of the search for a link. It is freed at READY, to keep open connections small.
  struct Search {
    enum class Step { kNone, kDialling, kClaiming, kLinked };

    Step step = Step::kNone;
    size_t tries = 0;
    std::optional<net::Timer> patience = {};    // for a spare
    std::optional<net::Timer> answer_due = {};  // to OPEN on a spare
    bool uses_spares = true;
    bool has_spare = false;
  };

  // The steps of the public constructors, for a kind that has more to do in between.
  ApplicationConnection(Host& host, Arrival& arrival) : Connection(host, arrival) {}
  void open(std::unique_ptr<net::PolledStream> application, uint16_t port = 0);
  // If the tunnel is full, `make_room` may have another connection give way.
  void take_place(const std::function<bool()>& make_room = [] { return false; });
  void inherit(Inherited& inherited);

  // The source of links. seek() leads to await_spare(), use_link() or note_failure(), or drops the flow.
  virtual void seek() = 0;
  virtual void on_no_spare() = 0;
  virtual void note_ready() = 0;
  // The far end of the latest try has failed. Returns whether there is another.
  virtual bool rule_out(const tunnel::Outcome& outcome) = 0;

  void follow() override;
  const net::Address& far_end() const override { return far_end_; }
  // Without a spare, it waits for the pool to find one.
  void await_spare(std::optional<Spare> spare);
  // Whether it may use the spare that `holder` has, if any.
  bool is_usable(net::Pump* holder, const Spare& spare) const;
  void use_link(net::Pump& holder, tunnel::Retry retry);
  void note_failure(const tunnel::Outcome& outcome);

  net::Address far_end_;  // of the latest try
  std::unique_ptr<Search> search_ = std::make_unique<Search>();

 private:
  bool is_on_record() const override { return true; }
  void note_answer();

  Place application_place_;
};

}  // namespace gcmcrypt::daemon
