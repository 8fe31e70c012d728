#include "daemon/datagrams/framing.h"
#include "tunnel/transcript.h"

namespace gcmcrypt::tunnel {
namespace {

TEST_F(Transcript, OfDatagrams) {
  open("shared-datagrams");
  EXPECT_TRUE(shake_hands({.credentials = {}, .datagrams = true}).agreed.datagrams);
  expect(Role::kClient, RecordType::kOpen, Origin().body());
  expect(Role::kServer, RecordType::kReady);

  Bytes up;
  daemon::append_frame(up, {0, filled<InstanceId>(6)});
  daemon::append_frame(up, {0x0102030405060708, as_bytes("query")});
  daemon::append_frame(up, {9, {}});
  expect(Role::kClient, RecordType::kData, up);

  daemon::Framing answerer;
  std::vector<daemon::Datagram> datagrams;
  EXPECT_EQ(answerer.receive(up, {}, datagrams), "");
  ASSERT_EQ(datagrams.size(), 2U);
  EXPECT_EQ(datagrams[0].source, 0x0102030405060708U);
  EXPECT_EQ(as_text(datagrams[0].payload), "query");

  Bytes down;
  daemon::append_frame(down, {0, filled<InstanceId>(7)});
  answerer.append_ack(down);
  expect(Role::kServer, RecordType::kData, down);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
