#include "transcript.h"

namespace gcmcrypt::tunnel {
namespace {

using enum RecordType;
using enum Role;

class Frozen : public Transcript {
 protected:
  // From READY on. The answerer sends `first_ping` records before the PINGs that lead up to a rekey.
  void converse(Role opener, Role answerer, int first_ping) {
    expect(answerer, kReady);
    expect(opener, kData, as_bytes("hello"));
    for (int i = first_ping; i < 65536; ++i) pass(answerer, kPing);
    expect(answerer, kData, as_bytes("rekeyed"));
    close(opener, answerer);
  }

  void close(Role opener, Role answerer) {
    for (const RecordType type : {kEnd, kDone}) {
      expect(opener, type);
      expect(answerer, type);
    }
  }

  void replay(const std::string& name) {
    open(name);
    shake_hands();
    expect(kClient, kOpen,
           Origin{Origin::Family::kIpv4, {192, 0, 2, 1, 192, 0, 2, 2, 0x30, 0x39, 0, 80}}.body());
    converse(kClient, kServer, 1);
  }

  // The server's ML-KEM seed is 64 bytes of 5.
  void replay_hybrid(const std::string& name, Features features) {
    open(name);
    const Bytes first = next_line();
    const Bytes second = next_line();
    Bytes key_frame = next_line();
    EXPECT_EQ(accept(first, {.credentials = {}, .standby = true, .reverse = features.reverse}).agreed.byte(),
              features.byte());

    Handshake client = begin(client_key_, first, keys::SecretKey(filled(2)).public_key());
    const keys::ml_kem::SecretKey kem_key(filled<Secret<keys::ml_kem::kSeedSize>>(5));
    Bytes payload{0, 15, features.byte()};
    EXPECT_EQ(client.write_first(keys::SecretKey(filled(3)), payload),
              Bytes(first.begin() + kPreambleSize + kLengthSize, first.end()));
    append(payload, kem_key.public_key().bytes());
    ASSERT_EQ(client.read_second(ByteView(second).subspan(kLengthSize)), payload);

    make_channels(client.split(kClient), client.split(kServer));
    const Record key = server_->open(MutableBytes(key_frame).subspan(kLengthSize));
    ASSERT_TRUE(key.violation.empty() && key.type == kKey);
    const auto secret = kem_key.decapsulate(key.body.first<keys::ml_kem::kCiphertextSize>());
    client_->replace_keys(hybrid_keys(kClient, client.split(kClient), client.hash(), secret, key.body));
    server_->replace_keys(hybrid_keys(kServer, client.split(kServer), client.hash(), secret, key.body));

    expect(kClient, kStandby);
    expect(kServer, kStandby);
    const auto [opener, answerer] =
        features.reverse ? std::pair(kServer, kClient) : std::pair(kClient, kServer);
    expect(opener, kOpen, Origin().body());
    converse(opener, answerer, 2);
  }
};

TEST_F(Frozen, Shared) { replay("shared"); }

TEST_F(Frozen, Public) { replay("public"); }

TEST_F(Frozen, SharedWithHybridAndASpare) {
  replay_hybrid("shared-hybrid-spare", {.hybrid = true, .standby = true});
}

TEST_F(Frozen, PublicWithHybridInReverse) {
  replay_hybrid("public-hybrid-reverse", {.hybrid = true, .standby = true, .reverse = true});
}

TEST_F(Frozen, AFlowThatResumesAfterAnEcho) {
  open("public-resume");
  const Terms terms{.credentials = {}, .resume_timeout = std::chrono::hours(1)};
  const Established first = shake_hands(terms);
  EXPECT_TRUE(first.agreed.echo && first.agreed.resume);
  EXPECT_EQ(first.resume_timeout, std::chrono::seconds(600));
  EXPECT_EQ(first.parties.instance, filled<InstanceId>(6));

  Ticket ticket;
  ticket.id.fill(8);
  ticket.secret.fill(9);
  expect(kClient, kOpen, Origin().body());
  expect(kServer, kReady, ticket.ready());
  expect(kClient, kAck, Ack().body());
  expect(kClient, kData, as_bytes("hello"));
  expect(kClient, kBlocked);
  expect(kClient, kPing, as_bytes("echo"));
  expect(kServer, kPong, as_bytes("echo"));

  const Key hash = shake_hands(terms, 10).hash;
  const Bytes request = ticket.resume(1, Ack(), hash);
  expect(kClient, kResume, request);
  EXPECT_TRUE(ticket.admits(ResumeRequest::parse(request), hash));
  expect(kServer, kResumed, ticket.resumed({5, 65541}, hash));
}

TEST_F(Frozen, AnAgentsWireThatIsReusedForAnotherPort) {
  open("public-ports-reuse");
  const Features agreed =
      shake_hands({.credentials = {}, .reverse = true, .ports = true, .reuse = true}).agreed;
  EXPECT_TRUE(agreed.reverse && agreed.ports && agreed.reuse);
  expect(kClient, kStandby);
  expect(kServer, kStandby);
  expect(kServer, kOpen, Origin{.port = 22}.body());
  expect(kClient, kReady);
  close(kServer, kClient);
  for (Channel* channel : {&*client_, &*server_}) {
    channel->rekey_sending();
    channel->rekey_receiving();
  }
  expect(kServer, kOpen, Origin{.port = 23}.body());
  expect(kClient, kAbort, Bytes{static_cast<uint8_t>(AbortReason::kPortRefused)});
}

TEST(Opening, UsesAFreshEphemeralKeyEachTime) {
  const auto credentials = shared_credentials();
  const auto start = [&] { return ClientOpening(Offer{{credentials}}).start().send; };
  const auto answer = [&](Bytes first) {
    MutableBytes input = first;
    Bytes second = ServerOpening(one_service({credentials})).receive(input).send;
    second.resize(kLengthSize + keys::kKeySize);  // the ML-KEM key after it is fresh too
    return second;
  };
  const Bytes first = start();
  EXPECT_NE(first, start());
  EXPECT_NE(answer(first), answer(first));
}

}  // namespace
}  // namespace gcmcrypt::tunnel
