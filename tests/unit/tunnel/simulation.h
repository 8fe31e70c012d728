// An application, and the routes that may carry it to a target, under a seeded random schedule of splits,
// stalls, closes, cuts, refusals, retirements, hand-overs and lost wires. With REUSE, a wire that is given
// back is the first route of another application, which runs beside what is left of this one.
#pragma once

#include <deque>

#include "fake_stream.h"
#include "support/samples.h"

namespace gcmcrypt::tunnel {

enum class Fault { kNone, kCut, kReset, kFlip, kBlackHole, kAbort, kApplicationReset, kNoTarget };
inline constexpr size_t kFaults = 8;

struct Application {
  bool is_done() const { return saw_reset || (saw_end && ended); }

  Bytes to_send;
  size_t sent = 0;
  Bytes received;
  size_t speaks_after = 0;  // so many bytes, or the end
  Time stalled_until{};
  bool ended = false;
  bool saw_end = false;
  bool saw_reset = false;
};

struct End {
  std::unique_ptr<Flow> flow;
  FakeStream* wire = nullptr;
  StreamPair local;  // the flow has the near end
  Application application;
  bool is_connected = false;  // to its application
};

class Simulation;

struct Wire : WirePair {
  bool is_black_hole = false;
  std::vector<const Simulation*> harmed_by;
};

// One wire, and the end beyond it.
struct Route {
  explicit Route(std::shared_ptr<Wire> own = std::make_shared<Wire>()) : shared_wire(std::move(own)) {}

  std::shared_ptr<Wire> shared_wire;
  Wire& wire = *shared_wire;
  End spare;  // the near end, until the caller takes it
  End answerer;
  Terms near_terms;
  Services services;
  bool is_spare = false;
  bool is_reversed = false;
  bool is_started = false;
  std::optional<AbortReason> refusal;  // of OPEN
  // Retirement, counted in steps from when it is a spare, or from when the caller takes it.
  size_t steps_to_retirement = SIZE_MAX;
  bool retires_once_taken = false;
  // Of a detour: a wire that is made for a resume.
  bool is_taken = false;
  Time held_until{};  // when the far end's owner gets to its RESUME
};

struct Scenario {
  bool has_spares = false;  // and retries, and reversed routes
  bool hands_over = false;  // each end is saved and restored at random moments
  bool resumes = false;     // and loses wires
  size_t reuses = 0;        // how many more flows a wire may carry
};

class Simulation {
 public:
  Simulation(uint64_t seed, Scenario scenario, ThreadMemory& memory)
      : Simulation(seed, scenario, memory, nullptr, nullptr) {}

  // False if it deadlocked.
  bool run();

  // The one that the caller tried last.
  Route& route() { return routes[routes_tried == 0 ? 0 : routes_tried - 1]; }

  // Whether another flow's fault has struck a wire of this one.
  bool was_harmed_by_another() const;

  Fault fault;
  End caller;
  std::deque<Route> routes;  // the last one serves, unless the fault prevents it
  size_t routes_tried = 0;
  size_t crossings = 0;  // of OPEN and a retirement
  size_t resent = 0;     // retries after the application was read
  size_t hand_overs = 0;
  std::deque<Route> detours;
  bool lost_before_ready = false;  // or before its acknowledgement, so that the flow may fail
  size_t stale_resumes = 0;
  size_t late_resumes = 0;  // of a flow that had finished
  std::unique_ptr<Simulation> next;
  size_t early_opens = 0;  // that came in one read with the end of this flow

 private:
  // What all the flows of a run share.
  struct World {
    std::deque<std::function<bool()>> actors;
    Time now{};
  };

  Simulation(uint64_t seed, Scenario scenario, ThreadMemory& memory, Simulation* previous,
             const Route* reused);

  size_t some() { return 1 + random_.below(scale_); }
  void prepare(End& end);
  void add_route(bool is_last);
  void add_reused_route(const Route& reused);
  void watch_spare(Route& route);
  void disturb();
  bool pass_on(End& end);
  Terms terms(bool reverse);
  void start(Route& route, Flow& near);
  bool is_over() const;
  Time next_time() const;
  bool act(End& end, size_t action);
  bool act_as_owner(End& end, Route& route);
  bool find_link();
  void count_down_retirements();
  void hand_over(End& end, const Route& route);
  bool advance(End& end);
  bool carry(Pipe& pipe);
  bool carry_wire(const Route& route, Pipe& pipe);
  bool application_reads(End& end);
  static bool application_writes(End& end);
  void strike();
  void add_wire(Route& route);
  bool find_detour();
  bool answer_detour(Route& detour);
  void count_down_to_loss();
  void lose_wire();

  test::Samples random_;
  Scenario scenario_;
  ThreadMemory& memory_;
  size_t scale_;
  std::shared_ptr<World> world_;
  Time& now_ = world_->now;
  std::deque<std::function<bool()>>& actors_ = world_->actors;
  bool offers_reuse_;
  std::deque<End> retired_;  // the ends of a wire that is to carry no more
  size_t steps_ = 0;
  size_t steps_to_fault_ = 0;
  Time target_delay_{};
  size_t losses_left_ = 0;
  size_t milestone_ = 0;  // from which the next loss is counted
  size_t steps_to_loss_ = 0;
  FinishedFlows finished_;
  bool is_remembered_ = false;
};

}  // namespace gcmcrypt::tunnel
