// Dials for a flow that wants a new link to its server, again and again, until it has one.
#pragma once

#include "net/connector.h"

namespace gcmcrypt::net {

class Resumer {
 public:
  // The plan of the flow's first link. Its `tried` are the addresses that are not to be dialled.
  using Planner = std::function<Connector::Plan()>;
  // Called from the loop after each round of the addresses, which may have resumed or ended the flow. It must
  // not throw, nor destroy the resumer.
  using Observer = std::function<void(bool has_answered)>;

  // `server` is the address of the flow's latest wire. The resumer updates it.
  Resumer(Scheduler& scheduler, Transport& transport, Pump& pump, Address& server, Planner planner,
          Observer observer);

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
  Address& server_;
  Planner planner_;
  Observer observer_;
  Timer timer_;
  bool is_searching_ = false;
  BackOff back_off_;
  std::optional<Connector::Plan> plan_;
  std::unique_ptr<Connector> connector_;
  // In this round. A stranger is a daemon that answers, and is not the instance that has the flow.
  bool met_only_strangers_ = true;
  bool is_replaced_ = false;  // by a stranger at `server_`
};

}  // namespace gcmcrypt::net
