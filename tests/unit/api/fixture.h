// A key, some data, and its encrypted file.
#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "support/api.h"
#include "support/samples.h"

namespace gcmcrypt::test {

inline constexpr size_t kChunk = 16384, kRecord = kChunk + 16;

class Api : public testing::Test {
 protected:
  // For EXPECT_TRUE. It clears the error, so that the next failure must fill it again.
  testing::AssertionResult fails(gcmcrypt_status status, gcmcrypt_status expected, std::string_view words) {
    const std::string message = std::exchange(error, {}).message;
    if (status == expected && message.find(words) != message.npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << message;
  }
  testing::AssertionResult refused(gcmcrypt_status status, std::string_view words) {
    return fails(status, GCMCRYPT_E_USAGE, words);
  }

  gcmcrypt_status decrypt(ByteView in, const gcmcrypt_keys* with = nullptr) {
    out.clear();
    return convert(gcmcrypt_decrypt_begin, with != nullptr ? with : keys.get(), options.get(), in, out,
                   &error);
  }
  gcmcrypt_status begin(decltype(&gcmcrypt_encrypt_begin) function, gcmcrypt_write_fn write, void* context) {
    return function(Into(stream), keys.get(), options.get(), write, context, &error);
  }
  gcmcrypt_status update(ByteView in) {
    return gcmcrypt_stream_update(stream.get(), in.data(), in.size(), &error);
  }
  gcmcrypt_status finish() { return gcmcrypt_stream_finish(stream.get(), &error); }
  gcmcrypt_status open(Bytes& in) {
    return gcmcrypt_reader_open(Into(reader), keys.get(), options.get(), read_from, &in, in.size(), &error);
  }

  const std::string key_text = new_key();
  Owned<gcmcrypt_keys> keys = keys_of(key_text);
  Owned<gcmcrypt_options> options{gcmcrypt_options_new()};
  const Bytes data = Samples(1).bytes(5 * kChunk + 100);
  Bytes file = encrypted(keys.get(), data);

  Owned<gcmcrypt_stream> stream;
  Owned<gcmcrypt_reader> reader;
  Bytes out;
  gcmcrypt_error error{};
};

}  // namespace gcmcrypt::test
