// The header and the records. An input with the magic's first byte is a file. Any other is a list of
// injuries to a good file, which is then decrypted whole, in part, salvaged or encrypted anew.
#include "format/gcm/range.h"
#include "format/gcm/salvage.h"
#include "format/gcm/whole_file.h"
#include "keys/derive.h"
#include "sources.h"
#include "support/openssl.h"

namespace gcmcrypt::fuzz {
namespace {

using format::kChunkSize;
using format::kRecordSize;
using format::SlotType;

// Offers the passphrase unless Argon2 would be allowed to take long.
format::Keyring keyring_for(const format::Header& header) {
  format::Keyring keyring = corpus_keyring();
  const format::Slot* slot = header.find(SlotType::kPassphrase);
  if (slot == nullptr) return keyring;
  const keys::Argon2Cost cost = format::argon2_parameters_of(*slot).cost;
  const uint64_t work_kib = uint64_t{cost.passes} * cost.memory_kib;
  const bool is_costly = cost.memory_kib > 1 << 20 || work_kib > 16 << 20;
  if (work_kib > 64 && !is_costly) return keyring;
  keyring.passphrase = [is_costly]() -> keys::Passphrase& {
    require(!is_costly, "a costly passphrase slot is refused before any work");
    static keys::Passphrase passphrase(as_bytes("correct hörse"), "passphrase");
    return passphrase;
  };
  return keyring;
}

constexpr uint64_t kCorpusSendingTime = 1'700'000'000;

void check_readers(const format::UnlockedFile& unlocked) {
  size_t listed = 0;
  for (const format::FileReader& reader : unlocked.identify_readers(false)) {
    if (reader.is_listed) require_safe_to_show(keys::public_text(*reader.key));
    if (reader.is_listed)
      require(format::kind_for(*reader.key).type == reader.type, "a key of its slot's kind");
    if (reader.is_listed && reader.type == SlotType::kX25519) ++listed;
  }
  require(listed == 0 || listed == unlocked.header().count(SlotType::kX25519), "a recipient a slot");
}

// Returns whether the file opened and verified to its end.
bool decrypts(ByteView bytes, ByteView truth) {
  PiecewiseSource source(bytes, {.can_seek = true});
  io::MemorySink out;
  const auto error = failure_of({Failure::kDamaged, Failure::kWrongKey, Failure::kUsage}, [&] {
    format::Reader reader(source);
    const format::Keyring keyring = keyring_for(reader.header());
    const format::UnlockedFile unlocked(reader, keyring);
    failure_of({Failure::kDamaged}, [&] { check_readers(unlocked); });
    failure_of({Failure::kSender}, [&] {
      const auto sent = unlocked.sender();
      require(!sent || sent->time == kCorpusSendingTime, "only the corpus's own sender has a proof");
    });
    format::decrypt(unlocked, out, 1);
  });
  require(error ? is_prefix(out.content, truth) : same(out.content, truth), "only true data is released");
  return !error;
}

Bytes seal_in_slot(ByteView ikm, ByteView salt, std::string_view info, ByteView prefix, ByteView content) {
  std::array<uint8_t, 32> key{};
  keys::hkdf_sha256(ikm, salt, as_bytes(info), key);
  return test::openssl_gcm(key, Bytes(12), prefix, content);
}

// What a writer who has our key could make of these slots: an empty file that is authentic.
Bytes authentic_file_with(const std::vector<format::Slot>& slots) {
  const format::FileKey file_key;
  format::Header header(slots.size() + 1);
  Bytes body(format::kSaltSize);
  append(body,
         seal_in_slot(corpus_shared_key().bytes(), body, "gcmcrypt/v1/shared", header.prefix(), file_key));
  header.add({SlotType::kShared, body});
  for (format::Slot slot : slots) {
    if (slot.type == SlotType::kRecipients) {
      const ByteView list = ByteView(slot.body).subspan(cipher::kTagSize);
      slot.body = seal_in_slot(file_key, {}, "gcmcrypt/v1/recipients", header.prefix(), list);
    }
    if (slot.type == SlotType::kReader) {
      const auto index = big_endian(static_cast<uint16_t>(header.slots().size()));
      const ByteView listed = ByteView(slot.body).subspan(cipher::kTagSize);
      slot.body = seal_in_slot(file_key, index, "gcmcrypt/v1/reader", header.prefix(), listed);
    }
    header.add(std::move(slot));
  }
  const Bytes salt(format::kPayloadSaltSize);
  const format::PayloadKey key(file_key, salt, header);
  std::array<uint8_t, cipher::kTagSize> last_record{};
  key.cipher().seal(0, {}, last_record);
  Bytes bytes;
  for (const ByteView part : {header.bytes(), ByteView(salt), key.commitment(), ByteView(last_record)}) {
    append(bytes, part);
  }
  return bytes;
}

void check_given_file(ByteView input) {
  decrypts(input, sample_data(kCorpusDataSize));

  PiecewiseSource source(input, {.piece = 1 + input.size() % 50});
  failure_of({Failure::kDamaged}, [&] {
    format::Reader reader(source);
    if (reader.is_armored()) return;
    const format::Header& header = reader.header();
    require(is_prefix(header.bytes(), input), "the header that is authenticated is the one that was read");
    if (header.slots().size() < format::kMaxSlots) {
      require(decrypts(authentic_file_with(header.slots()), {}), "other slots do not spoil one that fits");
    }
    require(reader.measure_data() < input.size(), "the data is smaller than its file");
  });
}

format::Audience audience() {
  format::Audience readers;
  readers.add(corpus_shared_key());
  return readers;
}

// A good file, and what is left of it.
class Injured {
 public:
  explicit Injured(Choices& choices) {
    // Threads join in from 128 records on.
    const size_t kind = choices.below(256);
    const size_t full_records = kind == 255 ? 128 : kind % 4;
    data = sample_data(full_records * kChunkSize + choices.below(kChunkSize));
    PiecewiseSource source(data, {.can_seek = true});
    io::MemorySink sink;
    format::encrypt(source, sink, audience(), 1);
    bytes = good_ = Bytes(sink.content.begin(), sink.content.end());
    start_ = good_.size() - data.size() - (full_records + 1) * cipher::kTagSize;
    for (size_t count = choices.below(6); count > 0; --count) injure(choices);
  }

