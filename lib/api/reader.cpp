#include <limits>

#include "api/keys.h"
#include "format/gcm/range.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;

namespace gcmcrypt::api {

static io::FunctionSource source_of(gcmcrypt_read_at_fn read_at, void* context, uint64_t size) {
  required(read_at, "read_at");
  if (size > uint64_t{std::numeric_limits<int64_t>::max()}) refuse("file_size is negative");
  return {kFileName, size, [=](uint64_t position, MutableBytes buffer) {
            call_back("read_at", buffer.size(),
                      [&] { return read_at(context, position, buffer.data(), buffer.size()); });
          }};
}

}  // namespace gcmcrypt::api

struct gcmcrypt_reader {
  gcmcrypt_reader(format::Keyring keys, gcmcrypt_read_at_fn read_at, void* context, uint64_t file_size)
      : keyring(std::move(keys)), source(source_of(read_at, context, file_size)) {}

  format::Keyring keyring;
  io::FunctionSource source;
  format::Reader reader{source};
  format::UnlockedFile file{reader, keyring};
  format::RandomAccess data{file};
};

gcmcrypt_status gcmcrypt_reader_open(gcmcrypt_reader** reader, const gcmcrypt_keys* keys,
                                     const gcmcrypt_options* options, gcmcrypt_read_at_fn read_at,
                                     void* context, uint64_t file_size, gcmcrypt_error* error) {
  return guarded(error, [&] {
    const CacheWiper wiper;
    required(reader, "reader") = nullptr;
    *reader = new gcmcrypt_reader(keyring_of(required(keys, "keys"), options), read_at, context, file_size);
  });
}

uint64_t gcmcrypt_reader_size(const gcmcrypt_reader* reader) {
  return reader != nullptr ? reader->data.size() : 0;
}

gcmcrypt_status gcmcrypt_reader_read(gcmcrypt_reader* reader, uint64_t offset, void* data, size_t size,
                                     size_t* got, gcmcrypt_error* error) {
  return guarded(error, [&] {
    const CacheWiper wiper;
    required(got, "got") = 0;
    *got = required(reader, "reader").data.read(offset, output_bytes(data, size, "data"));
  });
}

void gcmcrypt_reader_free(gcmcrypt_reader* reader) { delete reader; }

gcmcrypt_status gcmcrypt_data_size(gcmcrypt_read_at_fn read_at, void* context, uint64_t file_size,
                                   uint64_t* size, gcmcrypt_error* error) {
  return guarded(error, [&] {
    required(size, "size") = 0;
    io::FunctionSource source = source_of(read_at, context, file_size);
    *size = format::Reader(source).measure_data();
  });
}
