// Clients, servers, relays and agents, with no socket and no process.
#include "memory_host.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;

const std::string kServer = "mode = 'server'\nlisten = '192.0.2.1:7'\nconnect = '127.0.0.1:80'\n";
const std::string kBackup = "mode = 'server'\nlisten = '192.0.2.2:7'\nconnect = '127.0.0.1:81'\n";
const std::string kClient =
    "mode = 'client'\nlisten = '127.0.0.1:8'\nconnect = ['192.0.2.1:7', '192.0.2.2:7']\n";
const std::string kRelay = "mode = 'relay'\nlisten = '192.0.2.1:7'\nexpose = '127.0.0.1:8'\n";
const std::string kAgent = "mode = 'agent'\nrelay = '192.0.2.1:7'\n";
// So that nothing in these tests can pass by a timeout.
const std::string kPatient = "connect_timeout = '1h'\nhandshake_timeout = '1h'\n";

struct Connections : testing::Test {
  using TunnelPointer = std::shared_ptr<const Tunnel>;

  Connections() {
    for (const char* address : {"127.0.0.1:80", "127.0.0.1:81"})
      host.listeners[address] = [=, this](FakeStream& end) { targets[address].push_back(&end); };
  }

  FakeStream& ask(const TunnelPointer& tunnel, const std::string& text) {
    FakeStream& application = host.call(tunnel);
    append(application.out.written, as_bytes(text));
    return application;
  }

  bool reaches(const std::string& target, const std::string& text) {
    return host.run_until([&] {
      return std::ranges::any_of(targets[target],
                                 [&](FakeStream* end) { return as_text(end->in.written) == text; });
    });
  }
  bool is_reset(const FakeStream& end) {
    return host.run_until([&] { return end.in.was_reset; });
  }
  bool has_spares(const TunnelPointer& tunnel, size_t count) {
    return host.run_until([&] { return tunnel->state->spares() == count; });
  }
  static uint64_t aborts(const TunnelPointer& tunnel, AbortReason reason) {
    return tunnel->state->abort_reasons[static_cast<size_t>(reason)];
  }

  net::Loop loop;
  MemoryHost host{loop};
  std::map<std::string, std::vector<FakeStream*>> targets;
};

TEST_F(Connections, CarryBothWaysAndEndCleanly) {
  const auto server = host.serve(kServer);
  const auto client = host.serve(kClient);
  FakeStream& application = ask(client, "question");
  application.shut_down();
  ASSERT_TRUE(reaches("127.0.0.1:80", "question"));
  FakeStream& target = *targets["127.0.0.1:80"].at(0);
  append(target.out.written, as_bytes("answer"));
  target.shut_down();
  ASSERT_TRUE(host.run_until([&] { return host.connections() == 0; }));
  EXPECT_EQ(as_text(application.in.written), "answer");
  EXPECT_TRUE(application.in.has_ended() && target.in.has_ended());
  EXPECT_EQ(server->state->traffic().received, 8U);
  EXPECT_EQ(client->state->total, 1U);
  EXPECT_EQ(client->state->active, 0U);
}

TEST_F(Connections, AClientTakesWhatItSentToTheNextServerIfATargetIsDown) {
  host.listeners.erase("127.0.0.1:80");
  host.serve(kServer);
  host.serve(kBackup);
  const auto client = host.serve(kClient);
  ask(client, "once");
  EXPECT_TRUE(reaches("127.0.0.1:81", "once"));
  EXPECT_FALSE(client->destination->health().at(0).up);
  EXPECT_EQ(client->state->traffic().sent, 4U);
}

TEST_F(Connections, AnApplicationIsResetIfNoServerAnswers) {
  const auto client = host.serve(kClient);
  EXPECT_TRUE(is_reset(ask(client, "lost")));
  EXPECT_EQ(client->state->target_failures, 1U);
}

TEST_F(Connections, NobodyWaitsOutTheTrialOfASilentOrFrozenServer) {
  host.serve(kBackup);
  const auto client = host.serve(kClient + kPatient);
  const net::Address first = client->destination->addresses().at(0);
  const auto await_trial = [&] {
    const auto due = std::chrono::steady_clock::now() + net::PassOver::kFirstPeriod;
    return host.run_until([&] { return std::chrono::steady_clock::now() > due; });
  };
  for (const std::string kind : {"silent", "frozen"}) {
    host.silent = {kind == "silent" ? first.text() : ""};
    host.listeners[first.text()] = [](FakeStream&) {};
    client->destination->note_success(first, net::Destination::Stage::kTarget);
    client->destination->note_failure(first, net::Destination::Stage::kHandshake, kind);
    ASSERT_TRUE(await_trial());
    ask(client, kind);
    EXPECT_TRUE(reaches("127.0.0.1:81", kind));
  }
}

