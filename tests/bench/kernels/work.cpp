#include "work.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "support/openssl.h"
#include "support/samples.h"

namespace workload {
namespace {

using namespace gcmcrypt;

constexpr size_t kPage = 4096;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

Work::Work(const Shape& shape)
    : Shape(shape), ivs_(kRecords), tags_(kRecords), stride_(round_up(size + 16, alignment)) {
  test::Samples samples(1);
  keys_ = samples.bytes(32 * streams);
  aad_ = samples.bytes(aad_size);

  const size_t half = round_up(streams * stride_, kPage) + kPage;
  memory_ = samples.bytes(2 * half + kPage);
  out_ = out_page_ = memory_.data() + -reinterpret_cast<uintptr_t>(memory_.data()) % kPage;
  in_ = out_page_ + half;

  for (uint64_t number = 0; number < kRecords; ++number) {
    std::ranges::copy(big_endian(number), ivs_[number].begin() + 4);
    if (mode != Mode::kOpen) continue;
    const ByteView iv(gcm_iv(number), iv_size);
    const Bytes plaintext = test::openssl_gcm(key(), iv, aad_, {in_, size});
    tags_[number] =
        test::to_block(ByteView(test::openssl_gcm(key(), iv, aad_, {plaintext.data(), size})).last(16));
  }
}

void Work::start_round(size_t round) {
  round_ = round;
  out_ = out_page_ + round * alignment % kPage;
}

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(std::string(what) + " failed");
}

}  // namespace workload
