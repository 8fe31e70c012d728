#include <limits>

#include "api/keys.h"
#include "format/gcm/range.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;

namespace gcmcrypt::api {

class CallbackSource final : public io::Source {
 public:
  CallbackSource(gcmcrypt_read_at_fn callback, void* context, uint64_t size)
      : Source(kFileName), callback_(&required(callback, "read_at")), context_(context), size_(size) {
    if (size > uint64_t{std::numeric_limits<int64_t>::max()}) refuse("file_size is negative");
  }

  std::optional<uint64_t> size() const override { return size_; }

  size_t read_at(uint64_t position, MutableBytes buffer) const override {
    const auto count =
        static_cast<size_t>(std::min<uint64_t>(buffer.size(), size_ - std::min(position, size_)));
    if (count != 0)
      call_back("read_at", count, [&] { return callback_(context_, position, buffer.data(), count); });
    return count;
  }

 private:
  size_t fetch(MutableBytes buffer) override {
    const size_t count = read_at(next_, buffer);
    next_ += count;
    return count;
  }
  void move_to(uint64_t position) override { next_ = position; }

  gcmcrypt_read_at_fn callback_;
  void* context_;
  uint64_t size_;
  uint64_t next_ = 0;
};

// ESPIPE tells a caller to use a stream instead.
const format::UnlockedFile& unless_armored(const format::UnlockedFile& file) {
  if (file.records().size()) return file;  // NOLINT(bugprone-return-const-ref-from-parameter)
  throw Error(Failure::kUsage, file.name() + ": armor can be read only in order", "", ESPIPE);
}

}  // namespace gcmcrypt::api

struct gcmcrypt_reader {
  gcmcrypt_reader(format::Keyring keys, gcmcrypt_read_at_fn read_at, void* context, uint64_t file_size)
      : keyring(std::move(keys)), source(read_at, context, file_size) {}

  format::Keyring keyring;
  CallbackSource source;
  format::Reader reader{source};
  format::UnlockedFile file{reader, keyring};
  format::RandomAccess data{unless_armored(file)};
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
    CallbackSource source(read_at, context, file_size);
    *size = format::Reader(source).measure_data();
  });
}
