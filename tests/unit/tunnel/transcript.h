// Version 1 on the wire, frozen. tests/samples/tunnel-v1 was written by tests/interop/noise_peer.py with the
// keys that the tests give; each line is what one end sent next. Every later version must write and read the
// same.
#pragma once

#include <gtest/gtest.h>

#include <fstream>

#include "fake_stream.h"
#include "support/samples.h"
#include "tunnel/opening.h"

namespace gcmcrypt::tunnel {

template <class Array = Key>
Array filled(uint8_t byte) {
  Array array;
  array.fill(byte);
  return array;
}

class Transcript : public testing::Test {
 protected:
  // The name begins with the mode.
  void open(const std::string& name) {
    file_.open(SOURCE_DIR "/tests/samples/tunnel-v1/" + name + ".hex");
    if (name.starts_with("shared")) return;
    client_key_ = TunnelKey(keys::SecretKey(filled(1)));
    server_key_ = TunnelKey(keys::SecretKey(filled(2)));
  }

  void TearDown() override { EXPECT_EQ(next_line(), Bytes()); }

  Bytes next_line() {
    std::string line;
    std::getline(file_, line);
    return test::from_hex(line);
  }

  // What a server with these terms makes of the client's first bytes.
  Established accept(Bytes first, Terms terms) const {
    terms.credentials = std::make_shared<const Credentials>(Credentials{{server_key_}, "db"});
    MutableBytes input = first;
    return ServerOpening(one_service(terms)).receive(input).established.value();
  }

  static Handshake begin(const TunnelKey& key, const Bytes& first,
                         const std::optional<keys::PublicKey>& server) {
    Bytes prologue(first.begin(), first.begin() + kPreambleSize);
    append(prologue, as_bytes("db"));
    return key.begin(prologue, server);
  }

  // A handshake without HYBRID, whose ephemeral keys are filled with `ephemeral` and the next number. The
  // result is a server's own reading of it, but with the transcript's hash.
  Established shake_hands(const Terms& terms = {}, uint8_t ephemeral = 3) {
    const Bytes first = next_line();
    const Bytes second = next_line();
    Established established = accept(first, terms);
    EXPECT_EQ(established.peer_heartbeat, 15);

    Handshake client = begin(client_key_, first, keys::SecretKey(filled(2)).public_key());
    Handshake server = begin(server_key_, first, std::nullopt);
    const Bytes message1(first.begin() + kPreambleSize + kLengthSize, first.end());
    const Bytes message2(second.begin() + kLengthSize, second.end());
    EXPECT_EQ(client.write_first(keys::SecretKey(filled(ephemeral)), server.read_first(message1).value()),
              message1);
    EXPECT_EQ(
        server.write_second(keys::SecretKey(filled(ephemeral + 1)), client.read_second(message2).value()),
        message2);
    make_channels(client.split(Role::kClient), server.split(Role::kServer));
    std::ranges::copy(client.hash(), established.hash.begin());
    return established;
  }

  void make_channels(const TransportKeys& client, const TransportKeys& server) {
    client_.emplace(client, cache_);
    server_.emplace(server, cache_);
  }

  // Seals a record at one end and opens it at the other. Returns its frame.
  Bytes pass(Role from, RecordType type, ByteView body = {}) {
    Bytes frame(kFrameOverhead + body.size());
    std::ranges::copy(body, frame.begin() + kBodyOffset);
    (from == Role::kClient ? client_ : server_)->seal(type, frame);
    Bytes copy = frame;
    const Record record =
        (from == Role::kClient ? server_ : client_)->open(MutableBytes(copy).subspan(kLengthSize));
    EXPECT_TRUE(record.violation.empty() && record.type == type && as_text(record.body) == as_text(body));
    return frame;
  }

  void expect(Role from, RecordType type, ByteView body = {}) {
    EXPECT_EQ(pass(from, type, body), next_line());
  }

  TunnelKey client_key_{keys::SharedKey{filled(1)}};
  TunnelKey server_key_ = client_key_;
  CipherCache cache_;
  std::optional<Channel> client_;
  std::optional<Channel> server_;

 private:
  std::ifstream file_;
};

}  // namespace gcmcrypt::tunnel
