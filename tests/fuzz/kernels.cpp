// Every kernel that this CPU has, against OpenSSL. The input chooses the operation, key, sizes and alignment.
#include "cipher/cbc.h"
#include "cipher/record_cipher.h"
#include "kernels/dispatch.h"
#include "support.h"
#include "support/ghash_reference.h"
#include "support/openssl.h"

namespace gcmcrypt::fuzz {
namespace {

using kernels::Block;
using kernels::kBlockSize;
using kernels::Kernel;

// Ends where its allocation does, so that AddressSanitizer sees any access past it.
class Buffer {
 public:
  Buffer(size_t gap, ByteView content, size_t size) : gap_(gap), storage_(gap + size) {
    std::ranges::copy(content, bytes().begin());
  }
  MutableBytes bytes() { return MutableBytes(storage_).subspan(gap_); }
  bool has_clean_gap() const {
    return std::count(storage_.data(), storage_.data() + gap_, 0) == ptrdiff_t(gap_);
  }

 private:
  size_t gap_;
  Bytes storage_;
};

class Trial {
 public:
  explicit Trial(Choices& choices)
      : choices_(choices),
        in_place_(choices.flag()),
        in_gap_(choices.below(64)),
        out_gap_(choices.below(64)) {}

  void gcm() {
    const Bytes key = choose_key();
    Bytes iv = choices_.bytes(12);
    if (choices_.flag())
      iv = choices_.flag() ? choices_.bytes(1 + choices_.below(128)) : iv_near_a_carry(key);
    const Bytes aad = choose_text(choices_.flag() ? choices_.below(1200) : 0);
    const Bytes text = choose_text(choose_size());
    const Bytes sealed = test::openssl_gcm(key, iv, aad, text);
    Bytes forged = sealed;
    forged[choices_.below(forged.size())] ^= static_cast<uint8_t>(1 << choices_.below(8));
    for (const Kernel* kernel : kernels::supported_kernels()) {
      const cipher::Gcm gcm(key, *kernel);
      compare(text, sealed, [&](auto in, auto out) { gcm.seal(iv, aad, in, out); });
      compare(sealed, text,
              [&](auto in, auto out) { require(gcm.open(iv, aad, in, out), "a tag verifies"); });
      compare(forged, Bytes(text.size()),
              [&](auto in, auto out) { require(!gcm.open(iv, aad, in, out), "a forgery does not verify"); });
    }
  }

  // Records in any order and under changing keys, which is what the counter tables must survive.
  void records() {
    const auto supported = kernels::supported_kernels();
    const Kernel& kernel = *supported[choices_.below(supported.size())];
    Bytes secret = choices_.bytes(44);
    const auto key = [&] { return ByteView(secret).first<32>(); };
    const auto base_iv = [&] { return ByteView(secret).last<12>(); };
    cipher::RecordCipher records(key(), base_iv(), kernel);
    uint64_t number = 0;
    for (size_t count = 1 + choices_.below(6); count > 0; --count) {
      const size_t step = choices_.below(4);
      number += step == 1 ? choices_.below(256) << choices_.below(64) : 1;
      if (step == 2) {
        secret[choices_.below(secret.size())] ^= 1;
        records = cipher::RecordCipher(key(), base_iv(), kernel);
      }
      Bytes iv(base_iv().begin(), base_iv().end());
      for (size_t i = 0; i < 8; ++i) iv[4 + i] ^= big_endian(number)[i];
      const Bytes text = choose_text(kernel.fill_counter_cache ? choices_.below(20000) : choices_.below(600));
      const Bytes sealed = test::openssl_gcm(key(), iv, {}, text);
      compare(text, sealed, [&](auto in, auto out) { records.seal(number, in, out); });
      compare(sealed, text, [&](auto in, auto out) { require(records.open(number, in, out), "it opens"); });
    }
  }

  void ctr() {
    const Bytes key = choose_key();
    const Block counter = choose_counter();
    const Bytes text = choose_text(choose_size());
    const Bytes expected = test::openssl_ctr32(key, counter, text);
    for (const Kernel* kernel : kernels::supported_kernels()) {
      kernels::AesKey expanded;
      kernel->expand_encryption_key(expanded, key);
      compare(text, expected,
              [&](auto in, auto out) { kernel->ctr(expanded, counter, in.data(), out.data(), in.size()); });
    }
  }

  void ecb_and_cbc() {
    const Bytes key = choose_key();
    const Block iv = choose_block();
    const size_t blocks = choices_.below(80);
    const Bytes text = choose_text(blocks * kBlockSize);
    const Bytes ecb = test::openssl_ecb(key, text), cbc = test::openssl_cbc(key, iv, text);
    for (const Kernel* kernel : kernels::supported_kernels()) {
      kernels::AesKey forward, back;
      kernel->expand_encryption_key(forward, key);
      kernel->expand_decryption_key(back, key);
      compare(text, ecb,
              [&](auto in, auto out) { kernel->ecb_encrypt(forward, in.data(), out.data(), blocks); });
      compare(ecb, text,
              [&](auto in, auto out) { kernel->ecb_decrypt(back, in.data(), out.data(), blocks); });
      Block sent = iv, got = iv;
      compare(text, cbc,
              [&](auto in, auto out) { kernel->cbc_encrypt(forward, sent, in.data(), out.data(), blocks); });
      compare(cbc, text,
              [&](auto in, auto out) { kernel->cbc_decrypt(back, got, in.data(), out.data(), blocks); });
      require(same(sent, last_block(cbc, iv)) && got == sent, "the chain is the last block");
    }
  }

