#include "daemon/peers/wire_table.h"

#include <gtest/gtest.h>

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Verdict = WireTable::Verdict;

uint64_t serial_of(const std::optional<ConnectionId>& id) { return id ? id->serial : 0; }

struct Wires : testing::Test {
  WireTable::Listing add_spare(uint64_t serial, const std::string& group, tunnel::Time heard = {}) {
    EXPECT_EQ(table.reserve({serial}, group, {}), Verdict::kAdmitted);
    return table.list_spare(serial, heard);
  }

  WireTable table;
};

TEST_F(Wires, TheSpareLastHeardFromIsClaimedOnce) {
  add_spare(1, "a", 10ms);
  add_spare(2, "a", 20ms);
  table.list_spare(1, 30ms);
  EXPECT_FALSE(table.claim({100}, "b"));
  EXPECT_EQ(serial_of(table.claim({100}, "a")), 1U);
  EXPECT_FALSE(table.list_spare(1, 40ms).is_listed);
  EXPECT_EQ(serial_of(table.claim({101}, "a")), 2U);
  EXPECT_FALSE(table.claim({102}, "a"));
}

TEST_F(Wires, PeersTakeTurnsUnlessTheirTargetIsDown) {
  for (uint64_t i = 1; i <= 4; ++i) {
    add_spare(10 + i, "a");
    add_spare(20 + i, "b");
  }
  std::string turns;
  for (uint64_t taker = 100; taker < 107; ++taker) {
    if (taker == 104) table.note_target("a", false);
    table.claim_in_turn({taker}, {});
    turns += table.group_of(taker);
  }
  EXPECT_EQ(turns, "ababbba");
}

TEST_F(Wires, SparesOfAGroupThatLeavesOpenUnansweredWaitUntilItIsHeardFrom) {
  for (uint64_t serial = 1; serial <= 4; ++serial) add_spare(serial, "a", 10ms);
  table.claim({100}, "a");
  table.note_unanswered(100, 5ms);
  EXPECT_TRUE(table.claim({101}, "a"));
  table.note_unanswered(101, 20ms);
  EXPECT_FALSE(table.claim({102}, "a"));
  EXPECT_TRUE(table.claim_in_turn({102}, {}).waits);
  EXPECT_EQ(serial_of(table.list_spare(1, 30ms).waiter), 102U);
  EXPECT_TRUE(table.claim({103}, "a"));
}

TEST_F(Wires, WaitersAreServedInOrderAndNotByWhomTheyAvoid) {
  table.admit({1}, "a", {});
  EXPECT_FALSE(table.claim_in_turn({100}, {"a"}).waits);
  table.admit({2}, "b", {});
  EXPECT_TRUE(table.claim_in_turn({100}, {"a"}).waits);
  for (uint64_t taker = 101; taker <= 103; ++taker) EXPECT_TRUE(table.claim_in_turn({taker}, {}).waits);
  table.remove(101);
  EXPECT_EQ(serial_of(add_spare(3, "a").waiter), 102U);
  EXPECT_EQ(serial_of(add_spare(4, "b").waiter), 100U);
  EXPECT_EQ(table.census().spares, 0U);
}

TEST_F(Wires, SparesCountTowardsLimitsAndGiveWay) {
  const WireTable::Limits limits{.total = 3, .per_group = 2};
  add_spare(1, "a");
  add_spare(2, "b");
  EXPECT_FALSE(table.admit({3}, "a", limits).displaced);
  EXPECT_EQ(table.reserve({4}, "c", limits), Verdict::kFull);
  EXPECT_EQ(serial_of(table.admit({5}, "a", limits).displaced), 1U);
  EXPECT_EQ(table.admit({6}, "a", limits).verdict, Verdict::kGroupFull);
  EXPECT_EQ(serial_of(table.admit({7}, "c", limits).displaced), 2U);
  EXPECT_EQ(table.admit({8}, "c", limits).verdict, Verdict::kFull);
  table.remove(3);
  EXPECT_EQ(table.admit({8}, "c", limits).verdict, Verdict::kAdmitted);
}

TEST_F(Wires, OnlyAnOldSurplusIsRetired) {
  for (uint64_t serial = 1; serial <= 5; ++serial) add_spare(serial, "a");
  EXPECT_TRUE(table.take_surplus("a", 2, 1h).empty());
  EXPECT_EQ(table.take_surplus("a", 2, 0s).size(), 3U);
  EXPECT_EQ(table.census("a").spares, 2U);
}

}  // namespace
}  // namespace gcmcrypt::daemon
