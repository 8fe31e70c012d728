// Dials for a flow that wants a new link to its server, again and again, until it has one.
#pragma once

#include "net/connector.h"

namespace gcmcrypt::net {

class Resumer {
 public:
  // The plan of the flow's first link. Its `first` is where the server last was, and its `tried` are the
  // addresses that are not to be dialled.
  using Planner = std::function<Connector::Plan()>;
  // After each round of the addresses, with the one that answered as a server, if any. The flow may have
  // changed. Called from the loop; must not throw, nor destroy the resumer.
  using Observer = std::function<void(const Address* answered)>;

  Resumer(Scheduler& scheduler, Transport& transport, Pump& pump, Planner planner, Observer observer);

  void set_searching(bool is_searching);
  // Starts afresh, as after a change of network.
  void hurry();

 private:
  void begin_round();
  void dial();
  void on_connected(Pump* holder, const tunnel::Outcome& failure);

  Scheduler& scheduler_;
  Transport& transport_;
  Pump& pump_;
  Planner planner_;
  Observer observer_;
  Timer timer_;
  bool is_searching_ = false;
  Duration pause_{};
  Time next_round_{};
  std::optional<Connector::Plan> plan_;
  std::unique_ptr<Connector> connector_;
  bool met_only_strangers_ = true;  // in this round: daemons that are not the flow's
  std::optional<Address> last_address_;
  bool is_replaced_ = false;  // one of them is at that address
};

}  // namespace gcmcrypt::net
