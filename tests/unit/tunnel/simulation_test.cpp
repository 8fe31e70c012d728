// Two sessions and their applications, under a seeded random schedule of splits, stalls, closes and cuts.
#include <gtest/gtest.h>

#include "fake_stream.h"
#include "support/samples.h"

namespace gcmcrypt::tunnel {
namespace {

using namespace std::chrono_literals;
using test::Samples;

enum class Fault { kNone, kCut, kReset, kFlip, kBlackHole, kAbort, kApplicationReset, kNoTarget };
constexpr size_t kFaults = 8;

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
  End(Workspace& workspace, FakeStream& its_wire) : wire(its_wire), flow(workspace) {}

  FakeStream& wire;
  StreamPair local;  // the flow has the near end
  Flow flow;
  Application application;
};

class Simulation {
 public:
  Simulation(uint64_t seed, Workspace& workspace)
      : random_(seed),
        fault(static_cast<Fault>(seed % 2 == 0 ? 0 : seed / 2 % kFaults)),
        client(workspace, wire_.near),
        server(workspace, wire_.far) {
    const size_t scale = std::array<size_t, 4>{3, 100, 5'000, 400'000}[random_.below(4)];
    const auto some = [this, scale] { return 1 + random_.below(scale); };
    for (End* end : {&client, &server}) {
      end->application.to_send = random_.bytes(random_.below(5) == 0 ? 0 : 2 * some());
      end->wire.limit = end->local.near.limit = end->local.far.limit = some;
      for (Pipe* pipe : {&end->wire.out, &end->local.forth, &end->local.back})
        pipe->capacity = scale / 8 + some();
    }
    // Only one may wait for the other.
    if (random_.below(2) == 0) pick().application.speaks_after = 3 * some();
    steps_to_fault_ = random_.below(random_.below(2) == 0 ? 150 : 1500);
    target_delay_ = Duration(random_.below(3) * 4000);
    client.flow.open(client.local.near, {}, now_);
    client.flow.attach(
        std::make_unique<Link>(Offer{{shared_credentials(), timeouts(),
                                      seed % 7 == 0 ? PostQuantum::kPrefer : PostQuantum::kOff}},
                               client.wire, workspace, now_),
        now_);
    server.flow.attach(
        std::make_unique<Link>(one_service({shared_credentials(), timeouts()}), server.wire, workspace, now_),
        now_);
  }

  // False if it deadlocked.
  bool run() {
    for (size_t steps = 0; steps < 5'000'000 && now_ < 24h; ++steps) {
      if (steps == steps_to_fault_) strike();
      // The first that can act, starting anywhere.
      const size_t first = random_.below(kActors);
      bool acted = false;
      for (size_t i = 0; i < kActors && !acted; ++i) acted = act((first + i) % kActors);
      if (acted) continue;
      if (is_over()) return true;
      now_ = next_time();
    }
    return false;
  }

 private:
  static constexpr size_t kActors = 13;

  Timeouts timeouts() { return {.heartbeat_seconds = static_cast<uint16_t>(5 + random_.below(20))}; }
  End& pick() { return random_.below(2) == 0 ? client : server; }

  bool is_over() const {
    return client.flow.is_finished() && server.flow.is_finished() && client.application.is_done() &&
           (!target_connected_ || server.application.is_done());
  }

  Time next_time() const {
    Time next = std::min(client.flow.deadline(), server.flow.deadline());
    for (const Time time :
         {client.application.stalled_until, server.application.stalled_until, Time(target_delay_)}) {
      if (time > now_) next = std::min(next, time);
    }
    return next;
  }

  bool act(size_t actor) {
    if (actor == kActors - 1) return connect_target();
    End& end = actor % 2 == 0 ? client : server;
    const bool runs = now_ >= end.application.stalled_until && (&end == &client || target_connected_);
    switch (actor / 2) {
      case 0:
        return advance(end);
      case 1:
        return runs && application_reads(end);
      case 2:
        return runs && application_writes(end);
      case 3:
        return carry_wire(end.wire.out);
      case 4:
        return carry(end.local.forth);
      default:
        return carry(end.local.back);
    }
  }

