// The C API, called in any order. The input chooses each call, its objects, and how the callbacks behave.
// Every plaintext is a start of the sample data, so whatever is released can be checked.
#include "support/api.h"

#include <utility>

#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using test::Into;
using test::Owned;

constexpr size_t kLongestData = 200 * kKiB;

struct File {
  Bytes bytes;
  size_t data_size = 0;
  bool is_finished = false;
  bool has_passphrase = false;
};

// A callback's state. Its fault is a result to return once, in place of the work.
struct Callback {
  static int64_t write(void* context, const void* data, size_t size) {
    auto& self = *static_cast<Callback*>(context);
    return self.fails_now(size) ? *std::exchange(self.fault, {})
                                : test::append_to(&self.file.bytes, data, size);
  }
  static int64_t read_at(void* context, uint64_t offset, void* data, size_t size) {
    auto& self = *static_cast<Callback*>(context);
    return self.fails_now(size) ? *std::exchange(self.fault, {})
                                : test::read_from(&self.file.bytes, offset, data, size);
  }
  bool fails_now(size_t size) {
    if (size == 0) std::abort();
    has_failed = has_failed || fault;
    return fault.has_value();
  }

  File file;
  std::optional<int64_t> fault;
  bool has_failed = false;
};

struct Stream {
  Callback sink;
  std::optional<File> source;  // only when decrypting
  size_t fed = 0;
  gcmcrypt_status status = GCMCRYPT_OK;
  bool is_finished = false;
  Owned<gcmcrypt_stream> handle;
};

struct Reader {
  Callback source;
  Owned<gcmcrypt_reader> handle;
};

struct Keys {
  Owned<gcmcrypt_keys> handle{gcmcrypt_keys_new()};
  bool has_passphrase = false;
};

class Caller {
 public:
  explicit Caller(ByteView input) : choices_(input) {
    for (auto& options : options_) renew(options);
  }

  void run() {
    using Call = void (Caller::*)();
    static constexpr Call kCalls[] = {
        &Caller::change_keys, &Caller::change_options, &Caller::begin,       &Caller::update,
        &Caller::finish,      &Caller::keep_file,      &Caller::damage_file, &Caller::open,
        &Caller::read,        &Caller::add_fault,      &Caller::free};
    for (int calls = 0; calls < 100 && choices_.are_left(); ++calls) (this->*one_of(kCalls))();
  }

 private:
  template <class List>
  auto one_of(List& list) -> decltype(list[0]) {
    return list[choices_.below(std::size(list))];
  }

  gcmcrypt_status checked(gcmcrypt_status status) {
    const gcmcrypt_error error = std::exchange(error_, {});
    require(status <= GCMCRYPT_E_SENDER, "the status is one of the header's");
    require((status == GCMCRYPT_OK) == (error.message[0] == 0),
            "each failure, and nothing else, has a message");
    require(error.message[sizeof error.message - 1] == 0, "a message ends");
    require_safe_to_show(error.message);
    return status;
  }

