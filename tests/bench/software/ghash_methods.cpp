#include "ghash_methods.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/dispatch.h"

namespace gcmcrypt::test {
namespace {

using kernels::Block;
using kernels::kBlockSize;

// A block in a vector register, in memory's byte order.
using Vector [[gnu::vector_size(16)]] = uint32_t;

Vector load(const uint8_t* block) {
  Vector vector;
  std::memcpy(&vector, block, kBlockSize);
  return vector;
}

// A field element with x^0 in the top bit.
struct Element {
  uint64_t high = 0, low = 0;

  static Element from(const uint8_t* block) {
    return {load_big_endian<uint64_t>(block), load_big_endian<uint64_t>(block + 8)};
  }
  Block block() const { return std::bit_cast<Block>(std::array{big_endian(high), big_endian(low)}); }
  Element times_x() const { return {high >> 1 ^ (-(low & 1) & uint64_t{0xe1} << 56), low >> 1 | high << 63}; }
  Element operator^(Element other) const { return {high ^ other.high, low ^ other.low}; }
};

// Shift and add, with masks in place of the thesis's branches.
Element operator*(Element a, Element b) {
  Element product;
  for (uint64_t bits : {a.high, a.low}) {
    for (int i = 0; i < 64; ++i, bits <<= 1, b = b.times_x()) {
      const uint64_t mask = -(bits >> 63);
      product = product ^ Element { b.high &mask, b.low &mask };
    }
  }
  return product;
}

class BitSerial : public Ghash {
 public:
  explicit BitSerial(const Block& h) : h_(Element::from(h.data())) {}

  void absorb(Block& state, ByteView blocks) override {
    Element sum = Element::from(state.data());
    for (size_t at = 0; at < blocks.size(); at += kBlockSize) sum = (sum ^ Element::from(&blocks[at])) * h_;
    state = sum.block();
  }

 private:
  Element h_;
};

// H x^i for each i: 2 KiB.
std::array<Vector, 128> multiples_of(const Block& h) {
  std::array<Vector, 128> multiples;
  Element multiple = Element::from(h.data());
  for (Vector& entry : multiples) {
    entry = std::bit_cast<Vector>(multiple.block());
    multiple = multiple.times_x();
  }
  return multiples;
}

// Käsper and Schwabe, section 5.2: each bit of the block selects a multiple of H by a mask, and one
// comparison makes the masks of four bits.
class KasperSchwabe : public Ghash {
 public:
  explicit KasperSchwabe(const Block& h) : multiples_(multiples_of(h)) {
    for (size_t i = 0; i < 32; ++i) {
      Block bits{};
      for (size_t word = 0; word < 4; ++word) bits[4 * word + i / 8] = static_cast<uint8_t>(0x80 >> i % 8);
      bit_of_each_word_[i] = std::bit_cast<Vector>(bits);
    }
  }

  void absorb(Block& state, ByteView blocks) override {
    auto sum = std::bit_cast<Vector>(state);
    for (size_t at = 0; at < blocks.size(); at += kBlockSize) {
      const Vector block = sum ^ load(&blocks[at]);
      Vector parts[4] = {};
#pragma GCC unroll 4
      for (size_t i = 0; i < 32; ++i) {
        const auto masks = std::bit_cast<Vector>((block & bit_of_each_word_[i]) == bit_of_each_word_[i]);
        parts[0] ^= __builtin_shufflevector(masks, masks, 0, 0, 0, 0) & multiples_[i];
        parts[1] ^= __builtin_shufflevector(masks, masks, 1, 1, 1, 1) & multiples_[32 + i];
        parts[2] ^= __builtin_shufflevector(masks, masks, 2, 2, 2, 2) & multiples_[64 + i];
        parts[3] ^= __builtin_shufflevector(masks, masks, 3, 3, 3, 3) & multiples_[96 + i];
      }
      sum = parts[0] ^ parts[1] ^ parts[2] ^ parts[3];
    }
    state = std::bit_cast<Block>(sum);
  }

 private:
  std::array<Vector, 128> multiples_;
  Vector bit_of_each_word_[32];
};

// Käsper and Schwabe, section 5.1: a table for each four bits of the block, 8 KiB in all.
class Tables : public Ghash {
 public:
  explicit Tables(const Block& h) {
    const auto multiples = multiples_of(h);
    for (size_t i = 0; i < 128; ++i) {
      for (size_t nibble = 0; nibble < 16; ++nibble) {
        if ((nibble & 8U >> i % 4) != 0) tables_[i / 4][nibble] ^= multiples[i];
      }
    }
  }

  void absorb(Block& state, ByteView blocks) override {
    auto sum = std::bit_cast<Vector>(state);
    for (size_t at = 0; at < blocks.size(); at += kBlockSize) {
      const auto bytes = std::bit_cast<Block>(sum ^ load(&blocks[at]));
      sum = Vector{};
#pragma GCC unroll 16
      for (size_t i = 0; i < kBlockSize; ++i) {
        sum ^= tables_[2 * i][bytes[i] >> 4] ^ tables_[2 * i + 1][bytes[i] & 15];
      }
    }
    state = std::bit_cast<Block>(sum);
  }

