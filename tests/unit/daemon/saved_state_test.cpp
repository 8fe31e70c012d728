#include "daemon/upgrade/saved_state.h"

#include <gtest/gtest.h>

#include <regex>

#include "base/descriptor.h"
#include "base/text.h"
#include "daemon/upgrade/note.h"
#include "daemon/upgrade/state_format.h"
#include "tunnel/fake_stream.h"

namespace gcmcrypt::daemon {
namespace {

using Kind = SavedConnection::Kind;

SecretBytes frozen(int version = 1) {
  return File::open(SOURCE_DIR "/tests/samples/upgrade-v" + std::to_string(version) + "/state.bin")
      .read_past(kMiB);
}

// A client and a server that have passed "hello" and "hi"; an application that waits at a relay; and two
// callers that have sent only "PROXY TCP4 " and "GCMT".
TEST(SavedState, OfVersion1IsStillRead) {
  SavedState state = parse_saved_state(frozen());
  EXPECT_EQ(Note::parse(state.note).upgrades, 1U);
  EXPECT_EQ(state.listeners.size(), 5U);
  ASSERT_EQ(state.tunnels.size(), 3U);
  EXPECT_EQ(state.tunnels[2].mode, TunnelMode::kRelay);
  Counters counts(4);
  counts.add(state.tunnels[0].totals);
  EXPECT_EQ(counts.traffic().received, 5U);
  EXPECT_EQ(counts.post_quantum_total, 1U);

  std::multiset<std::string> found;
  tunnel::ThreadMemory memory;
  const auto credentials = std::make_shared<tunnel::Credentials>();
  credentials->keys.emplace_back(keys::SecretKey::generate());
  const auto services = std::make_shared<std::vector<tunnel::Terms>>(1, tunnel::Terms{credentials});
  for (const SavedConnection& saved : state.connections) {
    const std::string& name = state.tunnels[saved.tunnel].name;
    if (saved.kind == Kind::kProxiedWire) {
      found.insert(name + " has " + std::string(as_text(saved.state)));
      continue;
    }
    tunnel::Pipe pipe;
    tunnel::FakeStream wire(pipe, pipe);
    tunnel::FakeStream application(pipe, pipe);
    tunnel::Flow flow(memory);
    flow.restore(tunnel::decode<tunnel::SavedFlow>(saved.state), saved.wire >= 0 ? &wire : nullptr,
                 saved.application >= 0 ? &application : nullptr, services, {});
    if (flow.is_ready()) {
      found.insert(name + " sent " + std::to_string(saved.traffic.sent));
    } else {
      found.insert(name + (flow.needs_link() ? " waits" : " shakes hands"));
    }
  }
  EXPECT_EQ(found, (std::multiset<std::string>{"client sent 5", "server sent 2", "server shakes hands",
                                               "relay waits", "relay has PROXY TCP4 "}));
}

// A client and a server that have passed "hello" and "hi" and can resume, and have finished another flow;
// both ends of a UDP tunnel with one source; and a relay that has seen alice, and a SOCKS greeting.
TEST(SavedState, OfVersion2IsStillRead) {
  SavedState state = parse_saved_state(frozen(2));
  std::multiset<std::string> found;
  for (const SavedTunnel& saved : state.tunnels) {
    if (saved.sources)
      found.insert(saved.name + " has sources: " + std::to_string(saved.sources->sources.size()));
    if (!saved.finished_flows.empty()) found.insert(saved.name + " remembers a flow");
    for (const auto& [peer, sighting] : saved.sightings) {
      if (!sighting.name.empty()) found.insert(saved.name + " saw " + sighting.name);
    }
  }
  for (const SavedConnection& saved : state.connections) {
    const std::string& name = state.tunnels[saved.tunnel].name;
    if (saved.kind == Kind::kSocks) {
      found.insert(name + " has " + to_hex(saved.socks_request));
      continue;
    }
    const auto flow = tunnel::decode<tunnel::SavedFlow>(saved.state);
    EXPECT_TRUE(is_consistent(flow, saved.wire >= 0)) << name;
    if (saved.carrier)
      found.insert(name + " carries " + std::to_string(saved.carrier->framing.acknowledged()));
    if (flow.resumption) found.insert(name + " sent " + std::to_string(flow.resumption->out.bytes));
  }
  EXPECT_EQ(found, (std::multiset<std::string>{"client sent 5", "server sent 2", "server remembers a flow",
                                               "udp-client has sources: 1", "udp-server has sources: 1",
                                               "udp-client carries 41", "udp-server carries 38",
                                               "relay saw alice", "relay has 050100", "agent saw relay"}));
}

// A field that has been renamed would load as its default, without a word.
TEST(SavedState, OfVersion2HasNoFieldThatIsNowUnknown) {
  const auto names_in = [](ByteView bytes) {
    // A name stands between its own size and that of its value.
    static const std::regex kName("[\\x02-\\x1f]([a-z_]{2,})\\x00{6}");
    const std::string text(as_text(bytes));
    return std::multiset<std::string>(std::sregex_token_iterator(text.begin(), text.end(), kName, 1), {});
  };
  SavedState state = parse_saved_state(frozen(2));
  for (SavedConnection& saved : state.connections) {
    if (!saved.state.empty()) saved.state = tunnel::encode(tunnel::decode<tunnel::SavedFlow>(saved.state));
  }
  const auto then = names_in(frozen(2));
  const auto now = names_in(serialize(state));
  ASSERT_TRUE(then.contains("peer_ack"));
  for (const std::string& name : then) EXPECT_GE(now.count(name), then.count(name)) << name;
}

TEST(SavedState, IsRefusedIfCutOrLaterOrAmbiguous) {
  const SecretBytes whole = frozen();
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(parse_saved_state(ByteView(whole).first(size)), Error) << size;

  SecretBytes later = whole;
  later[as_text(whole).find('\n') + 1] = kStateVersion + 1;
  EXPECT_THROW(parse_saved_state(later), Error);

  SavedState twice = parse_saved_state(whole);
  twice.connections[0].wire = twice.listeners[0].socket;
  EXPECT_THROW(parse_saved_state(serialize(twice)), Error);
}

}  // namespace
}  // namespace gcmcrypt::daemon