  static void renew(Owned<gcmcrypt_options>& options) {
    options.reset(gcmcrypt_options_new());
    test::must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 8, nullptr));
  }

  void change_keys() {
    static const std::string kTexts[] = {test::new_key(GCMCRYPT_KEY_SHARED), test::new_key(), test::new_key(),
                                         test::new_key(GCMCRYPT_KEY_POST_QUANTUM)};
    Keys& keys = one_of(keys_);
    char text[GCMCRYPT_KEY_TEXT_SIZE];
    const uint64_t how = choices_.below(5);
    const ByteView given =
        how == 0 ? as_bytes(one_of(kTexts)) : choices_.up_to(how < 3 ? choices_.below(100) : 0);
    if (how < 2) {
      checked(gcmcrypt_keys_add(keys.handle.get(), given.data(), given.size(), &error_));
    } else if (how == 2) {
      const auto status =
          gcmcrypt_keys_add_passphrase(keys.handle.get(), as_text(given).data(), given.size(), &error_);
      keys.has_passphrase |= checked(status) == GCMCRYPT_OK;
    } else if (how == 3) {
      if (checked(gcmcrypt_keys_public(one_of(keys_).handle.get(), text, sizeof text, &error_)) !=
          GCMCRYPT_OK)
        return;
      checked(gcmcrypt_keys_add(keys.handle.get(), text, std::strlen(text), &error_));
    } else {
      keys = {};
    }
  }

  void change_options() {
    auto& options = one_of(options_);
    const uint64_t how = choices_.below(4);
    const gcmcrypt_keys* const keys = one_of(keys_).handle.get();
    if (how == 0) {
      checked(gcmcrypt_options_set_flags(options.get(), static_cast<unsigned>(choices_.below(17)), &error_));
    } else if (how == 1) {
      checked(gcmcrypt_options_set_sender(options.get(), keys, &error_));
    } else if (how == 2) {
      const gcmcrypt_keys* const readers = one_of(keys_).handle.get();
      checked(gcmcrypt_options_set_from(options.get(), keys, readers, choices_.below(UINT64_MAX), &error_));
    } else {
      renew(options);
    }
  }

  void begin() {
    Stream& stream = one_of(streams_) = {};
    const Keys& keys = one_of(keys_);
    const gcmcrypt_options* const options = one_of(options_).get();
    if (choices_.flag()) stream.source = one_of(files_);
    stream.sink.file.has_passphrase = keys.has_passphrase;
    const auto function = stream.source ? gcmcrypt_decrypt_begin : gcmcrypt_encrypt_begin;
    const auto status = checked(
        function(Into(stream.handle), keys.handle.get(), options, Callback::write, &stream.sink, &error_));
    require((status == GCMCRYPT_OK) == (stream.handle != nullptr), "there is a stream only after a success");
  }

  void check_stream(Stream& stream, gcmcrypt_status status) {
    require(stream.status == GCMCRYPT_OK || status == stream.status, "a failed stream stays failed");
    require(status != GCMCRYPT_OK || (stream.handle && !stream.is_finished && !stream.sink.has_failed),
            "a call out of order, or a failed callback, is a failure");
    require(!stream.source || is_prefix(stream.sink.file.bytes, sample_data(kLongestData)),
            "only true data is released");
    stream.status = status;
  }

  void update() {
    Stream& stream = one_of(streams_);
    const ByteView rest =
        (stream.source ? ByteView(stream.source->bytes) : sample_data(kLongestData)).subspan(stream.fed);
    const ByteView piece = rest.first(std::min<size_t>(rest.size(), choices_.below(65536)));
    const auto status = gcmcrypt_stream_update(stream.handle.get(), piece.data(), piece.size(), &error_);
    check_stream(stream, checked(status));
    if (status == GCMCRYPT_OK) stream.fed += piece.size();
  }

  void finish() {
    Stream& stream = one_of(streams_);
    check_stream(stream, checked(gcmcrypt_stream_finish(stream.handle.get(), &error_)));
    if (stream.status != GCMCRYPT_OK) return;
    stream.is_finished = true;
    require(!stream.source ||
                (stream.source->is_finished && stream.sink.file.bytes.size() == stream.source->data_size),
            "only the whole of a finished file is called whole");
  }

  void keep_file() {
    const Stream& stream = one_of(streams_);
    if (!stream.source)
      one_of(files_) = {stream.sink.file.bytes, stream.fed, stream.is_finished,
                        stream.sink.file.has_passphrase};
  }

  void damage_file() {
    File& file = one_of(files_);
    if (file.bytes.empty()) return;
    const size_t at = choices_.below(file.bytes.size());
    // A changed cost could make Argon2 take a minute.
    if (choices_.flag() && !file.has_passphrase) {
      file.bytes[at] ^= 1;
    } else {
      file.bytes.resize(at);
    }
  }

  void open() {
    Reader& reader = one_of(readers_) = {};
    const File& file = reader.source.file = one_of(files_);
    const gcmcrypt_keys* const keys = one_of(keys_).handle.get();
    const auto status =
        checked(gcmcrypt_reader_open(Into(reader.handle), keys, one_of(options_).get(), Callback::read_at,
                                     &reader.source, file.bytes.size(), &error_));
    require(status != GCMCRYPT_OK ||
                (file.is_finished && gcmcrypt_reader_size(reader.handle.get()) == file.data_size),
            "a reader opens only a finished file, at its true size");
  }

  void read() {
    Reader& reader = one_of(readers_);
    const size_t offset = choices_.below(kLongestData);
    Bytes out(choices_.below(65536));
    size_t got = 1;
    const auto status =
        checked(gcmcrypt_reader_read(reader.handle.get(), offset, out.data(), out.size(), &got, &error_));
    const ByteView data = sample_data(reader.source.file.data_size);
    const ByteView truth = data.subspan(std::min(offset, data.size()));
    require(got == (status == GCMCRYPT_OK ? std::min(out.size(), truth.size()) : 0),
            "a read gives all that there is");
    require(!std::exchange(reader.source.has_failed, false) || status == GCMCRYPT_E_SYSTEM,
            "a failed callback is a failure");
    for (size_t i = 0; i < out.size(); ++i) {
      if (i < got || out[i] != 0)
        require(i < truth.size() && out[i] == truth[i], "only true data is released");
    }
  }

  void add_fault() {
    static constexpr int64_t kResults[] = {0, -EIO, INT64_MIN, INT64_MAX};
    Callback& callback = choices_.flag() ? one_of(streams_).sink : one_of(readers_).source;
    callback.fault = one_of(kResults);
  }

  void free() {
    const uint64_t what = choices_.below(3);
    if (what == 0) one_of(streams_) = {};
    if (what == 1) one_of(readers_) = {};
    if (what == 2) one_of(keys_).handle.reset();
  }

  Choices choices_;
  gcmcrypt_error error_{};
  Keys keys_[3];
  Owned<gcmcrypt_options> options_[2];
  Stream streams_[3];
  Reader readers_[2];
  File files_[2];
};

}  // namespace

void check_api(ByteView input) { Caller(input).run(); }

}  // namespace gcmcrypt::fuzz
