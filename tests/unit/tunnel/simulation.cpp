#include "simulation.h"

namespace gcmcrypt::tunnel {
namespace {

using namespace std::chrono_literals;

constexpr size_t kActionsOfAnEnd = 5;
constexpr size_t kMilestones = 8;

// Both ends of a reversed route have this key, since a relay resumes only with public keys.
const keys::SecretKey& secret_key() {
  static const keys::SecretKey kKey = keys::SecretKey::generate();
  return kKey;
}

void cut(WirePair& wire, bool resets) {
  for (Pipe* pipe : {&wire.forth, &wire.back}) {
    pipe->destroy();
    pipe->shut_down = true;
    pipe->was_reset = resets;
  }
}

}  // namespace

Simulation::Simulation(uint64_t seed, Scenario scenario, ThreadMemory& memory, Simulation* previous,
                       const Route* reused)
    : fault(static_cast<Fault>(seed % 2 == 0 ? 0 : seed / 2 % kFaults)),
      random_(seed),
      scenario_(scenario),
      memory_(memory),
      scale_(previous != nullptr ? previous->scale_
                                 : std::array<size_t, 4>{3, 100, 5'000, 400'000}[random_.below(4)]),
      world_(previous != nullptr ? previous->world_ : std::make_shared<World>()),
      offers_reuse_(scenario.reuses != 0) {
  prepare(caller);
  if (reused != nullptr) add_reused_route(*reused);
  for (size_t more = scenario.has_spares ? 1 + random_.below(3) : 1; more > 0; --more) add_route(more == 1);
  // Only one may wait for the other.
  if (random_.below(2) == 0)
    (random_.below(2) == 0 ? caller : routes.back().answerer).application.speaks_after = 3 * some();
  steps_to_fault_ = random_.below(random_.below(2) == 0 ? 150 : 1500);
  target_delay_ = now_ + Duration(random_.below(3) * 4000);

  caller.is_connected = true;
  caller.flow->open(caller.local.near, {}, now_);
  actors_.emplace_back([this] { return find_link(); });
  if (!scenario.resumes) return;
  actors_.emplace_back([this] { return find_detour(); });
  losses_left_ = 1 + random_.below(6);
  milestone_ = random_.below(kMilestones);
  steps_to_loss_ = random_.below(12);
}

void Simulation::prepare(End& end) {
  end.flow = std::make_unique<Flow>(memory_);
  end.application.to_send = random_.bytes(random_.below(5) == 0 ? 0 : 2 * some());
  end.local.near.limit = end.local.far.limit = [this] { return some(); };
  for (Pipe* pipe : {&end.local.forth, &end.local.back}) pipe->capacity = scale_ / 8 + some();
  for (size_t action = 0; action < kActionsOfAnEnd; ++action)
    actors_.emplace_back([this, &end, action] { return act(end, action); });
}

// HYBRID is rare, since its thousands of bytes take many steps.
Terms Simulation::terms(bool reverse) {
  static const auto kPublic = std::make_shared<const Credentials>(Credentials{{TunnelKey(secret_key())}});
  return {
      .credentials = reverse && scenario_.resumes ? kPublic : shared_credentials(),
      .timeouts = {.heartbeat_seconds = static_cast<uint16_t>(5 + random_.below(20))},
      .post_quantum = random_.below(scale_ < 1000 ? 8 : 3) == 0 ? PostQuantum::kPrefer : PostQuantum::kOff,
      .standby = true,
      .reverse = reverse,
      .resume_timeout = scenario_.resumes ? 10min : 0min,
      .reuse = offers_reuse_};
}

void Simulation::add_wire(Route& route) {
  route.answerer.wire = &route.wire.far;
  route.spare.wire = &route.wire.near;
  route.wire.near.limit = route.wire.far.limit = [this] { return some(); };
  for (Pipe* pipe : {&route.wire.forth, &route.wire.back}) {
    pipe->capacity = scale_ / 8 + some();
    actors_.emplace_back([this, &route, pipe] { return carry_wire(route, *pipe); });
  }
}

void Simulation::add_route(bool is_last) {
  Route& route = routes.emplace_back();
  route.is_spare = scenario_.has_spares && random_.below(4) != 0;
  route.is_reversed = route.is_spare && random_.below(2) == 0;
  route.near_terms = terms(route.is_reversed);
  route.services = one_service(terms(route.is_reversed));
  prepare(route.answerer);
  add_wire(route);
  actors_.emplace_back([this, &route] { return act_as_owner(route.answerer, route); });

  constexpr std::array kRefusals = {AbortReason::kTargetUnreachable, AbortReason::kNotAuthorised,
                                    AbortReason::kOverloaded};
  if (!is_last && route.is_spare && random_.below(3) != 0) {
    route.retires_once_taken = random_.below(2) == 0;
    route.steps_to_retirement = random_.below(route.retires_once_taken ? 4 : 30);
  } else if (!is_last && random_.below(5) != 0) {
    route.refusal = kRefusals[random_.below(kRefusals.size())];
  }
  if (is_last && fault == Fault::kNoTarget) route.refusal = AbortReason::kTargetUnreachable;
  if (!route.is_spare) return;
  watch_spare(route);
  start(route, *route.spare.flow);
}

// Each of its ends gets its link when the flow before gives that back.
void Simulation::add_reused_route(const Route& reused) {
  Route& route = routes.emplace_back(reused.shared_wire);
  route.near_terms = reused.near_terms;
  route.services = reused.services;
  route.is_reversed = reused.is_reversed;
  route.is_spare = route.is_started = true;
  route.answerer.wire = &route.wire.far;
  route.spare.wire = &route.wire.near;
  prepare(route.answerer);
  actors_.emplace_back([this, &route] { return act_as_owner(route.answerer, route); });
  watch_spare(route);
  const size_t trouble = random_.below(8);
  if (trouble == 0) route.refusal = AbortReason::kTargetUnreachable;
  if (trouble == 1) route.steps_to_retirement = random_.below(8);
}

// What a daemon does with the link that a flow gives back, or never will.
bool Simulation::pass_on(End& end) {
  std::unique_ptr<Link> link = end.flow->take_spare();
  for (const auto* list : {&routes, &detours}) {
    for (const Route& used : *list) {
      if (next || !link || scenario_.reuses == 0 ||
          (end.wire != &used.wire.near && end.wire != &used.wire.far))
        continue;
      Scenario rest = scenario_;
      --rest.reuses;
      next.reset(new Simulation(random_.below(1'000'000), rest, memory_, this, &used));
    }
  }
  if (!next) {
    if (!link) return false;
    End& last = retired_.emplace_back();
    last.flow = std::make_unique<Flow>(memory_);
    last.wire = end.wire;
    link->fail({Cause::kAbortedHere, AbortReason::kRetired});
    last.flow->attach(std::move(link), now_);
    actors_.emplace_back([this, &last] { return advance(last); });
    return true;
  }
  Flow& heir = *(&end == &caller ? next->routes.front().spare : next->routes.front().answerer).flow;
  if (!heir.needs_link() || (!link && !end.flow->is_finished())) return false;
  if (link) {
    heir.attach(std::move(link), now_);
    if (heir.is_open()) ++early_opens;
  } else {
    heir.drop({Cause::kWireLost});
  }
  return true;
}

void Simulation::watch_spare(Route& route) {
  route.spare.flow = std::make_unique<Flow>(memory_);
  actors_.emplace_back([this, &route] { return advance(route.spare); });
  actors_.emplace_back([this, &route] { return act_as_owner(route.spare, route); });
}

void Simulation::start(Route& route, Flow& near) {
  route.is_started = true;
  FakeStream& dialled = route.is_reversed ? route.wire.far : route.wire.near;
  FakeStream& accepted = route.is_reversed ? route.wire.near : route.wire.far;
  auto client = std::make_unique<Link>(Offer{route.near_terms, secret_key().public_key(), route.is_spare},
                                       dialled, memory_, now_);
  auto server = std::make_unique<Link>(route.services, accepted, memory_, now_);
  if (route.is_reversed) std::swap(client, server);
  near.attach(std::move(client), now_,
              &near == caller.flow.get() && routes_tried < routes.size() ? Retry::kIfSafe : Retry::kNo);
  route.answerer.flow->attach(std::move(server), now_);
}

bool Simulation::run() {
  for (size_t steps = 0; steps < 5'000'000 && now_ < 24h; ++steps) {
    for (Simulation* each = this; each != nullptr; each = each->next.get()) each->disturb();
    // The first that can act, starting anywhere.
    const size_t first = random_.below(actors_.size());
    bool acted = false;
    for (size_t i = 0; i < actors_.size() && !acted; ++i) acted = actors_[(first + i) % actors_.size()]();
    for (Simulation* each = this; each != nullptr; each = each->next.get()) {
      acted |= each->pass_on(each->caller);
      acted |= each->pass_on(each->route().answerer);
    }
    if (acted) continue;
    if (is_over()) return true;
    now_ = next_time();
  }
  return false;
}

void Simulation::disturb() {
  if (steps_++ == steps_to_fault_) strike();
  count_down_retirements();
  count_down_to_loss();
  if (scenario_.hands_over && random_.below(steps_ <= 300 ? 5 : 50) == 0) {
    Route& any = routes[random_.below(routes.size())];
    const size_t which = random_.below(3);
    hand_over(which == 0 ? caller : which == 1 ? any.answerer : any.spare, any);
    if (!detours.empty())
      hand_over(which == 0 ? detours.back().spare : detours.back().answerer, detours.back());
  }
}

bool Simulation::was_harmed_by_another() const {
  const auto is_harmed = [this](const Route& route) {
    return std::ranges::any_of(route.wire.harmed_by, [this](const Simulation* by) { return by != this; });
  };
  return std::ranges::any_of(routes, is_harmed) || std::ranges::any_of(detours, is_harmed);
}

bool Simulation::is_over() const {
  const auto is_done = [](const End& end) {
    return !end.flow || (end.flow->is_finished() && (!end.is_connected || end.application.is_done()));
  };
  const auto is_closed = [&](const Route& route) {
    return !route.is_started || (is_done(route.spare) && is_done(route.answerer));
  };
  return is_done(caller) && std::ranges::all_of(routes, is_closed) &&
         std::ranges::all_of(detours, is_closed) && std::ranges::all_of(retired_, is_done) &&
         (!next || next->is_over());
}

Time Simulation::next_time() const {
  Time soonest = target_delay_ > now_ ? target_delay_ : kNever;
  const auto consider = [&](const End& end) {
    if (end.flow) soonest = std::min(soonest, end.flow->deadline());
    if (end.application.stalled_until > now_) soonest = std::min(soonest, end.application.stalled_until);
  };
  consider(caller);
  std::ranges::for_each(retired_, consider);
  for (const auto* list : {&routes, &detours}) {
    for (const Route& route : *list) {
      consider(route.spare);
      consider(route.answerer);
      if (route.held_until > now_) soonest = std::min(soonest, route.held_until);
    }
  }
  return next ? std::min(soonest, next->next_time()) : soonest;
}

bool Simulation::act(End& end, size_t action) {
  const bool runs = now_ >= end.application.stalled_until && end.is_connected;
  switch (action) {
    case 0:
      return advance(end);
    case 1:
      return runs && application_reads(end);
    case 2:
      return runs && application_writes(end);
    case 3:
      return carry(end.local.forth);
    default:
      return carry(end.local.back);
  }
}

// What a daemon does for a flow that it accepted, or keeps as a spare.
bool Simulation::act_as_owner(End& end, Route& route) {
  Flow& flow = *end.flow;
  if (flow.asks_standby()) {
    flow.grant_standby(now_);
  } else if (flow.is_spare() && caller.flow->is_finished()) {
    flow.abort(AbortReason::kRetired, now_);
  } else if (!flow.wants_target() || now_ < target_delay_) {
    return false;
  } else if (route.refusal) {
    flow.abort(*route.refusal, now_);
  } else {
    end.is_connected = true;
    flow.answer(end.local.near, now_);
  }
  return true;
}

// What a daemon does for an application: it tries each route in turn.
bool Simulation::find_link() {
  Flow& flow = *caller.flow;
  if (!flow.needs_link()) return false;
  if (routes_tried == routes.size()) {
    flow.drop({Cause::kUnreachable});
    return true;
  }
  Route& untried = routes[routes_tried];
  if (untried.is_spare && !untried.spare.flow->is_spare() && !untried.spare.flow->has_failed()) return false;
  if (flow.is_open() && flow.link()->outcome().reason == AbortReason::kRetired) ++crossings;
  if (flow.is_open() && caller.local.back.taken != 0) ++resent;
  ++routes_tried;
  if (untried.is_spare && !untried.spare.flow->is_spare()) return true;
  caller.wire = &untried.wire.near;
  if (untried.is_spare) {
    std::unique_ptr<Link> link = untried.spare.flow->release_link();
    link->leave_thread();
    link->join_thread(*caller.wire, memory_);
    flow.attach(std::move(link), now_, routes_tried < routes.size() ? Retry::kIfSafe : Retry::kNo);
  } else {
    start(untried, flow);
  }
  return true;
}

// What a daemon does for a flow that wants a new link: it makes one at a time.
bool Simulation::find_detour() {
  Flow& flow = *caller.flow;
  if (!detours.empty() && !detours.back().is_taken) {
    Route& detour = detours.back();
    Flow& near = *detour.spare.flow;
    if (near.asks_standby()) {
      near.grant_standby(now_);
      return true;
    }
    if (!near.has_failed() && !near.link()->can_open()) return false;
    detour.is_taken = true;
    if (flow.can_resume_on(*near.link())) {
      flow.resume_on(near.release_link(), now_);
      caller.wire = detour.spare.wire;
    } else {
      near.abort(AbortReason::kRetired, now_);
    }
    return true;
  }
  if (!flow.wants_new_link()) return false;

  Route& detour = detours.emplace_back();
  detour.is_reversed = route().is_reversed;
  detour.is_spare = detour.is_reversed || random_.below(3) == 0;
  detour.near_terms = route().near_terms;
  detour.services = route().services;
  // Long enough for the opener to try again, so that the two resumes cross.
  if (random_.below(4) == 0) detour.held_until = now_ + Duration(random_.below(20'000));
  constexpr std::array kRefusals = {AbortReason::kRetired, AbortReason::kOverloaded,
                                    AbortReason::kShuttingDown};
  if (random_.below(8) == 0) detour.refusal = kRefusals[random_.below(kRefusals.size())];
  add_wire(detour);
  for (End* end : {&detour.spare, &detour.answerer}) {
    end->flow = std::make_unique<Flow>(memory_);
    actors_.emplace_back([this, end] { return advance(*end); });
  }
  actors_.emplace_back([this, &detour] { return answer_detour(detour); });
  start(detour, *detour.spare.flow);
  return true;
}

bool Simulation::answer_detour(Route& detour) {
  Flow& far = *detour.answerer.flow;
  if (far.asks_standby()) {
    far.grant_standby(now_);
    return true;
  }
  if (far.resume_request() == nullptr) return false;
  if (now_ < detour.held_until) {
    // The opener's close of a wire that it gave up must not arrive first.
    detour.wire.is_black_hole |= &detour != &detours.back();
    return false;
  }
  End& target = route().answerer;
  if (const auto remains = target.flow->remains(); remains && !std::exchange(is_remembered_, true))
    finished_.remember(decode<FinishedFlow>(encode(FinishedFlow(*remains), now_), now_));
  if (detour.refusal) {
    far.abort(*detour.refusal, now_);
  } else if (target.flow->can_resume_on(*far.link())) {
    target.flow->resume_on(far.release_link(), now_);
    target.wire = detour.answerer.wire;
  } else {
    far.answer_resume(finished_, now_);
    if (far.outcome().reason == AbortReason::kRetired) ++late_resumes;
    if (target.flow->ticket() != nullptr) ++stale_resumes;
  }
  return true;
}

// Most losses come a few steps after READY, an END or a DONE.
void Simulation::count_down_to_loss() {
  if (losses_left_ == 0) return;
  const End& target = route().answerer;
  const std::array<bool, kMilestones> reached = {target.flow->is_ready(),
                                                 caller.flow->is_ready(),
                                                 caller.flow->has_sent_end(),
                                                 target.flow->has_sent_end(),
                                                 caller.local.near.whole,
                                                 target.local.near.whole,
                                                 !caller.application.received.empty(),
                                                 !target.application.received.empty()};
  if (!reached[milestone_] || steps_to_loss_-- != 0) return;
  lose_wire();
  --losses_left_;
  milestone_ = random_.below(kMilestones);
  steps_to_loss_ = random_.below(random_.below(2) == 0 ? 12 : 200);
}

void Simulation::lose_wire() {
  const std::optional<Resumption> far = route().answerer.flow->save().resumption;
  if (!far || far->stage == Resumption::Stage::kUnconfirmed) lost_before_ready = true;
  Route* lost = &route();
  for (Route& detour : detours) {
    if (caller.wire == detour.spare.wire) lost = &detour;
  }
  if (!detours.empty() && random_.below(4) == 0) lost = &detours.back();
  lost->wire.harmed_by.push_back(this);
  const size_t kind = random_.below(3);
  if (kind == 0) {
    lost->wire.is_black_hole = true;
  } else {
    cut(lost->wire, kind == 1);
  }
}

void Simulation::count_down_retirements() {
  for (Route& route : routes) {
    if (route.steps_to_retirement == SIZE_MAX || !route.answerer.flow->is_spare()) continue;
    if (route.retires_once_taken && !route.spare.flow->is_finished()) continue;
    if (route.steps_to_retirement-- != 0) continue;
    End& end = route.retires_once_taken || random_.below(2) == 0 ? route.answerer : route.spare;
    end.flow->abort(AbortReason::kRetired, now_);
  }
}

void Simulation::hand_over(End& end, const Route& route) {
  if (!end.flow) return;
  const Link* link = end.flow->link();
  // That would take another wire.
  if (link != nullptr && link->role() == Role::kClient && link->phase() == Link::Phase::kHandshaking) return;
  auto successor = std::make_unique<Flow>(memory_);
  successor->restore(saved(*end.flow, now_), end.flow->saves_wire() ? end.wire : nullptr,
                     end.flow->saves_application() ? &end.local.near : nullptr, route.services, now_);
  end.flow = std::move(successor);
  ++hand_overs;
}

bool Simulation::advance(End& end) {
  Events events = ready_events(*end.flow, end.wire != nullptr ? *end.wire : end.local.near, end.local.near);
  if (!any(events) && now_ < end.flow->deadline()) return false;
  // A loop reports one stream at a time.
  (random_.below(2) == 0 ? events.wire : events.application) = {};
  end.flow->advance(events, now_, (1 + random_.below(ThreadMemory::kMostFrames)) * kMaxFrame);
  return true;
}

bool Simulation::carry(Pipe& pipe) {
  if (pipe.in_flight() == 0) return false;
  pipe.arrived += random_.below(2) == 0 ? pipe.in_flight() : 1 + random_.below(pipe.in_flight());
  return true;
}

bool Simulation::carry_wire(const Route& route, Pipe& pipe) {
  if (!route.wire.is_black_hole) return carry(pipe);
  pipe.written.resize(pipe.arrived);
  pipe.shut_down = pipe.was_reset = pipe.refuses_writes = false;
  return false;
}

bool Simulation::application_reads(End& end) {
  Application& application = end.application;
  if (application.saw_end || application.saw_reset || !end.local.far.readiness().read) return false;
  const size_t size = application.received.size();
  application.received.resize(size + end.local.far.unread());
  const MutableBytes room = MutableBytes(application.received).subspan(size);
  const Transfer got = end.local.far.read({&room, 1});
  application.received.resize(size + got.size);
  application.saw_end = got.end;
  application.saw_reset = got.error != 0;
  // Often far longer than four heartbeats.
  if (random_.below(12) == 0) application.stalled_until = now_ + Duration(random_.below(300'000));
  return true;
}

bool Simulation::application_writes(End& end) {
  Application& application = end.application;
  const bool may_speak = application.saw_end || application.received.size() >= application.speaks_after;
  if (application.ended || application.saw_reset || !may_speak || !end.local.far.readiness().write)
    return false;
  const ByteView rest = ByteView(application.to_send).subspan(application.sent);
  const Transfer done =
      rest.empty() ? Transfer{.error = end.local.far.shut_down()} : end.local.far.write({&rest, 1});
  application.sent += done.size;
  application.ended = rest.empty() && done.error == 0;
  application.saw_reset = done.error != 0;
  return true;
}

void Simulation::strike() {
  Route& struck = route();
  const bool at_caller = random_.below(2) == 0;
  End& end = at_caller ? caller : struck.answerer;
  Pipe& pipe = at_caller ? struck.wire.forth : struck.wire.back;
  if (fault >= Fault::kCut && fault <= Fault::kBlackHole) struck.wire.harmed_by.push_back(this);
  if (fault == Fault::kCut || fault == Fault::kReset) cut(struck.wire, fault == Fault::kReset);
  if (fault == Fault::kFlip && pipe.written.size() > pipe.taken) pipe.written.back() ^= 1;
  if (fault == Fault::kBlackHole) struck.wire.is_black_hole = true;
  if (fault == Fault::kAbort && (at_caller || struck.is_started))
    end.flow->abort(static_cast<AbortReason>(random_.below(kAbortReasons)), now_);
  if (fault == Fault::kApplicationReset) {
    end.local.far.reset();
    end.application.saw_reset = true;
  }
}

}  // namespace gcmcrypt::tunnel
