#include <gtest/gtest.h>

#include <fstream>

#include "support/samples.h"
#include "support/vectors.h"
#include "tunnel/channel.h"

namespace gcmcrypt::tunnel {
namespace {

// The hexadecimal strings of one vector, in order. The file has one string to a line.
using Fields = std::vector<std::pair<std::string, Bytes>>;

Fields read_vector(std::istream& file, const std::string& protocol) {
  Fields fields;
  std::string name;
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    std::vector<std::string> parts;
    std::istringstream words(line);
    for (std::string part; std::getline(words, part, '"');) parts.push_back(part);
    const bool has_name = parts.size() > 2 && parts[2].starts_with(':');
    if (has_name) name = parts[1];
    const size_t value = has_name ? 3 : 1;
    if (parts.size() <= value) continue;
    if (name == "protocol_name") {
      inside = parts[value] == protocol;
    } else if (inside) {
      fields.emplace_back(name, test::from_hex(parts[value]));
    }
  }
  return fields;
}

class NoiseVectors : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(path_)) GTEST_SKIP() << path_ << " is missing";
  }

  void load(const std::string& protocol) {
    std::ifstream file(path_);
    fields_ = read_vector(file, protocol);
  }

  Bytes field(const std::string& name, size_t index = 0) const {
    for (const auto& [found, value] : fields_) {
      if (found == name && index-- == 0) return value;
    }
    throw std::out_of_range(name);
  }
  Key key(const std::string& name) const { return Key(ByteView(field(name)).first<32>()); }
  keys::SecretKey secret(const std::string& name) const { return keys::SecretKey(key(name)); }

  void check(Handshake client, Handshake server) const {
    EXPECT_EQ(client.write_first(secret("init_ephemeral"), field("payload", 0)), field("ciphertext", 0));
    EXPECT_EQ(server.read_first(field("ciphertext", 0)), field("payload", 0));
    EXPECT_EQ(server.write_second(secret("resp_ephemeral"), field("payload", 1)), field("ciphertext", 1));
    EXPECT_EQ(client.read_second(field("ciphertext", 1)), field("payload", 1));
    EXPECT_EQ(as_text(client.hash()), as_text(field("handshake_hash")));

    CipherCache cache;
    const TransportKeys ours = client.split(Role::kClient);
    const TransportKeys theirs = server.split(Role::kServer);
    RecordKey senders[] = {{ours.sending, cache}, {theirs.sending, cache}};
    RecordKey receivers[] = {{theirs.receiving, cache}, {ours.receiving, cache}};
    for (size_t i = 2; i < 6; ++i) {
      Bytes message = field("payload", i);
      message.resize(message.size() + cipher::kTagSize);
      senders[i % 2].seal(message);
      EXPECT_EQ(message, field("ciphertext", i));
      ASSERT_TRUE(receivers[i % 2].open(message));
      message.resize(message.size() - cipher::kTagSize);
      EXPECT_EQ(message, field("payload", i));
    }
  }

  std::filesystem::path path_ = test::vector_path("noise/cacophony.json");
  Fields fields_;
};

TEST_F(NoiseVectors, Shared) {
  load("Noise_NNpsk0_25519_AESGCM_SHA256");
  check(Handshake::shared(field("init_prologue"), key("init_psks")),
        Handshake::shared(field("resp_prologue"), key("resp_psks")));
}

TEST_F(NoiseVectors, Public) {
  load("Noise_IK_25519_AESGCM_SHA256");
  check(Handshake::public_client(field("init_prologue"), secret("init_static"), {key("init_remote_static")}),
        Handshake::public_server(field("resp_prologue"), secret("resp_static")));
}

TEST(Noise, EveryByteOfBothMessagesIsAuthenticated) {
  const auto generate = keys::SecretKey::generate;
  const keys::SecretKey server_key = generate();
  const std::pair<Handshake, Handshake> pairs[] = {
      {Handshake::shared({}, Key()), Handshake::shared({}, Key())},
      {Handshake::public_client({}, generate(), server_key.public_key()),
       Handshake::public_server({}, server_key)}};
  for (auto [client, server] : pairs) {
    const auto refuses_damage = [](const Handshake& reader, auto read, const Bytes& message) {
      for (size_t i = 0; i < message.size(); ++i) {
        Bytes damaged = message;
        damaged[i] ^= 0x80;
        EXPECT_FALSE((Handshake(reader).*read)(damaged)) << i;
        EXPECT_FALSE((Handshake(reader).*read)(ByteView(message).first(i))) << i;
      }
    };
    const Bytes first = client.write_first(generate(), as_bytes("hi")).value_or(Bytes());
    refuses_damage(server, &Handshake::read_first, first);
    ASSERT_TRUE(server.read_first(first));
    const Bytes second = server.write_second(generate(), as_bytes("hi")).value_or(Bytes());
    refuses_damage(client, &Handshake::read_second, second);
    ASSERT_TRUE(client.read_second(second));
  }
}

TEST(Noise, AKeyOfLowOrderFailsTheHandshake) {
  const keys::SecretKey key = keys::SecretKey::generate();
  EXPECT_FALSE(Handshake::public_client({}, key, keys::PublicKey{}).write_first(key, {}));
}

// With more directions than slots, each keeps losing its expanded key to the others.
TEST(RecordKeys, ASharedCacheGivesTheSameRecordsAsPlainGcm) {
  test::Samples samples(1);
  CipherCache cache(32);
  struct Direction {
    Key key;
    uint8_t next = 0;
    std::optional<RecordKey> sealer;
  };
  std::array<Direction, 50> directions;
  for (int i = 0; i < 2000; ++i) {
    Direction& direction = directions[samples.below(directions.size())];
    if (!direction.sealer || samples.below(20) == 0) {
      direction.key = Key(ByteView(samples.bytes(32)).first<32>());
      direction.next = 0;
      direction.sealer.emplace(direction.key, cache);
    }
    const Bytes plaintext = samples.bytes(1 + samples.below(20000));
    Bytes expected(plaintext.size() + cipher::kTagSize);
    std::array<uint8_t, 12> iv{};
    iv.back() = direction.next++;
    cipher::Gcm(direction.key).seal(iv, {}, plaintext, expected);
    Bytes message = plaintext;
    message.resize(expected.size());
    direction.sealer->seal(message);
    ASSERT_TRUE(message == expected) << i;
  }
}

}  // namespace
}  // namespace gcmcrypt::tunnel
