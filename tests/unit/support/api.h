// The C API with owners that free, and callbacks on memory.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

#include "api/gcmcrypt.h"
#include "base/bytes.h"

namespace gcmcrypt::test {

struct Free {
  void operator()(gcmcrypt_keys* keys) const { gcmcrypt_keys_free(keys); }
  void operator()(gcmcrypt_options* options) const { gcmcrypt_options_free(options); }
  void operator()(gcmcrypt_stream* stream) const { gcmcrypt_stream_free(stream); }
  void operator()(gcmcrypt_reader* reader) const { gcmcrypt_reader_free(reader); }
  void operator()(gcmcrypt_gcm* gcm) const { gcmcrypt_gcm_free(gcm); }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

// For an argument of type T**.
template <class T>
class Into {
 public:
  explicit Into(Owned<T>& owner) : owner_(owner) {}
  ~Into() { owner_.reset(made_); }
  operator T**() { return &made_; }

 private:
  Owned<T>& owner_;
  T* made_ = nullptr;
};

// The context of these two is a Bytes.
inline int64_t append_to(void* context, const void* data, size_t size) {
  append(*static_cast<Bytes*>(context), {static_cast<const uint8_t*>(data), size});
  return size != 0 ? static_cast<int64_t>(size) : -1;
}

inline int64_t read_from(void* context, uint64_t offset, void* data, size_t size) {
  const Bytes& file = *static_cast<const Bytes*>(context);
  if (size == 0 || offset > file.size() || size > file.size() - offset) std::abort();
  std::memcpy(data, &file[offset], size);
  return static_cast<int64_t>(size);
}

inline void must(gcmcrypt_status status) {
  if (status != GCMCRYPT_OK) throw std::runtime_error("a call failed with status " + std::to_string(status));
}

inline std::string new_key(int kind = GCMCRYPT_KEY_X25519) {
  char text[GCMCRYPT_KEY_TEXT_SIZE];
  must(gcmcrypt_keygen(kind, text, sizeof text, nullptr));
  return text;
}

inline Owned<gcmcrypt_keys> keys_of(std::string_view text) {
  Owned<gcmcrypt_keys> keys(gcmcrypt_keys_new());
  must(gcmcrypt_keys_add(keys.get(), text.data(), text.size(), nullptr));
  return keys;
}

// Runs a whole stream, and returns its first failure.
inline gcmcrypt_status convert(decltype(&gcmcrypt_encrypt_begin) begin, const gcmcrypt_keys* keys,
                               const gcmcrypt_options* options, ByteView in, Bytes& out,
                               gcmcrypt_error* error = nullptr) {
  Owned<gcmcrypt_stream> stream;
  if (const auto status = begin(Into(stream), keys, options, append_to, &out, error)) return status;
  if (const auto status = gcmcrypt_stream_update(stream.get(), in.data(), in.size(), error)) return status;
  return gcmcrypt_stream_finish(stream.get(), error);
}

inline Bytes encrypted(const gcmcrypt_keys* keys, ByteView data, const gcmcrypt_options* options = nullptr) {
  Bytes file;
  must(convert(gcmcrypt_encrypt_begin, keys, options, data, file));
  return file;
}

}  // namespace gcmcrypt::test
