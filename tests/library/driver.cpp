// Lets test_api.py call the shared library, under a sanitizer too. Its arguments are steps, run in order:
//
//     key=FILE  passphrase=TEXT  flags=N  sender=FILE  from=FILE,MAX_AGE
//     encrypt=IN,OUT,SIZE...  decrypt=IN,OUT,SIZE...    the sizes of the updates, which repeat
//     read=IN,OUT,OFFSET,SIZE
//
// At the first failure it prints the message, and exits with the status.
#include <cstdio>
#include <fstream>
#include <sstream>

#include "support/api.h"

namespace gcmcrypt::test {
namespace {

gcmcrypt_error error;

void check(gcmcrypt_status status) {
  if (status != GCMCRYPT_OK) throw gcmcrypt_status{status};
}

std::string load(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

struct Driver {
  Bytes stream(bool encrypting, const std::string& in, std::span<const std::string> sizes) const {
    Bytes out;
    Owned<gcmcrypt_stream> made;
    const auto begin = encrypting ? gcmcrypt_encrypt_begin : gcmcrypt_decrypt_begin;
    check(begin(Into(made), keys.get(), options.get(), append_to, &out, &error));
    for (size_t at = 0, turn = 0; at < in.size(); ++turn) {
      // A copy, so that AddressSanitizer sees any read past it, or after the call.
      const std::string_view view = std::string_view(in).substr(at, std::stoul(sizes[turn % sizes.size()]));
      const Bytes piece(view.begin(), view.end());
      check(gcmcrypt_stream_update(made.get(), piece.data(), piece.size(), &error));
      at += piece.size();
    }
    check(gcmcrypt_stream_finish(made.get(), &error));
    return out;
  }

  Bytes read(const std::string& in, uint64_t offset, size_t size) const {
    Bytes file(in.begin(), in.end()), out(size);
    Owned<gcmcrypt_reader> reader;
    check(
        gcmcrypt_reader_open(Into(reader), keys.get(), options.get(), read_from, &file, file.size(), &error));
    std::printf("%ju\n", uintmax_t{gcmcrypt_reader_size(reader.get())});
    check(gcmcrypt_reader_read(reader.get(), offset, out.data(), size, &size, &error));
    out.resize(size);
    return out;
  }

  void step(const std::string& name, const std::vector<std::string>& words) const {
    const std::string& first = words.at(0);
    const std::string content = load(first);
    if (name == "key") return check(gcmcrypt_keys_add(keys.get(), content.data(), content.size(), &error));
    if (name == "passphrase")
      return check(gcmcrypt_keys_add_passphrase(keys.get(), first.data(), first.size(), &error));
    if (name == "flags")
      return check(gcmcrypt_options_set_flags(options.get(), unsigned(std::stoul(first)), &error));
    if (name == "sender")
      return check(gcmcrypt_options_set_sender(options.get(), keys_of(content).get(), &error));
    if (name == "from") {
      return check(gcmcrypt_options_set_from(options.get(), keys_of(content).get(), nullptr,
                                             std::stoull(words.at(1)), &error));
    }
    const Bytes out = name == "read" ? read(content, std::stoull(words.at(2)), std::stoul(words.at(3)))
                                     : stream(name == "encrypt", content, std::span(words).subspan(2));
    std::ofstream(words.at(1), std::ios::binary) << as_text(out);
  }

  Owned<gcmcrypt_keys> keys{gcmcrypt_keys_new()};
  Owned<gcmcrypt_options> options{gcmcrypt_options_new()};
};

}  // namespace
}  // namespace gcmcrypt::test

int main(int argc, char** argv) try {
  const gcmcrypt::test::Driver driver;
  gcmcrypt::test::must(gcmcrypt_options_set_argon2_cost(driver.options.get(), 2, 64, nullptr));
  for (int i = 1; i < argc; ++i) {
    std::istringstream argument(argv[i]);
    std::string name;
    std::vector<std::string> words;
    std::getline(argument, name, '=');
    for (std::string word; std::getline(argument, word, ',');) words.push_back(word);
    driver.step(name, words);
  }
} catch (gcmcrypt_status status) {
  std::fprintf(stderr, "%s\n", gcmcrypt::test::error.message);
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "api_driver: %s\n", error.what());
  return 99;
}
