#include "format/gcm/stream.h"

#include "api/keys.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;

struct gcmcrypt_stream final : io::Sink {
  gcmcrypt_stream(gcmcrypt_write_fn function, void* its_context)
      : callback(&required(function, "write")), context(its_context) {}

  void write(ByteView bytes) override {
    if (bytes.empty()) return;
    call_back("write", bytes.size(), [&] { return callback(context, bytes.data(), bytes.size()); });
    if (status != GCMCRYPT_OK) refuse(failure.message);  // the callback has called us
    refuse_in_child();                                   // or has forked
  }

  // Parent and child would seal different data under one key and IV.
  void refuse_in_child() const {
    if (generation != process_generation()) refuse("the stream was begun before fork(), in another process");
  }

  // Runs `step` on the encryptor or the decryptor. The first failure is final, whatever its cause: even after
  // a bad argument, that call's data is missing from the stream.
  template <class Step>
  gcmcrypt_status run(gcmcrypt_error* error, Step step) {
    if (status == GCMCRYPT_OK) {
      status = guarded(&failure, [&] {
        refuse_in_child();
        if (is_finished) refuse("the stream is already finished");
        if (std::exchange(is_running, true)) refuse("the stream was called from its own callback");
        const CacheWiper wiper;
        if (encryptor) {
          step(*encryptor);
        } else if (decryptor) {
          step(*decryptor);
        }
        is_running = false;
      });
    }
    if (status != GCMCRYPT_OK && error != nullptr) *error = failure;
    return status;
  }

  gcmcrypt_write_fn callback;
  void* context;
  uint64_t generation = process_generation();
  std::optional<format::Encryptor> encryptor;
  std::optional<format::Decryptor> decryptor;
  bool is_running = false;
  bool is_finished = false;
  gcmcrypt_status status = GCMCRYPT_OK;
  gcmcrypt_error failure{};
};

gcmcrypt_status gcmcrypt_encrypt_begin(gcmcrypt_stream** stream, const gcmcrypt_keys* keys,
                                       const gcmcrypt_options* options, gcmcrypt_write_fn write,
                                       void* context, gcmcrypt_error* error) {
  return guarded(error, [&] {
    required(stream, "stream") = nullptr;
    auto made = std::make_unique<gcmcrypt_stream>(write, context);
    made->encryptor.emplace(*made, audience_of(required(keys, "keys"), options),
                            format::WriteOptions{.armor = has_flag(options, GCMCRYPT_ARMOR)}, kFileName);
    *stream = made.release();
  });
}

gcmcrypt_status gcmcrypt_decrypt_begin(gcmcrypt_stream** stream, const gcmcrypt_keys* keys,
                                       const gcmcrypt_options* options, gcmcrypt_write_fn write,
                                       void* context, gcmcrypt_error* error) {
  return guarded(error, [&] {
    required(stream, "stream") = nullptr;
    auto made = std::make_unique<gcmcrypt_stream>(write, context);
    made->decryptor.emplace(*made, keyring_of(required(keys, "keys"), options), kFileName);
    *stream = made.release();
  });
}

gcmcrypt_status gcmcrypt_stream_update(gcmcrypt_stream* stream, const void* data, size_t size,
                                       gcmcrypt_error* error) {
  if (stream == nullptr) return guarded(error, [] { refuse("stream is NULL"); });
  return stream->run(error, [&](auto& engine) { engine.update(input_bytes(data, size, "data")); });
}

gcmcrypt_status gcmcrypt_stream_finish(gcmcrypt_stream* stream, gcmcrypt_error* error) {
  if (stream == nullptr) return guarded(error, [] { refuse("stream is NULL"); });
  return stream->run(error, [&](auto& engine) {
    engine.finish();
    stream->is_finished = true;
  });
}

void gcmcrypt_stream_free(gcmcrypt_stream* stream) { delete stream; }
