// Streams and readers under bad arguments, bad callbacks and damaged files.
#include <climits>
#include <functional>

#include "fixture.h"

namespace gcmcrypt::test {
namespace {

// A callback that works a number of times, and then misbehaves.
struct Faulty {
  static int64_t write(void* context, const void* data, size_t size) {
    Faulty& self = *static_cast<Faulty*>(context);
    return self.good_calls-- > 0 ? append_to(&self.bytes, data, size)
                                 : self.answer(static_cast<int64_t>(size));
  }
  static int64_t read_at(void* context, uint64_t offset, void* data, size_t size) {
    Faulty& self = *static_cast<Faulty*>(context);
    return self.good_calls-- > 0 ? read_from(&self.bytes, offset, data, size)
                                 : self.answer(static_cast<int64_t>(size));
  }

  int good_calls;
  std::function<int64_t(int64_t size)> answer;
  Bytes bytes{};
};

const std::pair<std::function<int64_t(int64_t)>, const char*> kFaults[] = {
    {[](int64_t) { return -ENOSPC; }, "callback failed: No space left"},
    {[](int64_t) { return 0; }, "callback returned 0 instead of"},
    {[](int64_t size) { return size - 1; }, "instead of"},
    {[](int64_t size) { return size + 1; }, "instead of"},
    {[](int64_t) { return INT64_MIN; }, "returned -9223372036854775808"},
    {[](int64_t) -> int64_t { throw 1; }, "exception"},
};

TEST_F(Api, StreamsRefuseNullPointers) {
  for (const auto function : {gcmcrypt_encrypt_begin, gcmcrypt_decrypt_begin}) {
    auto* made = reinterpret_cast<gcmcrypt_stream*>(this);
    EXPECT_TRUE(refused(function(nullptr, keys.get(), nullptr, append_to, &out, &error), "stream is NULL"));
    EXPECT_TRUE(refused(function(&made, nullptr, nullptr, append_to, &out, &error), "keys is NULL"));
    EXPECT_EQ(made, nullptr);
    EXPECT_TRUE(refused(begin(function, nullptr, nullptr), "write is NULL"));
  }
  EXPECT_TRUE(refused(update(data), "stream is NULL"));
  EXPECT_TRUE(refused(finish(), "stream is NULL"));
  EXPECT_EQ(gcmcrypt_stream_finish(nullptr, nullptr), GCMCRYPT_E_USAGE);
  EXPECT_TRUE(out.empty());
  gcmcrypt_stream_free(nullptr);
}

TEST_F(Api, ARefusedUpdateFailsTheStreamSinceItsDataIsLost) {
  for (const size_t size : {size_t{1}, SIZE_MAX}) {
    Bytes written;
    must(begin(gcmcrypt_encrypt_begin, append_to, &written));
    EXPECT_EQ(gcmcrypt_stream_update(stream.get(), nullptr, 0, &error), GCMCRYPT_OK);
    EXPECT_TRUE(
        refused(gcmcrypt_stream_update(stream.get(), size == 1 ? nullptr : this, size, &error), "data"));
    EXPECT_TRUE(refused(update(data), "data"));
    EXPECT_TRUE(refused(finish(), "data"));
    EXPECT_EQ(decrypt(written), GCMCRYPT_E_DAMAGED);
  }
}

TEST_F(Api, AFinishedStreamTakesNoMore) {
  for (const bool again : {false, true}) {
    Bytes written;
    must(begin(gcmcrypt_encrypt_begin, append_to, &written));
    must(finish());
    EXPECT_TRUE(refused(again ? finish() : update(data), "already finished"));
    EXPECT_EQ(decrypt(written), GCMCRYPT_OK);
  }
}

TEST_F(Api, AnUnfinishedStreamIsNoValidFile) {
  for (const unsigned flags : {0U, unsigned{GCMCRYPT_ARMOR}}) {
    must(gcmcrypt_options_set_flags(options.get(), flags, &error));
    for (const size_t size : {size_t{0}, size_t{1}, kChunk - 1, kChunk, kChunk + 1, 4 * kChunk}) {
      Bytes written;
      must(begin(gcmcrypt_encrypt_begin, append_to, &written));
      must(update(ByteView(data).first(size)));
      stream.reset();
      EXPECT_EQ(decrypt(written), GCMCRYPT_E_DAMAGED) << size;
    }
  }
}

TEST_F(Api, AWriteCallbackThatFailsOrLiesAtAnyCallFailsTheStreamForGood) {
  for (const auto& [answer, words] : kFaults) {
    for (const bool encrypting : {true, false}) {
      for (int calls = 0;; ++calls) {
        Faulty sink{calls, answer};
        const ByteView in = encrypting ? data : file;
        auto status =
            begin(encrypting ? gcmcrypt_encrypt_begin : gcmcrypt_decrypt_begin, Faulty::write, &sink);
        if (status == GCMCRYPT_OK) status = update(in);
        if (status == GCMCRYPT_OK) status = finish();
        if (sink.good_calls >= 0) {
          EXPECT_EQ(status, GCMCRYPT_OK);
          EXPECT_GT(calls, 1);
          break;
        }
        EXPECT_EQ(error.system_errno, words == kFaults[0].second ? ENOSPC : 0);
        ASSERT_TRUE(fails(status, GCMCRYPT_E_SYSTEM, words));
        if (stream) {
          EXPECT_TRUE(fails(update(in), GCMCRYPT_E_SYSTEM, words));
          EXPECT_TRUE(fails(finish(), GCMCRYPT_E_SYSTEM, words));
        }
        EXPECT_EQ(sink.good_calls, -1) << "it was called again";
        EXPECT_TRUE(!encrypting || decrypt(sink.bytes) == GCMCRYPT_E_DAMAGED);
      }
    }
  }
}

TEST_F(Api, ACallbackCannotCallItsOwnStream) {
  Faulty sink{INT_MAX, [&](int64_t size) {
                EXPECT_TRUE(refused(finish(), "from its own callback"));
                return size;
              }};
  must(begin(gcmcrypt_encrypt_begin, Faulty::write, &sink));
  sink.good_calls = 0;
  EXPECT_TRUE(refused(update(data), "from its own callback"));
  EXPECT_EQ(sink.good_calls, -1);
}

TEST_F(Api, DamageReleasesOnlyTheRecordsBeforeIt) {
  const size_t start = file.size() - data.size() - 6 * 16;
  for (size_t record = 0; record < 6; ++record) {
    Bytes damaged = file;
    damaged[start + record * kRecord + 50] ^= 1;
    for (const ByteView in : {ByteView(damaged), ByteView(file).first(start + record * kRecord)}) {
      EXPECT_TRUE(fails(decrypt(in), GCMCRYPT_E_DAMAGED, "the encrypted file: "));
      EXPECT_LE(out.size(), record * kChunk);
      EXPECT_TRUE(as_text(data).starts_with(as_text(out)));
    }
  }
  file.push_back(0);
  EXPECT_EQ(decrypt(file), GCMCRYPT_E_DAMAGED);
  EXPECT_EQ(decrypt({}), GCMCRYPT_E_DAMAGED);
  EXPECT_EQ(decrypt(data), GCMCRYPT_E_DAMAGED);
}

TEST_F(Api, AWrongKeyIsItsOwnStatus) {
  keys = keys_of(new_key());
  EXPECT_TRUE(fails(decrypt(file), GCMCRYPT_E_WRONG_KEY, "the encrypted file: "));
  EXPECT_TRUE(fails(open(file), GCMCRYPT_E_WRONG_KEY, "the encrypted file: "));
  EXPECT_EQ(reader, nullptr);
}

TEST_F(Api, ReadersRefuseBadArguments) {
  const auto open_with = [&](gcmcrypt_reader** made, gcmcrypt_keys* set, gcmcrypt_read_at_fn read_at,
                             uint64_t size) {
    return gcmcrypt_reader_open(made, set, nullptr, read_at, &file, size, &error);
  };
  EXPECT_TRUE(refused(open_with(nullptr, keys.get(), read_from, 1), "reader is NULL"));
  EXPECT_TRUE(refused(open_with(Into(reader), nullptr, read_from, 1), "keys is NULL"));
  EXPECT_TRUE(refused(open_with(Into(reader), keys.get(), nullptr, 1), "read_at is NULL"));
  EXPECT_TRUE(refused(open_with(Into(reader), keys.get(), read_from, UINT64_MAX), "file_size"));
  EXPECT_EQ(gcmcrypt_reader_size(nullptr), 0);
  gcmcrypt_reader_free(nullptr);

  size_t got = 1;
  uint8_t byte = 0;
  EXPECT_TRUE(refused(gcmcrypt_reader_read(nullptr, 0, &byte, 1, &got, &error), "reader is NULL"));
  EXPECT_EQ(got, 0);
  must(open(file));
  EXPECT_TRUE(refused(gcmcrypt_reader_read(reader.get(), 0, nullptr, 1, &got, &error), "data is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_reader_read(reader.get(), 0, &byte, 1, nullptr, &error), "got is NULL"));
  for (const uint64_t offset : {uint64_t{data.size()}, uint64_t{data.size()} + kChunk, UINT64_MAX}) {
    got = 1;
    EXPECT_EQ(gcmcrypt_reader_read(reader.get(), offset, &byte, 1, &got, &error), GCMCRYPT_OK);
    EXPECT_EQ(got, 0);
  }
}

TEST_F(Api, AReaderRefusesArmorAndAnyWrongFileSize) {
  for (const size_t less : {size_t{1}, size_t{116}, 116 + kRecord, file.size() - 5, file.size()}) {
    Bytes cut(file.data(), file.data() + file.size() - less);
    EXPECT_TRUE(fails(open(cut), GCMCRYPT_E_DAMAGED, "the encrypted file: ")) << less;
  }
  file.push_back(0);
  EXPECT_EQ(open(file), GCMCRYPT_E_DAMAGED);
  must(gcmcrypt_options_set_flags(options.get(), GCMCRYPT_ARMOR, &error));
  file = encrypted(keys.get(), data, options.get());
  EXPECT_TRUE(refused(open(file), "armor"));
}

TEST_F(Api, AFailedReadLeavesNoUnverifiedByteAndTheReaderUsable) {
  file[file.size() - 3 * kRecord] ^= 1;  // in record 2
  must(open(file));
  for (const size_t offset : {size_t{0}, 2 * kChunk + 10}) {
    out.assign(data.size() - offset, 0);
    size_t got = 1;
    EXPECT_TRUE(fails(gcmcrypt_reader_read(reader.get(), offset, out.data(), out.size(), &got, &error),
                      GCMCRYPT_E_DAMAGED, "the encrypted file: "));
    EXPECT_EQ(got, 0);
    for (size_t at = std::max(offset, 2 * kChunk); at < 3 * kChunk; ++at) ASSERT_EQ(out[at - offset], 0);
    must(gcmcrypt_reader_read(reader.get(), 3 * kChunk, out.data(), 9, &got, &error));
    EXPECT_EQ(as_text(out).substr(0, got), as_text(data).substr(3 * kChunk, 9));
  }
}

TEST_F(Api, AReadCallbackThatFailsOrLiesFailsThatCall) {
  out.resize(data.size());
  size_t got = 0;
  const auto read_all = [&](Faulty& source) {
    const auto status = gcmcrypt_reader_open(Into(reader), keys.get(), nullptr, Faulty::read_at, &source,
                                             file.size(), &error);
    return status != GCMCRYPT_OK
               ? status
               : gcmcrypt_reader_read(reader.get(), 0, out.data(), out.size(), &got, &error);
  };
  for (int calls = 0; calls < 3; ++calls) {
    for (const auto& [answer, words] : kFaults) {
      Faulty source{calls, answer, file};
      EXPECT_TRUE(fails(read_all(source), GCMCRYPT_E_SYSTEM, words));
    }
  }
}

TEST_F(Api, ReadingAMegabyteFetchesLittleMore) {
  struct Counted {
    Bytes file;
    size_t calls = 0, bytes = 0;
  } source{encrypted(keys.get(), Bytes(8 * kMiB))};
  const auto read_at = [](void* context, uint64_t offset, void* to, size_t size) {
    Counted& self = *static_cast<Counted*>(context);
    ++self.calls;
    self.bytes += size;
    return read_from(&self.file, offset, to, size);
  };
  must(gcmcrypt_reader_open(Into(reader), keys.get(), nullptr, read_at, &source, source.file.size(), &error));
  EXPECT_LE(std::exchange(source.calls, 0), 2);
  out.resize(kMiB);
  size_t got = 0;
  must(gcmcrypt_reader_read(reader.get(), 3 * kMiB + 1, out.data(), out.size(), &got, &error));
  EXPECT_EQ(got, kMiB);
  EXPECT_LE(source.calls, 2);
  EXPECT_LT(source.bytes, 1300 * kKiB);
}

}  // namespace
}  // namespace gcmcrypt::test
