// Version 1 on the wire, frozen. tests/samples/tunnel-v1 was written by tests/interop/noise_peer.py with the
// keys below; each line is what one end sent next. Every later version must write and read the same.
#include <gtest/gtest.h>

#include <fstream>

#include "fake_stream.h"
#include "support/samples.h"
#include "tunnel/channel.h"
#include "tunnel/opening.h"

namespace gcmcrypt::tunnel {
namespace {

Key filled(uint8_t byte) {
  Key key;
  key.fill(byte);
  return key;
}

Bytes next_line(std::istream& file) {
  std::string line;
  std::getline(file, line);
  return test::from_hex(line);
}

void pass(Channel& from, Channel& to, RecordType type, ByteView body, std::istream* transcript) {
  Bytes frame(kFrameOverhead + body.size());
  std::copy(body.begin(), body.end(), frame.begin() + kBodyOffset);
  from.seal(type, frame);
  if (transcript != nullptr) {
    EXPECT_EQ(frame, next_line(*transcript));
  }
  const Record record = to.open(MutableBytes(frame).subspan(kLengthSize));
  ASSERT_EQ(record.violation, "");
  ASSERT_TRUE(record.type == type && as_text(record.body) == as_text(body));
}

// From READY on. The answerer sends `first_ping` records before the PINGs that lead up to a rekey.
void converse(Channel& opener, Channel& answerer, int first_ping, std::istream& file) {
  pass(answerer, opener, RecordType::kReady, {}, &file);
  pass(opener, answerer, RecordType::kData, as_bytes("hello"), &file);
  for (int i = first_ping; i < 65536; ++i) pass(answerer, opener, RecordType::kPing, {}, nullptr);
  pass(answerer, opener, RecordType::kData, as_bytes("rekeyed"), &file);
  for (const RecordType type : {RecordType::kEnd, RecordType::kDone}) {
    pass(opener, answerer, type, {}, &file);
    pass(answerer, opener, type, {}, &file);
  }
}

void replay(const std::string& name, const TunnelKey& client_key, const TunnelKey& server_key) {
  std::ifstream file(SOURCE_DIR "/tests/samples/tunnel-v1/" + name + ".hex");
  Bytes first = next_line(file);
  const Bytes second = next_line(file);
  ASSERT_FALSE(second.empty());

  Bytes prologue(first.begin(), first.begin() + kPreambleSize);
  append(prologue, as_bytes("db"));
  Handshake client = client_key.begin(prologue, keys::SecretKey(filled(2)).public_key());
  Handshake server = server_key.begin(prologue, std::nullopt);
  const auto heartbeat = big_endian<uint16_t>(15);
  const Bytes message1(first.begin() + kPreambleSize + kLengthSize, first.end());
  const Bytes message2(second.begin() + kLengthSize, second.end());
  EXPECT_EQ(client.write_first(keys::SecretKey(filled(3)), heartbeat), message1);
  ASSERT_TRUE(server.read_first(message1));
  EXPECT_EQ(server.write_second(keys::SecretKey(filled(4)), heartbeat), message2);
  ASSERT_TRUE(client.read_second(message2));

  MutableBytes input = first;
  ServerOpening opening(one_service({std::make_shared<const Credentials>(Credentials{{server_key}, "db"})}));
  EXPECT_EQ(opening.receive(input).established.value_or(Established()).peer_heartbeat, 15);

  CipherCache cache;
  Channel up(client.split(Role::kClient), cache);
  Channel down(server.split(Role::kServer), cache);
  pass(up, down, RecordType::kOpen,
       Origin{Origin::Family::kIpv4, {192, 0, 2, 1, 192, 0, 2, 2, 0x30, 0x39, 0, 80}}.body(), &file);
  converse(up, down, 1, file);
}

TEST(Transcript, Shared) {
  const TunnelKey key(keys::SharedKey{filled(1)});
  replay("shared", key, key);
}

TEST(Transcript, Public) {
  replay("public", TunnelKey(keys::SecretKey(filled(1))), TunnelKey(keys::SecretKey(filled(2))));
}

// The server's ML-KEM seed is 64 bytes of 5.
void replay_with_features(const std::string& name, const TunnelKey& client_key, const TunnelKey& server_key,
                          Features features) {
  std::ifstream file(SOURCE_DIR "/tests/samples/tunnel-v1/" + name + ".hex");
  Bytes first = next_line(file);
  const Bytes second = next_line(file);
  Bytes key_frame = next_line(file);
  ASSERT_FALSE(key_frame.empty());

  MutableBytes input = first;
  ServerOpening opening(one_service(
      {.credentials = std::make_shared<const Credentials>(Credentials{.keys = {server_key}, .service = "db"}),
       .standby = true,
       .reverse = features.reverse}));
  EXPECT_EQ(opening.receive(input).established.value_or(Established()).agreed.byte(), features.byte());

  Bytes prologue(first.begin(), first.begin() + kPreambleSize);
  append(prologue, as_bytes("db"));
  Handshake client = client_key.begin(prologue, keys::SecretKey(filled(2)).public_key());
  Secret<keys::ml_kem::kSeedSize> seed;
  seed.fill(5);
  const keys::ml_kem::SecretKey kem_key(seed);
  Bytes payload{0, 15, features.byte()};
  EXPECT_EQ(client.write_first(keys::SecretKey(filled(3)), payload),
            Bytes(first.begin() + kPreambleSize + kLengthSize, first.end()));
  append(payload, kem_key.public_key().bytes());
  ASSERT_EQ(client.read_second(ByteView(second).subspan(kLengthSize)), payload);

  CipherCache cache;
  Channel up(client.split(Role::kClient), cache);
  Channel down(client.split(Role::kServer), cache);
  const Record key = down.open(MutableBytes(key_frame).subspan(kLengthSize));
  ASSERT_TRUE(key.violation.empty() && key.type == RecordType::kKey);
  const auto secret = kem_key.decapsulate(key.body.first<keys::ml_kem::kCiphertextSize>());
  up.replace_keys(hybrid_keys(Role::kClient, client.split(Role::kClient), client.hash(), secret, key.body));
  down.replace_keys(hybrid_keys(Role::kServer, client.split(Role::kServer), client.hash(), secret, key.body));

  pass(up, down, RecordType::kStandby, {}, &file);
  pass(down, up, RecordType::kStandby, {}, &file);
  Channel& opener = features.reverse ? down : up;
  Channel& answerer = features.reverse ? up : down;
  pass(opener, answerer, RecordType::kOpen, Origin().body(), &file);
  converse(opener, answerer, 2, file);
}

TEST(Transcript, SharedWithHybridAndASpare) {
  const TunnelKey key(keys::SharedKey{filled(1)});
  replay_with_features("shared-hybrid-spare", key, key, {.hybrid = true, .standby = true});
}

TEST(Transcript, PublicWithHybridInReverse) {
  replay_with_features("public-hybrid-reverse", TunnelKey(keys::SecretKey(filled(1))),
                       TunnelKey(keys::SecretKey(filled(2))),
                       {.hybrid = true, .standby = true, .reverse = true});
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