 private:
  Vector tables_[32][16] = {};
};

// H is a root of its characteristic polynomial, whose coefficients are bits. So the message, read as a
// polynomial in H, can be divided by it with XORs alone, and only the remainder needs multiplying.
class Characteristic : public Ghash {
 public:
  Characteristic(std::unique_ptr<Ghash> remainder, const Block& h)
      : remainder_(std::move(remainder)), h_(Element::from(h.data())) {}

  void absorb(Block& state, ByteView blocks) override {
    const size_t count = blocks.size() / kBlockSize;
    if (count <= kDegree) return remainder_->absorb(state, blocks);
    if (masks_.empty()) find_polynomial();

    work_.resize(count);
    std::memcpy(work_.data(), blocks.data(), blocks.size());
    work_[0] ^= std::bit_cast<Vector>(state);
    const size_t quotient = count - kDegree;
    size_t done = 0;
    for (; done + kTogether <= quotient; done += kTogether) divide<kTogether>(&work_[done]);
    for (; done < quotient; ++done) divide<1>(&work_[done]);
    state = {};
    remainder_->absorb(state, {reinterpret_cast<const uint8_t*>(&work_[quotient]), kDegree * kBlockSize});
  }

 private:
  static constexpr size_t kDegree = 128;
  static constexpr size_t kTogether = 8;

  // Gordon's algorithm: the product of t + H^(2^i) for each i. Highest coefficient first.
  void find_polynomial() {
    Element coefficients[kDegree + 1] = {{uint64_t{1} << 63, 0}};
    Element root = h_;
    for (size_t degree = 1; degree <= kDegree; ++degree, root = root * root) {
      for (size_t i = degree; i > 0; --i) coefficients[i] = coefficients[i] ^ coefficients[i - 1] * root;
    }
    masks_.resize(kDegree + kTogether);
    for (size_t i = 0; i <= kDegree; ++i) masks_[i] -= static_cast<uint32_t>(coefficients[i].high >> 63);
  }

  // N steps of long division in one pass, which saves loads and stores. The coefficients come from H, so
  // they are masks.
  template <size_t N>
  void divide(Vector* blocks) const {
    const Vector* masks = masks_.data();
    Vector quotients[N];
#pragma GCC unroll 8
    for (size_t i = 0; i < N; ++i) {
      quotients[i] = blocks[i];
      for (size_t j = 0; j < i; ++j) quotients[i] ^= quotients[j] & masks[i - j];
    }
#pragma GCC unroll 4
    for (size_t i = N; i < kDegree + N; ++i) {
      Vector block = blocks[i];
#pragma GCC unroll 8
      for (size_t j = 0; j < N; ++j) block ^= quotients[j] & masks[i - j];
      blocks[i] = block;
    }
  }

  std::unique_ptr<Ghash> remainder_;
  Element h_;
  std::vector<Vector> masks_, work_;
};

class KernelGhash : public Ghash {
 public:
  KernelGhash(const kernels::Kernel& kernel, const Block& h) : kernel_(kernel) {
    kernel.expand_hash_key(key_, h);
  }

  void absorb(Block& state, ByteView blocks) override { kernel_.ghash(key_, state, blocks); }

 private:
  kernels::HashKey key_;
  const kernels::Kernel& kernel_;
};

template <class Method>
std::unique_ptr<Ghash> make(const Block& h) {
  return std::make_unique<Method>(h);
}

// The other methods use vector registers, so this one does too where there is a kernel for it.
std::unique_ptr<Ghash> make_shipped(const Block& h) {
  const kernels::Kernel* bitsliced = kernels::find_kernel("bitsliced");
  return kernel_ghash(bitsliced != nullptr ? *bitsliced : *kernels::find_kernel("portable"), h);
}

std::unique_ptr<Ghash> make_portable(const Block& h) {
  return kernel_ghash(*kernels::find_kernel("portable"), h);
}

template <auto kRemainder>
std::unique_ptr<Ghash> make_characteristic(const Block& h) {
  return characteristic_ghash(kRemainder(h), h);
}

}  // namespace

std::unique_ptr<Ghash> kernel_ghash(const kernels::Kernel& kernel, const Block& h) {
  return std::make_unique<KernelGhash>(kernel, h);
}

std::unique_ptr<Ghash> characteristic_ghash(std::unique_ptr<Ghash> remainder, const Block& h) {
  return std::make_unique<Characteristic>(std::move(remainder), h);
}

const GhashMethod kIntegerMultiplies = {"integer_multiplies", make_shipped};
const GhashMethod kScalarMultiplies = {"scalar_multiplies", make_portable};
const GhashMethod kKasperSchwabe = {"kasper_schwabe", make<KasperSchwabe>};
const GhashMethod kCharacteristic = {"characteristic", make_characteristic<make_shipped>};
const GhashMethod kTables = {"tables", make<Tables>};
const GhashMethod kBitSerial = {"bit_serial", make<BitSerial>};
const GhashMethod kCharacteristicBitSerial = {"characteristic_bit_serial",
                                              make_characteristic<make<BitSerial>>};

}  // namespace gcmcrypt::test
