#include "cipher/speed.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "cipher/cbc.h"
#include "cipher/record_cipher.h"

namespace gcmcrypt::cipher {
namespace {

using kernels::Kernel;

constexpr std::array<uint8_t, 32> kKey{1};
constexpr std::array<uint8_t, 12> kBaseIv{};
constexpr double kRoundSeconds = 0.01;

// Text that starts on a cache line, so that a figure does not depend on its alignment.
class Buffer {
 public:
  explicit Buffer(size_t size) : lines_(size / sizeof(Line) + 1), size_(size) {}
  MutableBytes bytes() { return {reinterpret_cast<uint8_t*>(lines_.data()), size_}; }

 private:
  struct alignas(64) Line {
    uint8_t bytes[64];
  };
  std::vector<Line> lines_;
  size_t size_;
};

double median_speed(size_t rounds, size_t bytes_per_call, auto call) {
  using Clock = std::chrono::steady_clock;
  const size_t calls_per_look = 64 * kKiB / std::max(bytes_per_call, size_t{256}) + 1;
  std::vector<double> speeds;
  while (speeds.size() < rounds) {
    const Clock::time_point start = Clock::now();
    size_t calls = 0;
    double seconds = 0;
    for (; seconds < kRoundSeconds; calls += calls_per_look) {
      for (size_t i = 0; i < calls_per_look; ++i) call();
      seconds = std::chrono::duration<double>(Clock::now() - start).count();
    }
    speeds.push_back(static_cast<double>(calls * bytes_per_call) / seconds / 1e9);
  }
  std::ranges::sort(speeds);
  return speeds[rounds / 2];
}

double time_seal(const Kernel& kernel, size_t size, size_t rounds) {
  RecordCipher cipher(kKey, kBaseIv, kernel);
  Buffer buffer(size + kTagSize);
  const MutableBytes sealed = buffer.bytes();
  uint64_t number = 0;
  return median_speed(rounds, size, [&] { cipher.seal(number++, sealed.first(size), sealed); });
}

double time_open(const Kernel& kernel, size_t size, size_t rounds) {
  RecordCipher cipher(kKey, kBaseIv, kernel);
  Buffer input(size + kTagSize), output(size);
  const MutableBytes sealed = input.bytes(), tag = sealed.last(kTagSize);
  cipher.seal(0, output.bytes(), sealed);

  // One ciphertext is valid under every number, given the right tag: its tags differ as empty records' do.
  std::vector<Block> tags(512);
  for (size_t number = 0; number < tags.size(); ++number) cipher.seal(number, {}, tags[number]);
  const Block first = tags[0];
  for (Block& each : tags) {
    for (size_t i = 0; i < kTagSize; ++i) each[i] = each[i] ^ first[i] ^ tag[i];
  }

  uint64_t number = 0;
  return median_speed(rounds, size, [&] {
    std::copy_n(tags[number].begin(), kTagSize, tag.begin());
    if (!cipher.open(number, sealed, output.bytes())) {
      throw Error(Failure::kSystem, "kernel " + std::string(kernel.name) + ": cannot open its own record");
    }
    if (++number == tags.size()) number = 0;
  });
}

double time_ghash(const Kernel& kernel, size_t size, size_t rounds) {
  kernels::HashKey key;
  Block state{1};
  kernel.expand_hash_key(key, state);
  Buffer text(size);
  return median_speed(rounds, size, [&] { kernel.ghash(key, state, text.bytes()); });
}

double time_ctr(const Kernel& kernel, size_t size, size_t rounds) {
  kernels::AesKey key;
  kernel.expand_encryption_key(key, kKey);
  Block counter{};
  counter.back() = 2;  // where GCM starts
  Buffer buffer(size);
  uint8_t* text = buffer.bytes().data();
  return median_speed(rounds, size, [&] { kernel.ctr(key, counter, text, text, size); });
}

size_t whole_blocks(size_t size) { return (size + kBlockSize - 1) / kBlockSize * kBlockSize; }

template <class Key, auto kMethod>
double time_cbc(const Kernel& kernel, size_t size, size_t rounds) {
  const Key key(kKey, kernel);
  Block chain{};
  Buffer buffer(whole_blocks(size));
  const MutableBytes text = buffer.bytes();
  return median_speed(rounds, text.size(), [&] { (key.*kMethod)(chain, text, text); });
}

double time_cbc_encrypt_multi(const Kernel& kernel, size_t size, size_t rounds) {
  const std::vector<CbcEncryptionKey> keys(kernel.cbc_lanes, CbcEncryptionKey(kKey, kernel));
  std::vector<Buffer> buffers(keys.size(), Buffer(whole_blocks(size)));
  std::vector<CbcStream> streams;
  streams.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i)
    streams.push_back({&keys[i], {}, buffers[i].bytes(), buffers[i].bytes()});
  return median_speed(rounds, keys.size() * whole_blocks(size), [&] { cbc_encrypt_streams(streams); });
}

// In the order of kOperations.
constexpr std::array kTimers = {time_seal,
                                time_open,
                                time_ghash,
                                time_ctr,
                                time_cbc<CbcEncryptionKey, &CbcEncryptionKey::encrypt>,
                                time_cbc_encrypt_multi,
                                time_cbc<CbcDecryptionKey, &CbcDecryptionKey::decrypt>};
static_assert(kTimers.size() == kOperations.size());

}  // namespace

double measure_speed(const Kernel& kernel, std::string_view operation, size_t bytes) {
  const auto* found = std::ranges::find(kOperations, operation);
  if (found == kOperations.end()) throw Error(Failure::kUsage, "no such operation to time");
  if (bytes == 0) throw Error(Failure::kUsage, "the size to time must be at least 1 byte");
  const auto timer = kTimers[static_cast<size_t>(found - kOperations.begin())];

  // A first round warms the core up, and shows how much one round can take.
  constexpr size_t kSafeSize = 16 * kKiB;
  const double per_round = timer(kernel, std::min(bytes, kSafeSize), 1) * 1e9 * kRoundSeconds;
  const size_t streams = timer == time_cbc_encrypt_multi ? kernel.cbc_lanes : 1;
  const size_t limit = std::min(static_cast<size_t>(per_round), 32 * kMiB) / streams;
  return timer(kernel, std::min(bytes, std::max(limit, kSafeSize)), 13);
}

}  // namespace gcmcrypt::cipher
