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
  ServerOpening opening(
      one_service({std::make_shared<const Credentials>(Credentials{{server_key}, {}, "db"})}));
  EXPECT_EQ(opening.receive(input).established.value_or(Established()).peer_heartbeat, 15);

  CipherCache cache;
  Channel up(Role::kClient, client.split(Role::kClient), cache);
  Channel down(Role::kServer, server.split(Role::kServer), cache);
  pass(up, down, RecordType::kOpen,
       Origin{Origin::Family::kIpv4, {192, 0, 2, 1, 192, 0, 2, 2, 0x30, 0x39, 0, 80}}.body(), &file);
  pass(down, up, RecordType::kReady, {}, &file);
  pass(up, down, RecordType::kData, as_bytes("hello"), &file);
  for (int i = 1; i < 65536; ++i) pass(down, up, RecordType::kPing, {}, nullptr);
  pass(down, up, RecordType::kData, as_bytes("rekeyed"), &file);
  for (const RecordType type : {RecordType::kEnd, RecordType::kDone}) {
    pass(up, down, type, {}, &file);
    pass(down, up, type, {}, &file);
  }
}

TEST(Transcript, Shared) {
  const TunnelKey key(keys::SharedKey{filled(1)});
  replay("shared", key, key);
}

TEST(Transcript, Public) {
  replay("public", TunnelKey(keys::SecretKey(filled(1))), TunnelKey(keys::SecretKey(filled(2))));
}

TEST(Opening, UsesAFreshEphemeralKeyEachTime) {
  const auto credentials = shared_credentials();
  const auto start = [&] { return ClientOpening(Offer{{credentials}}).start().send; };
  const auto answer = [&](Bytes first) {
    MutableBytes input = first;
    return ServerOpening(one_service({credentials})).receive(input).send;
  };
  const Bytes first = start();
  EXPECT_NE(first, start());
  EXPECT_NE(answer(first), answer(first));
}

}  // namespace
}  // namespace gcmcrypt::tunnel