  void cbc_streams() {
    const auto supported = kernels::supported_kernels();
    const Kernel& kernel = *supported[choices_.below(supported.size())];
    const size_t count = choices_.below(2 * kernel.cbc_lanes + 3);
    std::vector<cipher::CbcEncryptionKey> keys;
    keys.reserve(count);
    std::vector<Bytes> texts(count), outputs(count), expected(count), last(count);
    std::vector<cipher::CbcStream> streams;
    for (size_t i = 0; i < count; ++i) {
      Bytes key = choose_text(16 + 8 * choices_.below(3));
      key[0] = static_cast<uint8_t>(i);
      const Block iv{key[0], key[1]};
      outputs[i] = texts[i] = choose_text(choices_.below(24) * kBlockSize);
      expected[i] = test::openssl_cbc(key, iv, texts[i]);
      append(last[i], last_block(expected[i], iv));
      streams.push_back({&keys.emplace_back(key, kernel), iv, in_place_ ? outputs[i] : texts[i], outputs[i]});
    }
    cipher::cbc_encrypt_streams(streams);
    require(outputs == expected, "each stream is encrypted as OpenSSL would");
    for (size_t i = 0; i < count; ++i)
      require(same(streams[i].chain, last[i]), "the chain is the last block");
  }

  // OpenSSL does not take a hash key, so this one is compared with the definition.
  void ghash() {
    const Block h = choose_block(), start = choose_block();
    const Bytes data = choose_text(choices_.below(1200));
    const Block expected = test::reference_ghash(h, start, data);
    for (const Kernel* kernel : kernels::supported_kernels()) {
      kernels::HashKey key;
      kernel->expand_hash_key(key, h);
      Block state = start;
      kernel->ghash(key, state, Buffer(in_gap_, data, data.size()).bytes());
      require(state == expected, "GHASH is as defined");
    }
  }

 private:
  static ByteView last_block(ByteView blocks, const Block& iv) {
    return blocks.empty() ? iv : blocks.last(kBlockSize);
  }

  Bytes choose_key() { return choices_.bytes(16 + 8 * choices_.below(3)); }
  // Long texts take paths of their own, and much time.
  size_t choose_size() { return choices_.below(32) == 31 ? choices_.below(20000) : choices_.below(1200); }

  Block choose_block() {
    Block block{};
    std::ranges::copy(choices_.up_to(block.size()), block.begin());
    return block;
  }

  Block choose_counter() {
    Block counter = choose_block();
    std::fill_n(counter.end() - 4, 3, uint8_t{0xff});
    counter[12 + choices_.below(3)] = static_cast<uint8_t>(~choices_.below(256));
    return counter;
  }

  // Solves J0 = (IV H + lengths) H.
  Bytes iv_near_a_carry(ByteView key) {
    Block h{};
    std::ranges::copy(test::openssl_ecb(key, h), h.begin());
    const Block inverse = test::field_invert(h);
    const Block sum =
        test::field_add(test::field_multiply(choose_counter(), inverse), test::lengths_block(0, 16));
    const Block iv = test::field_multiply(sum, inverse);
    return {iv.begin(), iv.end()};
  }

  // Either a short run repeated, which reaches extreme values, or data in which no two blocks are alike.
  Bytes choose_text(size_t size) {
    const ByteView run = choices_.up_to(choices_.below(20));
    const ByteView source = run.empty() ? sample_data(251) : run;
    Bytes text;
    for (uint8_t round = 0; text.size() < size; ++round) {
      append(text, source);
      if (run.empty()) text.back() = round;
    }
    text.resize(size);
    return text;
  }

  void compare(ByteView in, ByteView expected, const std::function<void(ByteView, MutableBytes)>& run) const {
    Buffer first(in_gap_, in, in_place_ ? std::max(in.size(), expected.size()) : in.size());
    Buffer second(out_gap_, {}, expected.size());
    const MutableBytes out = (in_place_ ? first : second).bytes().first(expected.size());
    run(first.bytes().first(in.size()), out);
    require(same(out, expected), "a kernel gives what OpenSSL does");
    require(first.has_clean_gap() && second.has_clean_gap() && (in_place_ || same(first.bytes(), in)),
            "a kernel writes only to its output");
  }

  Choices& choices_;
  bool in_place_;
  size_t in_gap_, out_gap_;
};

}  // namespace

void check_kernels(ByteView input) {
  constexpr std::array kOperations = {&Trial::gcm,         &Trial::records,     &Trial::ctr,
                                      &Trial::ecb_and_cbc, &Trial::cbc_streams, &Trial::ghash};
  Choices choices(input);
  const auto operation = kOperations[choices.below(kOperations.size())];
  (Trial(choices).*operation)();
}

}  // namespace gcmcrypt::fuzz