  bool is_whole() const { return bytes == good_; }
  bool has_whole_header() const { return is_prefix(ByteView(good_).first(start_), bytes); }
  size_t size_of(size_t number) const { return record(bytes, number).size(); }
  bool has_intact(size_t number) const {
    return size_of(number) != 0 && same(record(bytes, number), record(good_, number));
  }
  // As salvage sees it: without what follows an intact last record, unless 16 bad records come before that.
  Injured trimmed() const {
    const size_t last = data.size() / kChunkSize;
    bool is_in_reach = last < 16;
    for (size_t back = 1; back <= 16 && !is_in_reach; ++back) is_in_reach = has_intact(last - back);
    Injured copy = *this;
    if (is_in_reach && is_prefix(record(good_, last), record(bytes, last))) copy.bytes.resize(good_.size());
    return copy;
  }
  ByteView chunk(size_t number) const { return slice(data, number * kChunkSize, kChunkSize); }

  static ByteView slice(ByteView all, uint64_t start, uint64_t size) {
    return Choices(all.subspan(std::min<uint64_t>(start, all.size()))).up_to(size);
  }

  ByteView data;
  Bytes bytes;

 private:
  ByteView record(ByteView file, size_t number) const {
    return slice(file, start_ + number * kRecordSize, kRecordSize);
  }

  void injure(Choices& choices) {
    const size_t records = good_.size() / kRecordSize + 2;
    const size_t boundary = start_ + choices.below(records) * kRecordSize;
    const size_t offset = choices.flag() ? choices.below(kRecordSize) : choices.below(2 * start_) - start_;
    const size_t at = std::min(boundary + offset, bytes.size());
    const auto place = bytes.begin() + static_cast<ptrdiff_t>(at);
    const ByteView other = record(good_, choices.below(records));
    const size_t size = choices.flag() ? kRecordSize : choices.below(32);
    switch (choices.below(5)) {
      case 0:
        if (at < bytes.size()) bytes[at] ^= static_cast<uint8_t>(1 + choices.below(255));
        break;
      case 1:
        bytes.resize(at);
        break;
      case 2:
        bytes.erase(place, place + static_cast<ptrdiff_t>(std::min(size, bytes.size() - at)));
        break;
      case 3:
        bytes.insert(place, size, 0);
        break;
      default:
        bytes.insert(place, other.begin(), other.end());
    }
  }

