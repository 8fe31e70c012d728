// Records: their layout, and how they are sealed and opened. Link and Flow know in which order they may come.
#pragma once

#include "tunnel/record_keys.h"
#include "tunnel/terms.h"

namespace gcmcrypt::tunnel {

enum class RecordType : uint8_t {
  kData,
  kOpen,
  kEnd,
  kAbort,
  kPing,
  kReady,
  kDone,
  kKey,
  kStandby,
  kPong,
  kAck,
  kBlocked,
  kResume,
  kResumed
};
inline constexpr size_t kRecordTypes = 14;

// The body of a PING that asks for an answer, and of its PONG.
using EchoToken = std::array<uint8_t, 4>;

// A frame is a 2-byte length, the type, the body and the tag.
inline constexpr size_t kLengthSize = 2;
inline constexpr size_t kBodyOffset = kLengthSize + 1;
inline constexpr size_t kFrameOverhead = kBodyOffset + cipher::kTagSize;
inline constexpr size_t kMaxFrame = kLengthSize + 65535;
inline constexpr size_t kMaxBody = kMaxFrame - kFrameOverhead;

// The body of OPEN: where the application's connection came from, and which port it asked for.
struct Origin {
  enum class Family : uint8_t { kUnknown = 0, kIpv4 = 4, kIpv6 = 6 };

  // None if the body is too short for its family.
  static std::optional<Origin> parse(ByteView body);
  Bytes body() const;
  // Both addresses and then both ports, as PROXY v2 also lays them out.
  ByteView addresses() const;

  Family family = Family::kUnknown;
  std::array<uint8_t, 36> bytes{};
  uint16_t port = 0;  // of an agent's; 0 is none. It passes only with PORTS
};

struct Record {
  RecordType type = RecordType::kData;
  ByteView body = {};
  std::string_view violation = {};  // if not empty, the protocol error; nothing else is then valid
};

inline constexpr std::string_view kOutOfPlace = "a record out of place";

class Channel {
 public:
  Channel(const TransportKeys& keys, CipherCache& cache) : Channel({keys.sending}, {keys.receiving}, cache) {}
  Channel(const SavedKey& sending, const SavedKey& receiving, CipherCache& cache)
      : sending_(sending.key, cache, sending.number), receiving_(receiving.key, cache, receiving.number) {}

  // Completes a frame whose body is in place.
  void seal(RecordType type, MutableBytes frame);
  // Decrypts in place a frame without its length. Do not call it again after a violation.
  Record open(MutableBytes message);
  // After KEY. Both directions number their records from 0 again.
  void replace_keys(const TransportKeys& keys);
  void rekey_sending() { sending_.rekey(); }
  void rekey_receiving() { receiving_.rekey(); }
  void move_to(CipherCache* cache);

  const RecordKey& sending() const { return sending_; }
  const RecordKey& receiving() const { return receiving_; }

 private:
  RecordKey sending_;
  RecordKey receiving_;
};

}  // namespace gcmcrypt::tunnel
