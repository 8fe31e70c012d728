#include "simulation.h"

#include <gtest/gtest.h>

namespace gcmcrypt::tunnel {
namespace {

void check_direction(const End& from, const End& to) {
  const Bytes& sent = from.application.to_send;
  const Bytes& received = to.application.received;
  ASSERT_LE(received.size(), sent.size());
  ASSERT_TRUE(std::equal(received.begin(), received.end(), sent.begin())) << "wrong bytes";
  if (to.application.saw_end) {
    ASSERT_TRUE(from.application.ended && received.size() == sent.size()) << "a cut stream looked whole";
  }
  if (!from.flow->has_failed() || !to.flow->has_failed()) {
    ASSERT_TRUE(to.local.forth.written == sent || to.application.saw_reset) << "clean, but not all delivered";
    ASSERT_TRUE(to.local.forth.shut_down);
  }
}

struct Totals {
  std::array<size_t, kFaults> failures{};
  size_t crossings = 0;
  size_t resent = 0;
  size_t reversed = 0;
  size_t hand_overs = 0;
  size_t resumes = 0;  // in runs that ended cleanly
  size_t stale_resumes = 0;
  size_t late_resumes = 0;
  size_t reuses = 0;  // by flows that ended cleanly
  size_t reuses_after_resume = 0;
  size_t retries_after_reuse = 0;
  size_t early_opens = 0;
};

void check_flow(Simulation& simulation, Totals& totals) {
  const bool may_have_lost_wire = simulation.lost_before_ready || simulation.was_harmed_by_another();
  const End& caller = simulation.caller;
  const End& target = simulation.route().answerer;
  for (const Route& route : simulation.routes) {
    if (&route.answerer == &target) continue;
    const Pipe& to_target = route.answerer.local.forth;
    ASSERT_TRUE(to_target.written.empty() && !to_target.shut_down) << "something reached two targets";
    ASSERT_FALSE(route.answerer.flow->is_ready());
  }
  if (!simulation.route().is_started) {
    ASSERT_TRUE((simulation.fault == Fault::kAbort || may_have_lost_wire) && caller.application.saw_reset);
    return;
  }
  ASSERT_NO_FATAL_FAILURE(check_direction(caller, target));
  ASSERT_NO_FATAL_FAILURE(check_direction(target, caller));
  if (caller.flow->has_failed() || target.flow->has_failed()) {
    ASSERT_TRUE(simulation.fault != Fault::kNone || may_have_lost_wire)
        << describe(caller.flow->outcome()) << "; " << describe(target.flow->outcome());
    ++totals.failures[static_cast<size_t>(simulation.fault)];
  }
  if (simulation.fault != Fault::kApplicationReset &&
      !(caller.flow->has_failed() && target.flow->has_failed())) {
    ASSERT_TRUE(caller.application.saw_end && target.application.saw_end);
  }
  totals.crossings += simulation.crossings;
  totals.resent += simulation.resent;
  totals.reversed += simulation.route().is_reversed && target.application.saw_end ? 1U : 0U;
  totals.hand_overs += simulation.hand_overs;
  totals.resumes += caller.flow->has_failed() ? 0 : caller.flow->resumes();
  totals.stale_resumes += simulation.stale_resumes;
  totals.late_resumes += simulation.late_resumes;
  totals.early_opens += simulation.early_opens;
  if (!simulation.next || simulation.next->caller.flow->has_failed()) return;
  const bool has_reused = simulation.next->routes_tried == 1;
  ++(has_reused ? totals.reuses : totals.retries_after_reuse);
  totals.reuses_after_resume += has_reused && caller.flow->resumes() != 0 ? 1U : 0U;
}

// GCMCRYPT_SEEDS multiplies the runs.
void simulate(Scenario scenario, uint64_t runs, Totals& totals) {
  if (const char* factor = std::getenv("GCMCRYPT_SEEDS")) runs *= std::stoull(factor);
  ThreadMemory memory;
  for (uint64_t seed = 0; seed < runs; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Simulation simulation(seed, scenario, memory);
    ASSERT_TRUE(simulation.run()) << "deadlock";
    for (Simulation* each = &simulation; each != nullptr; each = each->next.get())
      ASSERT_NO_FATAL_FAILURE(check_flow(*each, totals));
    ASSERT_EQ(memory.held(), 0U) << "a finished flow holds memory";
    ASSERT_EQ(memory.grants().used() + memory.kept().used(), 0U);
  }
  if (scenario.resumes || scenario.reuses != 0) return;
  for (size_t fault = 1; fault < kFaults; ++fault)
    EXPECT_GT(totals.failures[fault], 10U) << "fault " << fault << " rarely bit";
}

TEST(Simulation, NoRunDeadlocksAndCleanMeansDelivered) {
  Totals totals;
  simulate({}, 4000, totals);
}

TEST(Simulation, SparesRetriesAndReverseReachOneTargetAtMost) {
  Totals totals;
  simulate({.has_spares = true}, 1000, totals);
  EXPECT_GT(totals.crossings, 25U);
  EXPECT_GT(totals.resent, 25U);
  EXPECT_GT(totals.reversed, 25U);
}

TEST(Simulation, EachEndMayBeHandedOverAtAnyMoment) {
  Totals totals;
  simulate({.has_spares = true, .hands_over = true}, 1000, totals);
  EXPECT_GT(totals.hand_overs, 10'000U);
}

TEST(Simulation, AFlowOutlivesWiresThatAreLostAtAnyPoint) {
  Totals totals;
  simulate({.resumes = true}, 800, totals);
  EXPECT_GT(totals.resumes, 400U);
  EXPECT_GT(totals.stale_resumes, 10U);
  EXPECT_GT(totals.late_resumes, 10U);
}

TEST(Simulation, FlowsResumeAfterRetriesInReverseAndAcrossHandOvers) {
  Totals totals;
  simulate({.has_spares = true, .hands_over = true, .resumes = true}, 400, totals);
  EXPECT_GT(totals.resumes, 200U);
  EXPECT_GT(totals.reversed, 25U);
}

// Each application has random bytes of its own, so a byte of another flow would be a wrong one.
TEST(Simulation, NoByteOfOneFlowReachesTheNextOnItsWire) {
  Totals totals;
  simulate({.has_spares = true, .hands_over = true, .reuses = 3}, 300, totals);
  EXPECT_GT(totals.reuses, 100U);
  EXPECT_GT(totals.retries_after_reuse, 25U);
  EXPECT_GT(totals.early_opens, 5U);
  EXPECT_GT(totals.failures[static_cast<size_t>(Fault::kAbort)], 10U);
  EXPECT_GT(totals.reversed, 25U);
}

TEST(Simulation, WiresAreReusedByFlowsThatResume) {
  Totals totals;
  simulate({.has_spares = true, .hands_over = true, .resumes = true, .reuses = 3}, 300, totals);
  EXPECT_GT(totals.reuses, 25U);
  EXPECT_GT(totals.reuses_after_resume, 5U);
  EXPECT_GT(totals.retries_after_reuse, 5U);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