  Bytes good_;
  size_t start_ = 0;  // of record 0
};

void check_decrypting(const Injured& injured, const format::UnlockedFile& unlocked) {
  io::MemorySink out;
  const auto error = failure_of({Failure::kDamaged}, [&] { format::decrypt(unlocked, out, 2); });
  require(!error == injured.is_whole(), "exactly the untouched file decrypts");
  size_t intact = 0;
  while (injured.has_intact(intact)) ++intact;
  const ByteView verified = Injured::slice(injured.data, 0, intact * kChunkSize);
  require(error ? is_prefix(out.content, verified) : same(out.content, injured.data),
          "nothing is released from the first bad record on");
}

void check_reencrypting(const Injured& injured, const format::UnlockedFile& unlocked) {
  io::MemorySink out;
  const auto error =
      failure_of({Failure::kDamaged}, [&] { format::reencrypt(unlocked, out, audience(), 2); });
  require(!error == injured.is_whole(), "exactly the untouched file is encrypted anew");
  require(decrypts(out.content, injured.data) == !error, "a damaged file never becomes a whole one");
}

void check_range(const Injured& injured, const format::UnlockedFile& unlocked, Choices& choices) {
  const auto choose_size = [&] {
    const uint64_t size = choices.below(130) * kChunkSize + choices.below(kChunkSize);
    const size_t kind = choices.below(4);
    return kind == 3 ? UINT64_MAX - size : kind == 2 ? size : size % (4 * kChunkSize);
  };
  const format::Range range{choose_size(), choices.flag(), choose_size()};
  const uint64_t size = injured.data.size();
  const uint64_t start = range.from_end ? size - std::min(range.start, size) : range.start;
  const ByteView wanted = Injured::slice(injured.data, start, range.length);

  io::MemorySink out;
  const auto error =
      failure_of({Failure::kDamaged}, [&] { format::decrypt_range(unlocked, range, out, "/tmp"); });
  require(!error || !injured.is_whole(), "any range of a good file decrypts");
  require(error ? is_prefix(out.content, wanted) : same(out.content, wanted), "a range is the true one");
}

void check_salvage(const Injured& injured, const format::UnlockedFile& unlocked) {
  io::MemorySink out;
  std::vector<format::Gap> gaps;
  format::salvage(unlocked, out, [&](const format::Gap& gap) { gaps.push_back(gap); });
  require(gaps.empty() == injured.is_whole(), "salvage reports any damage");

  Bytes expected;
  for (size_t number = 0; number == 0 || injured.size_of(number - 1) == kRecordSize; ++number) {
    const uint64_t at = number * kChunkSize;
    const bool reported = std::ranges::any_of(gaps, [&](const format::Gap& gap) {
      return at >= gap.start && at - gap.start < gap.size.value_or(1);
    });
    require(reported != injured.has_intact(number), "the gaps are exactly the bad records");
    if (!reported) append(expected, injured.chunk(number));
    if (reported && injured.size_of(number) == kRecordSize) expected.resize(at + kChunkSize);
  }
  require(same(out.content, expected), "salvage gives every intact record, and zeros between");
}

void check_injured_file(Choices choices) {
  const size_t operation = choices.below(4);
  const Delivery delivery = Delivery::choose(choices);
  const Injured injured(choices);
  PiecewiseSource source(injured.bytes,
                         {delivery.can_seek, std::max(delivery.piece, injured.bytes.size() / 64)});
  const auto error = failure_of({Failure::kDamaged, Failure::kWrongKey}, [&] {
    format::Reader reader(source);
    const format::UnlockedFile unlocked(reader, corpus_keyring());
    if (operation == 0) check_decrypting(injured, unlocked);
    if (operation == 1) check_reencrypting(injured, unlocked);
    if (operation == 2) check_range(injured, unlocked, choices);
    if (operation == 3) check_salvage(injured.trimmed(), unlocked);
  });
  require(!error == injured.has_whole_header(), "exactly the untouched header opens");
}

}  // namespace

void check_file(ByteView input) {
  if (as_text(input).starts_with(kMagic[0])) return check_given_file(input);
  check_injured_file(Choices(input));
}

}  // namespace gcmcrypt::fuzz