  bool connect_target() {
    if (!server.flow.is_open() || !server.flow.wants_target() || now_ < target_delay_) return false;
    target_connected_ = fault != Fault::kNoTarget;
    if (target_connected_) {
      server.flow.answer(server.local.near, now_);
    } else {
      server.flow.abort(AbortReason::kTargetUnreachable, now_);
    }
    return true;
  }

  bool advance(End& end) {
    Events events = ready_events(end.flow, end.wire, end.local.near);
    if (!any(events) && now_ < end.flow.deadline()) return false;
    // A loop reports one stream at a time.
    (random_.below(2) == 0 ? events.wire : events.application) = {};
    end.flow.advance(events, now_);
    return true;
  }

  bool carry(Pipe& pipe) {
    if (pipe.in_flight() == 0) return false;
    pipe.arrived += random_.below(2) == 0 ? pipe.in_flight() : 1 + random_.below(pipe.in_flight());
    return true;
  }

  bool carry_wire(Pipe& pipe) {
    if (!black_hole_) return carry(pipe);
    pipe.written.resize(pipe.arrived);
    pipe.shut_down = pipe.was_reset = pipe.refuses_writes = false;
    return false;
  }

  bool application_reads(End& end) {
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

  static bool application_writes(End& end) {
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

  void strike() {
    End& end = pick();
    Pipe& pipe = end.wire.out;
    if (fault == Fault::kCut || fault == Fault::kReset) {
      for (Pipe* each : {&wire_.forth, &wire_.back}) {
        each->destroy();
        each->shut_down = true;
        each->was_reset = fault == Fault::kReset;
      }
    }
    if (fault == Fault::kFlip && pipe.written.size() > pipe.taken) pipe.written.back() ^= 1;
    if (fault == Fault::kBlackHole) black_hole_ = true;
    if (fault == Fault::kAbort) end.flow.abort(static_cast<AbortReason>(random_.below(kAbortReasons)), now_);
    if (fault == Fault::kApplicationReset) {
      end.local.far.reset();
      end.application.saw_reset = true;
    }
  }

  Samples random_;
  WirePair wire_;
  Time now_{};
  size_t steps_to_fault_ = 0;
  Duration target_delay_{};
  bool target_connected_ = false;
  bool black_hole_ = false;

 public:
  Fault fault;
  End client;
  End server;
};

void check_direction(const End& from, const End& to) {
  const Bytes& sent = from.application.to_send;
  const Bytes& received = to.application.received;
  ASSERT_LE(received.size(), sent.size());
  ASSERT_TRUE(std::equal(received.begin(), received.end(), sent.begin())) << "wrong bytes";
  if (to.application.saw_end) {
    ASSERT_TRUE(from.application.ended && received.size() == sent.size()) << "a cut stream looked whole";
  }
  if (!from.flow.has_failed() || !to.flow.has_failed()) {
    ASSERT_TRUE(to.local.forth.written == sent || to.application.saw_reset) << "clean, but not all delivered";
    ASSERT_TRUE(to.local.forth.shut_down);
  }
}

TEST(Simulation, NoRunDeadlocksAndCleanMeansDelivered) {
  Workspace workspace;
  std::array<size_t, kFaults> failures{};
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Simulation simulation(seed, workspace);
    ASSERT_TRUE(simulation.run()) << "deadlock";
    ASSERT_NO_FATAL_FAILURE(check_direction(simulation.client, simulation.server));
    ASSERT_NO_FATAL_FAILURE(check_direction(simulation.server, simulation.client));
    const Flow& client = simulation.client.flow;
    const Flow& server = simulation.server.flow;
    if (client.has_failed() || server.has_failed()) {
      ASSERT_NE(simulation.fault, Fault::kNone)
          << describe(client.outcome()) << "; " << describe(server.outcome());
      ++failures[static_cast<size_t>(simulation.fault)];
    }
    if (simulation.fault != Fault::kApplicationReset && !(client.has_failed() && server.has_failed())) {
      ASSERT_TRUE(simulation.client.application.saw_end && simulation.server.application.saw_end);
    }
  }
  for (size_t fault = 1; fault < kFaults; ++fault)
    EXPECT_GT(failures[fault], 10U) << "fault " << fault << " rarely bit";
}

}  // namespace
}  // namespace gcmcrypt::tunnel
