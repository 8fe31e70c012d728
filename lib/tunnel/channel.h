// Records: their layout, and the order in which they may come.
#pragma once

#include <bitset>

#include "tunnel/record_keys.h"
#include "tunnel/terms.h"

namespace gcmcrypt::tunnel {

enum class RecordType : uint8_t { kData, kOpen, kEnd, kAbort, kPing, kReady, kDone, kKey, kStandby };
inline constexpr size_t kRecordTypes = 9;

// A frame is a 2-byte length, the type, the body and the tag.
inline constexpr size_t kLengthSize = 2;
inline constexpr size_t kBodyOffset = kLengthSize + 1;
inline constexpr size_t kFrameOverhead = kBodyOffset + cipher::kTagSize;
inline constexpr size_t kMaxFrame = kLengthSize + 65535;
inline constexpr size_t kMaxBody = kMaxFrame - kFrameOverhead;

// The body of OPEN: where the application's connection came from.
struct Origin {
  enum class Family : uint8_t { kUnknown = 0, kIpv4 = 4, kIpv6 = 6 };

  // None if the body is too short for its family.
  static std::optional<Origin> parse(ByteView body);
  Bytes body() const;
  // Both addresses and then both ports, as PROXY v2 also lays them out.
  ByteView addresses() const;

  Family family = Family::kUnknown;
  std::array<uint8_t, 36> bytes{};
};

struct Record {
  RecordType type = RecordType::kData;
  ByteView body = {};
  std::string_view violation = {};  // if not empty, the protocol error; nothing else is then valid
};

class Channel {
 public:
  Channel(Role role, const TransportKeys& keys, CipherCache& cache, Features features = {})
      : role_(role), features_(features), sending_(keys.sending, cache), receiving_(keys.receiving, cache) {}

  // Completes a frame whose body is in place.
  void seal(RecordType type, MutableBytes frame);
  // Decrypts in place a frame without its length. After one violation every record is one.
  Record open(MutableBytes message);
  // After KEY. Both directions number their records from 0 again.
  void replace_keys(const TransportKeys& keys);
  // Loads only into a new one, of the same role and features.
  void archive(Archive& archive);

  bool sent(RecordType type) const { return sent_[static_cast<size_t>(type)]; }
  bool received(RecordType type) const { return received_[static_cast<size_t>(type)]; }

 private:
  Record decrypt(MutableBytes message);
  bool is_in_place(RecordType type) const;

  Role role_;
  Features features_;
  RecordKey sending_;
  RecordKey receiving_;
  std::bitset<kRecordTypes> sent_;
  std::bitset<kRecordTypes> received_;
  bool failed_ = false;
};

}  // namespace gcmcrypt::tunnel