TEST_F(Connections, ASpareCarriesAnApplicationWithNoDial) {
  const auto server = host.serve(kServer);
  const auto client = host.serve(kClient + "spare_connections = 1");
  host.dial_spare(client);
  ASSERT_TRUE(has_spares(client, 1));
  host.listeners.erase("192.0.2.1:7");
  ask(client, "quick");
  EXPECT_TRUE(reaches("127.0.0.1:80", "quick"));
  EXPECT_EQ(server->state->spares() + client->state->spares(), 0U);
  EXPECT_EQ(host.events, (std::vector{SpareEvent::Kind::kAgreed, SpareEvent::Kind::kUsed}));
}

TEST_F(Connections, ASpareGivesWayAndThenTheServerIsFull) {
  const auto server = host.serve(kServer + "max_connections = 1");
  host.dial_spare(host.serve(kClient + "spare_connections = 1"));
  ASSERT_TRUE(has_spares(server, 1));
  const auto client = host.serve(kClient);
  ask(client, "first");
  EXPECT_TRUE(reaches("127.0.0.1:80", "first"));
  EXPECT_EQ(server->state->spares(), 0U);
  EXPECT_TRUE(is_reset(ask(client, "second")));
  EXPECT_EQ(aborts(server, AbortReason::kOverloaded), 1U);
}

TEST_F(Connections, RemovingATunnelResetsBothEnds) {
  const auto server = host.serve(kServer);
  FakeStream& application = ask(host.serve(kClient), "open");
  ASSERT_TRUE(reaches("127.0.0.1:80", "open"));
  host.remove(server);
  EXPECT_TRUE(is_reset(application));
  EXPECT_TRUE(is_reset(*targets["127.0.0.1:80"].at(0)));
}

TEST_F(Connections, AnApplicationWaitsAtARelayAndGoesOnToAnAgentThatWorks) {
  const auto relay = host.serve(kRelay + kPatient);
  ask(relay, "patient");
  host.dial_spare(host.serve(kAgent + "connect = '127.0.0.1:80'"));
  EXPECT_TRUE(reaches("127.0.0.1:80", "patient"));

  host.caller = *net::Address::numeric("192.0.2.101", 1);
  host.dial_spare(host.serve(kAgent + "connect = '127.0.0.1:99'"));
  ASSERT_TRUE(has_spares(relay, 1));
  ask(relay, "again");
  ASSERT_TRUE(host.run_until([&] { return aborts(relay, AbortReason::kTargetUnreachable) == 1; }));
  host.caller = *net::Address::numeric("192.0.2.100", 1);
  host.dial_spare(host.serve(kAgent + "connect = '127.0.0.1:81'"));
  EXPECT_TRUE(reaches("127.0.0.1:81", "again"));
}

TEST_F(Connections, AgentsShareAFullRelayEvenlyAndThatIsNoFailure) {
  const auto relay = host.serve(kRelay + "max_connections = 4");
  const auto greedy = host.serve(kAgent + "connect = '127.0.0.1:80'");
  const auto late = host.serve(kAgent + "connect = '127.0.0.1:81'");
  for (const auto& agent : {greedy, late}) {
    for (int i = 0; i < 6; ++i) host.dial_spare(agent);
    ASSERT_TRUE(host.run_until(
        [&] { return host.connections() == 8 && agent->state->spare_pool.census().pending == 0; }));
    host.caller = *net::Address::numeric("192.0.2.101", 1);
  }
  EXPECT_EQ(greedy->state->spares(), 2U);
  EXPECT_EQ(late->state->spares(), 2U);
  EXPECT_EQ(aborts(relay, AbortReason::kOverloaded), 0U);
}

TEST_F(Connections, ADrainingRelayResetsThoseWhoWaitAtOnce) {
  FakeStream& application = ask(host.serve(kRelay + kPatient), "stranded");
  host.drain();
  EXPECT_TRUE(is_reset(application));
}

}  // namespace
}  // namespace gcmcrypt::daemon
