// What the threads share about flows that wait for a wire.
#include <gtest/gtest.h>

#include "daemon/peers/peer_watch.h"
#include "daemon/peers/resume_table.h"
#include "daemon/peers/search_queue.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Serials = std::vector<uint64_t>;

const PeerId kLaptop{"laptop"};
const PeerId kTill{"till"};
const tunnel::InstanceId kBefore{1};
const tunnel::InstanceId kAfter{2};

Serials serials_of(const ConnectionIds& ids) {
  Serials serials;
  for (const ConnectionId id : ids) serials.push_back(id.serial);
  return serials;
}

TEST(ResumeTable, FindsAFlowOnlyWhileItsEntryLives) {
  ResumeTable table;
  Entry entry = table.add({7}, {1});
  EXPECT_FALSE(table.find({8}));
  EXPECT_EQ(table.find({7}).value_or(ConnectionId()).serial, 1U);
  entry.reset();
  EXPECT_FALSE(table.find({7}));
}

TEST(ResumeTable, TheFlowThatHasWaitedLongestGivesWayAndNeverAnotherPeers) {
  ResumeTable table;
  const Entry entries[] = {table.add_waiting({9}, kTill, kBefore), table.add_waiting({5}, kLaptop, kBefore),
                           table.add_waiting({2}, kLaptop, kBefore)};
  const auto take = [&](const PeerId* peer) {
    return table.take_longest_waiting(peer).value_or(ConnectionId()).serial;
  };
  EXPECT_EQ(take(&kLaptop), 5U);
  EXPECT_EQ(take(&kLaptop), 2U);
  EXPECT_EQ(take(&kLaptop), 0U);
  EXPECT_EQ(take(nullptr), 9U);
  EXPECT_EQ(table.waiting(), 0U);
}

TEST(ResumeTable, OnlyTheFlowsOfARestartedPeerWaitInVain) {
  ResumeTable table;
  const Entry entries[] = {table.add_waiting({1}, kLaptop, kBefore), table.add_waiting({2}, kLaptop, kAfter),
                           table.add_waiting({3}, kTill, kBefore)};
  EXPECT_EQ(serials_of(table.waiting_in_vain(kLaptop, kAfter)), Serials{1});
}

TEST(SearchQueue, OneFlowSearchesUntilTheServerAnswers) {
  SearchQueue queue;
  const std::string server = "one";
  EXPECT_TRUE(queue.may_search(server, {1}));
  for (uint64_t serial = 2; serial <= 4; ++serial) EXPECT_FALSE(queue.may_search(server, {serial}));
  EXPECT_TRUE(queue.may_search("another", {5}));
  queue.note_round(server, {1}, false);
  EXPECT_EQ(serials_of(queue.leave(server, {1})), Serials{2});
  queue.note_round(server, {2}, true);
  EXPECT_EQ(serials_of(queue.leave(server, {2})), (Serials{3, 4}));
}

TEST(PeerWatch, DoubtsAPeersWiresWhenItCallsFromElsewhereOrOneFails) {
  const net::Address home = *net::Address::numeric("192.0.2.1", 1);
  PeerWatch watch;
  const Entry entries[] = {watch.add({1}, kLaptop, home), watch.add({2}, kTill, home)};
  EXPECT_TRUE(watch.note_arrival(kLaptop, *net::Address::numeric("192.0.2.1", 2), 1s).empty());
  EXPECT_EQ(serials_of(watch.note_arrival(kLaptop, *net::Address::numeric("192.0.2.9", 1), 1s)), Serials{1});
  EXPECT_TRUE(watch.note_failure(kLaptop, 1s).empty());
  EXPECT_EQ(serials_of(watch.note_failure(kLaptop, 2s)), Serials{1});
}

TEST(PeerWatch, APeerWithWiresFromTwoAddressesHasNotMoved) {
  const net::Address four = *net::Address::numeric("192.0.2.1", 1);
  const net::Address six = *net::Address::numeric("2001:db8::1", 1);
  PeerWatch watch;
  Entry entries[] = {watch.add({1}, kTill, four), watch.add({2}, kTill, six)};
  EXPECT_TRUE(watch.note_arrival(kTill, four, 1s).empty());
  EXPECT_TRUE(watch.note_arrival(kTill, six, 2s).empty());
  entries[0].reset();
  EXPECT_EQ(serials_of(watch.note_arrival(kTill, four, 3s)), Serials{2});
}

}  // namespace
}  // namespace gcmcrypt::daemon
