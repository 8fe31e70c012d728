// The shared library's streams beside the bare record kernel, their memory, and what a ranged read fetches.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>

#include "cipher/record_cipher.h"
#include "support/api.h"

namespace gcmcrypt::test {
namespace {

constexpr size_t kChunk = 16 * kKiB, kRecord = kChunk + cipher::kTagSize;
constexpr size_t kRoundSize = 4 * kMiB;

int64_t discard(void*, const void*, size_t size) { return static_cast<int64_t>(size); }

size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Both sides read the same amount of memory. The kernel writes each record over the last.
void race(const gcmcrypt_keys* keys, bool encrypting, size_t write_size) {
  const Bytes data(kRoundSize, 1), file = encrypted(keys, data);
  cipher::RecordCipher records(ByteView(data).first<32>(), ByteView(data).first<12>());
  Bytes sealed(kRoundSize / kChunk * kRecord), out(kRecord);
  for (size_t i = 0; i < kRoundSize / kChunk; ++i) {
    records.seal(i, ByteView(data).first(kChunk), MutableBytes(sealed).subspan(i * kRecord, kRecord));
  }
  const auto kernel = [&] {
    for (size_t i = 0; i < kRoundSize / kChunk; ++i) {
      if (encrypting) {
        records.seal(i, ByteView(data).subspan(i * kChunk, kChunk), out);
      } else if (!records.open(i, ByteView(sealed).subspan(i * kRecord, kRecord),
                               MutableBytes(out).first(kChunk))) {
        throw std::runtime_error("a record did not open");
      }
    }
  };

  std::vector<double> speeds, ratios;
  size_t memory = 0;
  for (int round = 0; round < 301; ++round) {
    const size_t before = heap_in_use();
    Owned<gcmcrypt_stream> stream;
    const double ours = seconds([&] {
      const ByteView in = encrypting ? data : file;
      must((encrypting ? gcmcrypt_encrypt_begin : gcmcrypt_decrypt_begin)(Into(stream), keys, nullptr,
                                                                          discard, nullptr, nullptr));
      for (size_t at = 0; at < in.size(); at += write_size) {
        must(gcmcrypt_stream_update(stream.get(), &in[at], std::min(write_size, in.size() - at), nullptr));
      }
      must(gcmcrypt_stream_finish(stream.get(), nullptr));
    });
    memory = std::max(memory, heap_in_use() - before);
    speeds.push_back(kRoundSize / ours / 1e9);
    ratios.push_back(seconds(kernel) / ours);
  }
  std::printf("%s, writes of %7zu: %5.1f GB/s, %.2f of the kernel, %zu KiB\n",
              encrypting ? "encrypt" : "decrypt", write_size, median(speeds), median(ratios), memory / kKiB);
}

// A file of 10 GiB, of which only the two ends and the middle are kept.
struct HugeFile {
  static constexpr uint64_t kSize = 10 * kGiB;

  static int64_t write(void* context, const void* data, size_t size) {
    HugeFile& file = *static_cast<HugeFile*>(context);
    const uint64_t from_a_landmark = (file.size + 8 * kMiB) % (kSize / 2);
    const auto* bytes = static_cast<const uint8_t*>(data);
    if (from_a_landmark < 32 * kMiB) file.pieces[file.size].assign(bytes, bytes + size);
    file.size += size;
    return static_cast<int64_t>(size);
  }

  static int64_t read_at(void* context, uint64_t offset, void* data, size_t size) {
    HugeFile& file = *static_cast<HugeFile*>(context);
    ++file.calls;
    file.fetched += size;
    for (size_t done = 0; done < size;) {
      const auto& [start, piece] = *std::prev(file.pieces.upper_bound(offset + done));
      const size_t skip = offset + done - start;
      if (skip >= piece.size()) return -EIO;
      const size_t count = std::min(size - done, piece.size() - skip);
      std::memcpy(static_cast<uint8_t*>(data) + done, &piece[skip], count);
      done += count;
    }
    return static_cast<int64_t>(size);
  }

  std::map<uint64_t, Bytes> pieces;
  uint64_t size = 0, fetched = 0;
  unsigned calls = 0;
};

void read_the_middle(const gcmcrypt_keys* keys) {
  HugeFile file;
  const Bytes data(kMiB, 1);
  Owned<gcmcrypt_stream> stream;
  must(gcmcrypt_encrypt_begin(Into(stream), keys, nullptr, HugeFile::write, &file, nullptr));
  for (uint64_t at = 0; at < HugeFile::kSize; at += kMiB)
    must(gcmcrypt_stream_update(stream.get(), data.data(), kMiB, nullptr));
  must(gcmcrypt_stream_finish(stream.get(), nullptr));

  Owned<gcmcrypt_reader> reader;
  Bytes middle(kMiB);
  size_t got = 0;
  must(gcmcrypt_reader_open(Into(reader), keys, nullptr, HugeFile::read_at, &file, file.size, nullptr));
  must(gcmcrypt_reader_read(reader.get(), HugeFile::kSize / 2 + 1, middle.data(), kMiB, &got, nullptr));
  if (middle != data) throw std::runtime_error("the middle is wrong");
  std::printf("open 10 GiB and read 1 MiB of its middle: %.2f MiB fetched in %u calls\n",
              static_cast<double>(file.fetched) / kMiB, file.calls);
}

}  // namespace
}  // namespace gcmcrypt::test

int main() try {
  using namespace gcmcrypt;
  const auto keys = test::keys_of(test::new_key(GCMCRYPT_KEY_SHARED));
  std::printf("kernel: %s\n", gcmcrypt_kernel());
  for (const bool encrypting : {true, false}) {
    for (const size_t size : {64 * kKiB, 64 * kKiB + 1, kMiB}) test::race(keys.get(), encrypting, size);
  }
  test::read_the_middle(keys.get());
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_library: %s\n", error.what());
  return 2;
}
