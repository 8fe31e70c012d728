// The streams that are pushed, and random access, against the pipeline.
#include "format/gcm/stream.h"

#include <gtest/gtest.h>

#include <thread>

#include "format/gcm/range.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::format {
namespace {

class SeekableSource : public io::MemorySource {
 public:
  explicit SeekableSource(ByteView bytes) : MemorySource(bytes, "input"), bytes_(bytes) {}

  std::optional<uint64_t> size() const override { return bytes_.size(); }
  size_t read_at(uint64_t position, MutableBytes buffer) const override {
    ++fetches;
    ByteView rest = bytes_.subspan(std::min<uint64_t>(position, bytes_.size()));
    return io::move_front(rest, buffer);
  }

  mutable std::atomic<size_t> fetches = 0;

 private:
  ByteView bytes_;
};

template <class Action>
std::optional<Failure> failure_of(Action action) try {
  action();
  return std::nullopt;
} catch (const Error& error) {
  return error.failure();
}

template <class Stream>
void push(Stream& stream, ByteView bytes, size_t piece) {
  for (size_t at = 0; at < bytes.size(); at += piece)
    stream.update(bytes.subspan(at, std::min(piece, bytes.size() - at)));
  stream.finish();
}

class Streams : public testing::Test {
 protected:
  Streams() {
    const auto key = keys::AnyKey::generate(keys::kSharedKey);
    audience.add(key);
    keyring.add(key);
  }

  static SecretBytes data_of(size_t size) {
    SecretBytes data(size);
    for (size_t i = 0; i < size; ++i) data[i] = static_cast<uint8_t>(i % 251);
    return data;
  }

  SecretBytes encrypted(ByteView data, const WriteOptions& options = {}) const {
    io::MemorySource source(data, "input");
    io::MemorySink out;
    encrypt(source, out, audience, 1, options);
    return out.content;
  }

  SecretBytes decrypted(ByteView file) const {
    io::MemorySource source(file, "input");
    Reader reader(source);
    io::MemorySink out;
    decrypt(UnlockedFile(reader, keyring), out, 1);
    return out.content;
  }

  Audience audience;
  Keyring keyring;
};

TEST_F(Streams, PushingAndThePipelineReadEachOther) {
  for (const size_t size : {size_t{0}, kChunkSize - 1, kChunkSize, 9 * kChunkSize + 1}) {
    const SecretBytes data = data_of(size);
    for (const size_t piece : {size_t{29}, kChunkSize, kRecordSize + 1, kMiB}) {
      for (const bool armor : {false, true}) {
        io::MemorySink file;
        Encryptor encryptor(file, audience, {.armor = armor}, "input");
        push(encryptor, data, piece);
        ASSERT_EQ(decrypted(file.content), data);

        io::MemorySink out;
        Decryptor decryptor(out, keyring, "input");
        push(decryptor, encrypted(data, {.armor = armor}), piece);
        ASSERT_EQ(out.content, data);
      }
    }
  }
}

TEST_F(Streams, ArmorInUtf16MayArriveByteByByte) {
  const SecretBytes data = data_of(100);
  // A byte order mark, a horse, half of another, and a line end.
  Bytes text{0xff, 0xfe, 0x3d, 0xd8, 0x0e, 0xdc, 0x3d, 0xd8, '\n', 0};
  for (const uint8_t character : encrypted(data, {.armor = true})) append(text, Bytes{character, 0});
  text.push_back('\n');
  io::MemorySink out;
  Decryptor decryptor(out, keyring, "input");
  push(decryptor, text, 1);
  EXPECT_EQ(out.content, data);
  EXPECT_EQ(decrypted(text), data);
}

TEST_F(Streams, EveryCutIsDamage) {
  for (const bool armor : {false, true}) {
    const SecretBytes file = encrypted(data_of(10), {.armor = armor});
    for (size_t size = 0; size < file.size() - (armor ? 1 : 0); ++size) {
      io::MemorySink out;
      Decryptor decryptor(out, keyring, "input");
      ASSERT_EQ(failure_of([&] { push(decryptor, ByteView(file).first(size), 7); }), Failure::kDamaged)
          << size;
      ASSERT_TRUE(out.content.empty());
    }
  }
}

TEST_F(Streams, AStreamThatFailedOrFinishedTakesNoMore) {
  SecretBytes file = encrypted(data_of(2 * kChunkSize));
  file[200] ^= 1;
  io::MemorySink out;
  Decryptor decryptor(out, keyring, "input");
  EXPECT_EQ(failure_of([&] { decryptor.update(file); }), Failure::kDamaged);
  EXPECT_EQ(failure_of([&] { decryptor.finish(); }), Failure::kUsage);
  EXPECT_TRUE(out.content.empty());

  Encryptor encryptor(out, audience, {}, "input");
  encryptor.update(data_of(kChunkSize));
  EXPECT_EQ(failure_of([&] { decrypted(out.content); }), Failure::kDamaged);
  encryptor.finish();
  EXPECT_EQ(failure_of([&] { encryptor.update(file); }), Failure::kUsage);
}

TEST_F(Streams, FillerReachesTheSizeIfOneSlotCan) {
  const size_t plain = audience.seal({}).bytes().size();
  const auto size_for = [&](size_t wanted) { return audience.seal({}, wanted).bytes().size(); };
  EXPECT_EQ(size_for(plain), plain);
  EXPECT_EQ(size_for(plain + 1), plain + 3);
  EXPECT_EQ(size_for(plain + 65538), plain + 65538);
  EXPECT_EQ(size_for(plain + 65539), plain);
  EXPECT_EQ(decrypted(encrypted(data_of(5), {.min_header_size = 1000})), data_of(5));
}

TEST_F(Streams, ThreadsShareRandomAccess) {
  const SecretBytes data = data_of(kMiB + 3 * kChunkSize);
  SecretBytes file = encrypted(data);
  SeekableSource source(file);
  Reader reader(source);
  const UnlockedFile unlocked(reader, keyring);
  const RandomAccess access(unlocked);
  ASSERT_EQ(access.size(), data.size());

  const auto read_from = [&](size_t offset) {
    SecretBytes part(kMiB);
    part.resize(access.read(offset, part));
    EXPECT_TRUE(
        std::ranges::equal(part, ByteView(data).subspan(offset, std::min(kMiB, data.size() - offset))));
  };
  source.fetches = 0;
  std::vector<std::jthread> threads;
  for (const size_t offset : {size_t{1}, kChunkSize, kMiB + 5, data.size()})
    threads.emplace_back(read_from, offset);
  threads.clear();
  EXPECT_EQ(source.fetches, 3U);

  file.back() ^= 1;
  EXPECT_EQ(failure_of([&] { RandomAccess{unlocked}; }), Failure::kDamaged);
}

}  // namespace
}  // namespace gcmcrypt::format
