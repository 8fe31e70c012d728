// A flow joined to real streams and a loop's clock. The daemon and `gcmcrypt connect` both use it.
// The owner dials and judges, and hands over connected streams:
//
//   client   open(application), then take_link() from a connector or a spare whenever flow().needs_link()
//   server   accept(wire); once flow().wants_target(), judge, then answer(target) or abort()
//   spare    take_link() from a connector; its server judges once flow().asks_standby()
//   relay    accept(wire) and grant_standby() for an agent; open(application) and take_link() as a client
//   agent    a spare, which goes on as a server once flow().wants_target()
#pragma once

#include "net/scheduler.h"
#include "net/socket.h"
#include "tunnel/flow.h"

namespace gcmcrypt::net {

// A pump that belongs to no loop: on its way to another thread, or to another program.
struct DetachedPump {
  SecretBytes state = {};
  Descriptor wire = {};  // either may be absent
  Descriptor application = {};
  std::unique_ptr<tunnel::Link> link = {};    // in place of the state, on the way to another thread
  std::unique_ptr<PolledStream> stream = {};  // in place of an application that is no socket
};

// A link that a flow has given back, and its wire. It must go to a pump before the loop runs again.
struct ReturnedLink {
  std::unique_ptr<PolledStream> wire;
  std::unique_ptr<tunnel::Link> link;
};

class Pump final : public Disposable, PolledStream::Watcher, Scheduler::Client {
 public:
  // `on_progress` is called after each event from the loop. It must not destroy the pump: it hands the
  // pump's owner to Loop::dispose(). If the event or `on_progress` throws, the flow is dropped with
  // Cause::kInternalError, and `on_progress` is called once more. A finished pump has no more events.
  // It is not called from within the methods below: look at flow() after them.
  Pump(Scheduler& scheduler, Task on_progress);
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() override;

  // tunnel::Flow has the contracts. These do not throw: they drop the flow with Cause::kInternalError.
  void open(std::unique_ptr<PolledStream> application, const tunnel::Origin& origin);
  void on_verdict(tunnel::Flow::Verdict verdict) { flow_.on_verdict(std::move(verdict)); }
  void answer(std::unique_ptr<PolledStream> target, ByteView greeting = {});
  // `received` is what has been read from `wire` already, such as what followed a PROXY header.
  void accept(std::unique_ptr<PolledStream> wire, tunnel::Services services, ByteView received = {});
  void connect(std::unique_ptr<PolledStream> wire, const tunnel::Offer& offer);
  // `holder` has the same scheduler, and a link that has not been opened. It is left finished, and clean.
  void take_link(Pump& holder, tunnel::Retry retry);
  // The same for a link that flow().can_resume_on().
  void resume_on(Pump& holder);
  // Whenever flow().has_spare(); and on a new pump of the same scheduler.
  ReturnedLink take_spare() { return {std::move(wire_), flow_.take_spare()}; }
  void keep(ReturnedLink returned);
  void answer_resume(tunnel::FinishedFlows& finished);
  void give_up_resuming(std::string detail);
  // Also ends a resumable wire whose local address has gone. Unless the doubt is new, flow() does not change.
  void doubt();
  // Looks at the clock, which may have jumped since the last event.
  void refresh();
  void grant_standby();
  void abort(tunnel::AbortReason reason, std::string detail = {});
  void decline();
  void drop(tunnel::Outcome outcome);

  const tunnel::Flow& flow() const { return flow_; }
  // The socket of its wire, or -1.
  int wire_number() const { return wire_ ? wire_->number() : -1; }
  const PolledStream* application() const { return application_.get(); }
  tunnel::Traffic take_traffic() { return flow_.take_traffic(); }

  // The state, and the sockets that go with it or -1. The pump keeps them, and can go on if nobody else
  // does.
  struct Saved {
    SecretBytes state;
    int wire = -1;
    int application = -1;
  };
  Saved save();
  // Only if Flow::release_link() is allowed. This pump is left finished, and its peer notices nothing.
  DetachedPump detach();
  // Only on a new pump. No byte moves until the loop runs, so the owner can still revoke.
  // Throws as Flow::restore() does, and the sockets are then closed.
  void restore(DetachedPump detached, tunnel::Services services = {});

 private:
  void on_ready(PolledStream& stream, Readiness ready) override;
  void take_turn(size_t size) override;
  void advance(tunnel::Events ready, size_t turn);
  template <class Action>
  void guarded(const Action& action);
  void drop_for(const std::exception& error);
  void follow_flow();
  Time now() const { return scheduler_.loop().now(); }

  Scheduler& scheduler_;
  Task on_progress_;
  std::unique_ptr<PolledStream> wire_;
  std::unique_ptr<PolledStream> application_;
  tunnel::Flow flow_;
  tunnel::Events queued_;   // what is ready, and waits for its turn
  bool is_parked_ = false;  // and is not polled meanwhile
  Timer timer_;
  Time armed_for_ = tunnel::kNever;
};

}  // namespace gcmcrypt::net
