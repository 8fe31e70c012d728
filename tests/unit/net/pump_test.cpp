// The loop, its turns, and relays on real sockets.
#include "net/pump.h"

#include <gtest/gtest.h>
#include <uv.h>

#include <algorithm>
#include <deque>

namespace gcmcrypt::net {
namespace {

using namespace std::chrono_literals;

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2] = {-1, -1};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void turn(Loop& loop) { uv_run(loop.get(), UV_RUN_NOWAIT); }

TEST(Loop, AnExceptionReachesTheHandlerAndTheOtherTasksRun) {
  Loop loop;
  std::string seen;
  loop.on_exception([&](const std::exception& error) {
    seen += error.what();
    throw std::bad_alloc();
  });
  Mailbox mailbox(loop);
  mailbox.post([] { throw std::runtime_error("first"); });
  mailbox.post([&] { seen += ", second"; });
  turn(loop);
  EXPECT_EQ(seen, "first, second");
}

TEST(Loop, WithoutAHandlerRunThrowsIt) {
  Loop loop;
  Timer timer(loop, [] { throw std::runtime_error("late"); });
  timer.fire_every(1ms);
  EXPECT_THROW(loop.run(), std::runtime_error);
}

TEST(Loop, WhatIsDisposedOfOutlivesTheCallback) {
  struct Noting : Disposable {
    explicit Noting(std::string& to) : notes(to) {}
    ~Noting() override { notes += "destroyed"; }
    std::string& notes;
  };
  Loop loop;
  std::string notes;
  Mailbox mailbox(loop);
  mailbox.post([&] {
    loop.dispose(std::make_unique<Noting>(notes));
    notes += "returned, ";
  });
  turn(loop);
  EXPECT_EQ(notes, "returned, destroyed");
}

// Later versions of libuv report a hang-up so, and again at once until the descriptor is read.
TEST(Loop, ABareDisconnectCountsAsReady) {
  Loop loop;
  const auto [near, far] = socket_pair();
  Readiness seen;
  Poller poller(loop, near.get(), [&](Readiness ready) { seen = ready; });
  poller.watch({.read = true});
  const auto disconnect = [](uv_handle_t* handle, void*) {
    auto* poll = reinterpret_cast<uv_poll_t*>(handle);
    if (handle->type == UV_POLL) poll->poll_cb(poll, 0, UV_DISCONNECT);
  };
  uv_walk(loop.get(), disconnect, nullptr);
  EXPECT_TRUE(seen.read && seen.write);
}

// A whole tunnel on one loop.
struct Tunnel {
  explicit Tunnel(Scheduler& scheduler)
      : client(scheduler, [this] { on_progress(); }), server(scheduler, [] {}) {
    Loop& loop = scheduler.loop();
    const tunnel::Terms terms{std::make_shared<const tunnel::Credentials>(
        tunnel::Credentials{.keys = {tunnel::TunnelKey(keys::SharedKey{})}})};
    const auto socket_to = [&](Descriptor& far) {
      auto ends = socket_pair();
      far = std::move(ends.second);
      return std::make_unique<Socket>(loop, std::move(ends.first));
    };
    Descriptor wire;
    client.open(socket_to(caller), {});
    client.connect(socket_to(wire), {terms});
    server.accept(std::make_unique<Socket>(loop, std::move(wire)),
                  std::make_shared<const std::vector<tunnel::Terms>>(1, terms));
    for (int i = 0; i < 5; ++i) turn(loop);
    server.answer(socket_to(target));
    turn(loop);
    EXPECT_TRUE(client.flow().is_ready());
  }

  void send(size_t size) const {
    const Bytes bytes(size);
    (void)::send(caller.get(), bytes.data(), size, MSG_NOSIGNAL);
  }

  size_t receive() {
    Bytes room(kMiB);
    received += result_of_read(recv(target.get(), room.data(), room.size(), 0)).size;
    return received;
  }

  Task on_progress = [] {};
  Descriptor caller;
  Descriptor target;
  size_t received = 0;
  Pump client;
  Pump server;
};

class Relays : public testing::Test {
 protected:
  Loop loop_;
  Scheduler scheduler_{loop_};
};

TEST_F(Relays, AByteWaitsForOneTurnAtEachEndAndBulkStreamsShareEvenly) {
  std::deque<Tunnel> bulk;
  for (int i = 0; i < 30; ++i) bulk.emplace_back(scheduler_);
  Tunnel light(scheduler_);
  const auto busy_turn = [&] {
    for (Tunnel& each : bulk) each.send(128 * kKiB);
    turn(loop_);
    for (Tunnel& each : bulk) each.receive();
  };
  for (size_t bytes = 1; bytes <= 200; ++bytes) {
    light.send(1);
    busy_turn();
    busy_turn();
    ASSERT_EQ(light.receive(), bytes);
  }
  const auto [least, most] = std::ranges::minmax_element(bulk, {}, &Tunnel::received);
  EXPECT_GT(least->received, 256 * kKiB);
  EXPECT_LT(most->received, 3 * least->received / 2);
  // No more than one stream was read in each turn, after each one's first light read.
  size_t total = 0;
  for (const Tunnel& each : bulk) total += each.received;
  EXPECT_LT(total, 400 * 256 * kKiB);
}

TEST_F(Relays, AnExceptionDropsItsOwnConnectionAndTheOwnerIsTold) {
  Tunnel failing(scheduler_);
  Tunnel sound(scheduler_);
  bool was_told = false;
  failing.on_progress = [&] {
    if (!failing.client.flow().is_finished()) throw std::bad_alloc();
    was_told = true;
  };
  failing.send(1);
  sound.send(1);
  for (int i = 0; i < 3; ++i) turn(loop_);
  EXPECT_TRUE(was_told);
  EXPECT_EQ(describe(failing.client.flow().outcome()), "failed at this end: out of memory");
  EXPECT_TRUE(failing.server.flow().has_failed());
  EXPECT_EQ(sound.receive(), 1U);
}

TEST_F(Relays, ARestoredOneMovesNothingUntilTheLoopRuns) {
  Tunnel tunnel(scheduler_);
  tunnel.send(5);
  turn(loop_);
  Pump successor(scheduler_, [] {});
  const Pump::Saved saved = tunnel.server.save();
  successor.restore({saved.state, Descriptor(dup(saved.wire)), Descriptor(dup(saved.application))});
  tunnel.server.drop({});
  EXPECT_TRUE(tunnel.server.flow().is_finished());
  EXPECT_EQ(tunnel.receive(), 0U);
  turn(loop_);
  EXPECT_EQ(tunnel.receive(), 5U);
}

}  // namespace
}  // namespace gcmcrypt::net
