// Spares, waiters, quotas and the pool of descriptors.
#include "daemon/peers/spare_pool.h"

#include <gtest/gtest.h>

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Refusal = Quota::Refusal;

const PeerId kA{"a"};
const PeerId kB{"b"};

uint64_t serial_of(const std::optional<Spare>& spare) { return spare ? spare->id.serial : 0; }
uint64_t taker_of(const SparePool::Listing& listing) {
  return listing.claim ? listing.claim->taker.serial : 0;
}

struct Spares : testing::Test {
  SparePool::Listing add(uint64_t serial, const PeerId& peer, tunnel::Time heard = {}) {
    pool.reserve({{serial}, quota->admit_wire(peer).place});
    return pool.list(serial, heard);
  }

  std::shared_ptr<Quota> quota = std::make_shared<Quota>(std::make_shared<DescriptorPool>());
  SparePool pool;
  PeerHealth health;
};

TEST_F(Spares, TheOneLastHeardFromIsClaimedOnce) {
  add(1, kA, 10ms);
  add(2, kA, 20ms);
  pool.list(1, 30ms);
  EXPECT_FALSE(pool.claim(kB));
  EXPECT_EQ(serial_of(pool.claim(kA)), 1U);
  EXPECT_FALSE(pool.list(1, 40ms).is_listed);
  EXPECT_EQ(serial_of(pool.claim(kA)), 2U);
  EXPECT_FALSE(pool.claim(kA));
}

TEST_F(Spares, PeersTakeTurnsUnlessTheirTargetIsDown) {
  for (uint64_t i = 1; i <= 4; ++i) {
    add(10 + i, kA);
    add(20 + i, kB);
  }
  std::string turns;
  for (uint64_t taker = 100; taker < 107; ++taker) {
    if (taker == 104) health.note_failure(kA);
    turns += pool.claim_in_turn({taker}, {}, health)->place->bytes;
  }
  EXPECT_EQ(turns, "ababbba");
}

TEST_F(Spares, OfAPeerThatLeavesOpenUnansweredWaitUntilItIsHeardFrom) {
  for (uint64_t serial = 1; serial <= 5; ++serial) add(serial, kA, 10ms);
  pool.note_unanswered(kA, 5ms);
  EXPECT_TRUE(pool.claim(kA));
  pool.note_unanswered(kA, 20ms);
  EXPECT_FALSE(pool.claim(kA));
  EXPECT_FALSE(pool.claim_in_turn({102}, {}, health));
  EXPECT_EQ(taker_of(pool.list(1, 30ms)), 102U);
  EXPECT_TRUE(pool.claim(kA));

  pool.note_unanswered(kA, 40ms);
  EXPECT_FALSE(pool.claim_in_turn({103}, {}, health));
  EXPECT_EQ(pool.note_answer(kA).at(0).taker.serial, 103U);
}

TEST_F(Spares, WaitersAreServedInOrderAndNotByWhomTheyAvoid) {
  pool.claim_in_turn({100}, {kA}, health);
  for (uint64_t taker = 101; taker <= 103; ++taker) pool.claim_in_turn({taker}, {}, health);
  EXPECT_TRUE(pool.stop_waiting(101));
  EXPECT_EQ(taker_of(add(3, kA)), 102U);
  EXPECT_EQ(taker_of(add(4, kB)), 100U);
  EXPECT_FALSE(pool.stop_waiting(100));
  EXPECT_EQ(pool.census().spares, 0U);
}

TEST_F(Spares, TheStalestOfTheRichestGivesWay) {
  add(1, kA, 20ms);
  add(2, kA, 10ms);
  add(3, kB);
  EXPECT_FALSE(pool.displace_richer(2));
  EXPECT_EQ(serial_of(pool.displace_richer(0)), 2U);
  EXPECT_EQ(serial_of(pool.displace_own(kB)), 3U);
  EXPECT_FALSE(pool.displace_own(kB));
}

TEST_F(Spares, OnlyAnOldSurplusIsRetired) {
  for (uint64_t serial = 1; serial <= 5; ++serial) add(serial, kA);
  EXPECT_TRUE(pool.take_surplus(kA, 2, 1h).empty());
  EXPECT_EQ(pool.take_surplus(kA, 2, 0s).size(), 3U);
  EXPECT_EQ(pool.census(kA).spares, 2U);
}

TEST_F(Spares, CountTowardsTheLimitsForAsLongAsTheyHaveAPlace) {
  const Quota::Limits limits{.total = 3, .per_peer = 2};
  add(1, kA);
  const Place busy = quota->admit_wire(kA, limits).place;
  EXPECT_EQ(quota->admit_wire(kA, limits).refusal, Refusal::kPeerFull);
  EXPECT_FALSE(quota->has_wires_besides({kA}));
  add(2, kB);
  EXPECT_TRUE(quota->has_wires_besides({kA}));
  EXPECT_EQ(quota->admit_wire(kB, limits).refusal, Refusal::kFull);
  pool.remove(1);
  EXPECT_TRUE(quota->admit_wire(kB, limits).place);
}

TEST(Descriptors, OneTunnelMayUseAllButTheOthersReserves) {
  const auto descriptors = std::make_shared<DescriptorPool>();
  descriptors->resize(100, 3);
  const auto fill = [&](std::vector<Place>& places) {
    const auto quota = std::make_shared<Quota>(descriptors);
    while (Place place = quota->admit_application(Quota::Limits()).place) {
      places.push_back(std::move(place));
      // Its wire needs nothing more.
      places.push_back(quota->admit_wire(kA, Quota::Limits()).place);
      EXPECT_TRUE(places.back());
    }
    return places.size() / 2;
  };
  std::array<std::vector<Place>, 4> places;
  EXPECT_EQ(fill(places[0]), 84U);
  EXPECT_EQ(fill(places[1]), 8U);
  EXPECT_EQ(fill(places[2]), 8U);
  places[0].clear();
  EXPECT_EQ(fill(places[3]), 84U);
}

}  // namespace
}  // namespace gcmcrypt::daemon
