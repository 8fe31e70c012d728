#include "tunnel/channel.h"

#include <algorithm>

#include "keys/pq/ml_kem.h"
#include "tunnel/resume.h"

namespace gcmcrypt::tunnel {
namespace {

bool has_valid_size(RecordType type, ByteView body) {
  switch (type) {
    case RecordType::kData:
      return !body.empty();
    case RecordType::kOpen:
      return Origin::parse(body).has_value();
    case RecordType::kAbort:
      return body.size() == 1;
    case RecordType::kKey:
      return body.size() == keys::ml_kem::kCiphertextSize;
    case RecordType::kPing:
      return body.empty() || body.size() == sizeof(EchoToken);
    case RecordType::kPong:
      return body.size() == sizeof(EchoToken);
    case RecordType::kReady:
      return body.empty() || body.size() == Ticket::kReadySize;
    case RecordType::kAck:
      return body.size() == Ack::kSize;
    case RecordType::kResume:
      return body.size() == ResumeRequest::kSize;
    case RecordType::kResumed:
      return body.size() == kResumedSize;
    default:
      return body.empty();
  }
}

}  // namespace

std::optional<Origin> Origin::parse(ByteView body) {
  if (body.empty()) return std::nullopt;
  Origin origin;
  const auto family = static_cast<Family>(body[0]);
  if (family == Family::kIpv4 || family == Family::kIpv6) origin.family = family;
  const size_t size = origin.addresses().size();
  if (body.size() < 1 + size) return std::nullopt;
  std::copy_n(body.begin() + 1, size, origin.bytes.begin());
  if (family == origin.family && body.size() >= 1 + size + sizeof port)
    origin.port = load_big_endian<uint16_t>(&body[1 + size]);
  return origin;
}

Bytes Origin::body() const {
  Bytes body(1 + addresses().size(), static_cast<uint8_t>(family));
  std::copy_n(bytes.begin(), addresses().size(), body.begin() + 1);
  if (port != 0) append(body, big_endian(port));
  return body;
}

ByteView Origin::addresses() const {
  if (family == Family::kUnknown) return {};
  return ByteView(bytes).first(family == Family::kIpv4 ? 12 : 36);
}

void Channel::seal(RecordType type, MutableBytes frame) {
  const MutableBytes message = frame.subspan(kLengthSize);
  std::copy_n(big_endian(static_cast<uint16_t>(message.size())).begin(), kLengthSize, frame.begin());
  message[0] = static_cast<uint8_t>(type);
  sending_.seal(message);
}

void Channel::replace_keys(const TransportKeys& keys) {
  sending_.replace(keys.sending);
  receiving_.replace(keys.receiving);
}

void Channel::move_to(CipherCache* cache) {
  sending_.move_to(cache);
  receiving_.move_to(cache);
}

Record Channel::open(MutableBytes message) {
  if (message.size() <= cipher::kTagSize) return {.violation = "a frame is too short"};
  if (!receiving_.open(message)) return {.violation = "a record was altered, lost, repeated or reordered"};
  if (message[0] >= kRecordTypes) return {.violation = "a record of unknown type"};
  const Record record{static_cast<RecordType>(message[0]),
                      message.subspan(1, message.size() - 1 - cipher::kTagSize)};
  if (!has_valid_size(record.type, record.body)) return {.violation = "a record of the wrong size"};
  return record;
}

}  // namespace gcmcrypt::tunnel
