#include "net/pump.h"

#include <utility>

#include "base/text.h"
#include "net/network_watch.h"

namespace gcmcrypt::net {

using tunnel::Events;
using tunnel::Link;

Pump::Pump(Scheduler& scheduler, Task on_progress)
    : scheduler_(scheduler),
      on_progress_(std::move(on_progress)),
      flow_(scheduler.memory()),
      timer_(scheduler.loop(), [this] {
        armed_for_ = tunnel::kNever;
        advance({}, tunnel::kMaxFrame);
      }) {
  scheduler_.join();
}

Pump::~Pump() { scheduler_.leave(*this); }

template <class Action>
void Pump::guarded(const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    drop_for(error);
  }
  follow_flow();
}

void Pump::drop_for(const std::exception& error) {
  tunnel::Outcome outcome{.cause = tunnel::Cause::kInternalError,
                          .detail = "out of memory"};  // no allocation
  try {
    if (dynamic_cast<const std::bad_alloc*>(&error) == nullptr) outcome.detail = printable(error.what());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): then memory has indeed run out
  }
  flow_.drop(std::move(outcome));
  // The flow may not have been given them yet.
  if (wire_) wire_->close();
  if (application_) application_->close();
}

void Pump::open(std::unique_ptr<PolledStream> application, const tunnel::Origin& origin) {
  application_ = std::move(application);
  guarded([&] { flow_.open(*application_, origin, now()); });
}

void Pump::answer(std::unique_ptr<PolledStream> target, ByteView greeting) {
  if (!flow_.wants_target()) return;
  application_ = std::move(target);
  guarded([&] { flow_.answer(*application_, now(), greeting); });
}

void Pump::accept(std::unique_ptr<PolledStream> wire, tunnel::Services services, ByteView received) {
  if (!flow_.needs_link()) return;
  wire_ = std::move(wire);
  guarded([&] {
    flow_.attach(std::make_unique<Link>(std::move(services), *wire_, scheduler_.memory(), now(), received),
                 now());
  });
}

void Pump::connect(std::unique_ptr<PolledStream> wire, const tunnel::Offer& offer) {
  if (!flow_.needs_link()) return;
  wire_ = std::move(wire);
  guarded([&] { flow_.attach(std::make_unique<Link>(offer, *wire_, scheduler_.memory(), now()), now()); });
}

void Pump::take_link(Pump& holder, tunnel::Retry retry) {
  if (!flow_.needs_link()) return;
  wire_ = std::move(holder.wire_);
  guarded([&] { flow_.attach(holder.flow_.release_link(), now(), retry); });
}

void Pump::resume_on(Pump& holder) {
  // The flow closes the old wire.
  const std::unique_ptr<PolledStream> old_wire = std::exchange(wire_, std::move(holder.wire_));
  guarded([&] { flow_.resume_on(holder.flow_.release_link(), now()); });
}

void Pump::keep(ReturnedLink returned) {
  wire_ = std::move(returned.wire);
  guarded([&] { flow_.attach(std::move(returned.link), now()); });
}

void Pump::answer_resume(tunnel::FinishedFlows& finished) {
  guarded([&] { flow_.answer_resume(finished, now()); });
}

void Pump::give_up_resuming(std::string detail) {
  guarded([&] { flow_.give_up_resuming(now(), std::move(detail)); });
}

void Pump::doubt() {
  if (flow_.ticket() != nullptr) end_if_address_has_gone(wire_number());
  armed_for_ = tunnel::kNever;  // after a sleep, the timer is late
  flow_.is_in_doubt() ? follow_flow() : guarded([&] { flow_.doubt(now()); });
}

void Pump::refresh() {
  guarded([&] { flow_.advance({}, now()); });
}

void Pump::grant_standby() {
  guarded([&] { flow_.grant_standby(now()); });
}

void Pump::abort(tunnel::AbortReason reason, std::string detail) {
  guarded([&] { flow_.abort(reason, now(), std::move(detail)); });
}

void Pump::decline() {
  guarded([&] { flow_.decline(now()); });
}

void Pump::drop(tunnel::Outcome outcome) { flow_.drop(std::move(outcome)); }

Pump::Saved Pump::save() {
  return {tunnel::encode(flow_.save(), now()), flow_.saves_wire() ? wire_->number() : -1,
          flow_.saves_application() ? application_->number() : -1};
}

DetachedPump Pump::detach() {
  DetachedPump detached{.wire = wire_->release(), .link = flow_.release_link()};
  detached.link->leave_thread();
  return detached;
}

void Pump::restore(DetachedPump detached, tunnel::Services services) {
  const auto stream_of = [this](Descriptor& socket) {
    return socket ? std::make_unique<Socket>(scheduler_.loop(), std::move(socket)) : nullptr;
  };
  auto wire = stream_of(detached.wire);
  auto application = detached.stream ? std::move(detached.stream) : stream_of(detached.application);
  if (detached.link) {
    detached.link->join_thread(*wire, scheduler_.memory());
    wire_ = std::move(wire);
    return guarded([&] { flow_.attach(std::move(detached.link), now()); });
  }
  flow_.restore(tunnel::decode<tunnel::SavedFlow>(detached.state, now()), wire.get(), application.get(),
                std::move(services), now());
  wire_ = std::move(wire);
  application_ = std::move(application);
  follow_flow();
}

// Writing and light reading are done at once. A bulk stream's reading waits for its turn.
void Pump::on_ready(PolledStream& stream, Readiness ready) {
  const auto side = &stream == wire_.get() ? &Events::wire : &Events::application;
  if (ready.read && (flow_.bulk().*side).read) {
    ready.read = false;
    (queued_.*side).read = true;
    scheduler_.enqueue(*this);
    if (scheduler_.is_crowded()) is_parked_ = true;
    if (!ready.write) return follow_flow();
  }
  Events events;
  events.*side = ready;
  advance(events, tunnel::kMaxFrame);
  // Neither a PING nor the start of a burst is worth shorter turns.
  if (ready.read && !(flow_.bulk().*side).read && flow_.last_data() == now()) scheduler_.note_light_work();
}

void Pump::take_turn(size_t size) {
  is_parked_ = false;
  advance(std::exchange(queued_, {}), size);
}

void Pump::advance(Events ready, size_t turn) {
  if (flow_.is_finished()) return;
  try {
    flow_.advance(ready, now(), turn);
    on_progress_();
  } catch (const std::exception& error) {
    drop_for(error);
    on_progress_();
  }
  // Only now, since the owner may have moved the link, or given it more to send.
  follow_flow();
}

void Pump::follow_flow() {
  Events interest = flow_.interest();
  if (is_parked_ && queued_.wire.read) interest.wire.read = false;
  if (is_parked_ && queued_.application.read) interest.application.read = false;
  if (wire_ && !flow_.has_spare()) wire_->watch(interest.wire, *this);
  if (application_) application_->watch(interest.application, *this);
  scheduler_.note_memory();

  const Time deadline = flow_.deadline();
  // Not a timer of 0: libuv 1.44 would run it again and again without polling.
  if (deadline <= now()) return scheduler_.enqueue(*this);
  // Traffic only puts deadlines off, so the timer is left alone and fires early now and then.
  if (deadline < armed_for_) {
    armed_for_ = deadline;
    timer_.fire_after(deadline - now());
  }
}

}  // namespace gcmcrypt::net
