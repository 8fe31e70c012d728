// One piece of work, and each library's way of doing it.
#pragma once

#include <functional>
#include <string>

#include "kernels/kernel.h"

namespace gcmcrypt::bench {

enum class Mode { kSeal, kOpen, kCtr, kCbcEncrypt, kCbcDecrypt };

struct Shape {
  Mode mode;
  size_t size;  // of each stream
  size_t streams = 1;
  size_t key_size = 32;
  size_t aad_size = 0;
  size_t alignment = 64;  // of each stream; on pages, they all compete for the same sets of the cache
};

// All contenders share these buffers, and so their alignment.
class Work : public Shape {
 public:
  // GCM's IV is the record's number, which counts up to this and starts again.
  static constexpr uint64_t kRecords = 512;

  explicit Work(const Shape& shape);
  Work(const Work&) = delete;

  ByteView key(size_t stream = 0) const { return ByteView(keys_).subspan(32 * stream, key_size); }
  ByteView aad() const { return aad_; }
  // For CTR and CBC; it ends as GCM's first counter does.
  static constexpr kernels::Block kIv = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 0, 0, 0, 2};
  const uint8_t* gcm_iv(uint64_t number) const { return ivs_[number].data(); }
  // The tag that makes the input a valid record of this number.
  const kernels::Block& tag(uint64_t number) const { return tags_[number]; }

  // Each has room for a tag after it.
  uint8_t* in(size_t stream = 0) const { return in_ + stream * stride_; }
  uint8_t* out(size_t stream = 0) const { return out_ + stream * stride_; }
  MutableBytes all_output() const { return {out_, streams * stride_}; }

 private:
  Bytes keys_, aad_, memory_;
  std::vector<kernels::Block> ivs_, tags_;
  size_t stride_;
  uint8_t *in_, *out_;
};

struct Contender {
  std::string name;
  std::function<void(uint64_t number)> run;
  bool has_output = true;
};

// Throws unless a library's call succeeded.
void require(bool succeeded, const char* what);

Contender ours(const Work& work, const kernels::Kernel& kernel);
// CBC encryption of the streams, one after another.
Contender ours_in_turn(const Work& work, const kernels::Kernel& kernel);

// IPsec-MB's code for the instruction set of that kernel.
Contender ipsec_mb(const Work& work, const kernels::Kernel& kernel);
Contender openssl(const Work& work, const kernels::Kernel&);
Contender bearssl_constant_time(const Work& work, const kernels::Kernel&);
// BearSSL's table AES, and for GCM our own table GHASH: the kind of code that the papers compare with.
Contender tables(const Work& work, const kernels::Kernel&);
// The hardware's limit: nothing but the AES rounds and multiplies that the avx512 kernel needs.
Contender bare_instructions(const Work& work, const kernels::Kernel&);

}  // namespace gcmcrypt::bench
