#include "cmd/keys/passphrase_source.h"

#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "cmd/console.h"
#include "cmd/keys/prompt.h"
#include "cmd/numbers.h"
#include "cmd/process/environment.h"

namespace gcmcrypt::cmd {
namespace {

// Less than for a file, since each byte costs a system call.
constexpr size_t kLongestPassphraseLine = 256 * kKiB;

bool is_whole_line(ByteView bytes) {
  TextDecoder decoder(bytes);
  const size_t unit = decoder.unit_size();
  return !bytes.empty() && bytes.size() % unit == 0 && as_text(decoder.update(bytes.last(unit))) == "\n";
}

// One byte at a time: what follows the line may be the data, or another passphrase.
SecretBytes read_line(const File& file) {
  SecretBytes line;
  for (Secret<1> next; !is_whole_line(line) && file.read_some(next) != 0;) {
    line.push_back(next[0]);
    const bool is_binary = line.size() >= 8 && std::ranges::count(ByteView(line).last(4), 0) == 4;
    if (is_binary) break;
    if (line.size() > kLongestPassphraseLine) {
      throw Error(Failure::kUsage, file.name() + ": too long for a passphrase (the limit is 256 KiB)");
    }
  }
  return line;
}

// The first line of a key file is public, so it would protect nothing.
void refuse_key_file(ByteView content, const std::string& where) {
  const auto text = decode_text(content);
  if (!text) return;
  for (const std::string_view start : {"# public key:", "# created:", "-----BEGIN "}) {
    if (!as_text(*text).starts_with(start)) continue;
    throw Error(Failure::kUsage, where + ": this is a key file, whose first line is no secret",
                "give a key file with -k");
  }
}

}  // namespace

PassphraseSource::PassphraseSource(const CommandLine& command, const PassphraseOptions& options,
                                   KeySources& sources)
    : command_(command), options_(options), sources_(sources) {
  const int forms = int{options.prompt} + int{options.file.has_value()} + int{options.variable.has_value()} +
                    int{options.descriptor.has_value()};
  if (forms > 1) {
    throw command.usage_error("give only one of " + options.name + " and its -file, -env and -fd forms");
  }
  if (options.variable) withhold_passphrase_variable(*options.variable);
}

PassphraseSource::Raw PassphraseSource::read_raw(Ask ask) {
  if (options_.descriptor || options_.file) {
    Raw raw = options_.descriptor ? read_descriptor(*options_.descriptor) : read_file(*options_.file);
    if (ask == Ask::kTwice) refuse_key_file(raw.bytes, raw.where);
    return raw;
  }
  if (!options_.variable) return read_terminal(ask);
  const char* value = std::getenv(options_.variable->c_str());
  // The error leaves out the name, since people often give the passphrase itself by mistake.
  if (value == nullptr)
    throw command_.usage_error(options_.name + "-env: no environment variable has that name");
  const ByteView bytes = as_bytes(value);
  return {{bytes.begin(), bytes.end()}, "$" + printable(*options_.variable), false};
}

PassphraseSource::Raw PassphraseSource::read_file(const std::string& path) {
  keys::KeyFile file = sources_.read(path);
  return {std::move(file.content), file.name, true};
}

PassphraseSource::Raw PassphraseSource::read_descriptor(const std::string& number) try {
  if (number.find_first_not_of("0123456789") != std::string::npos) {
    throw command_.usage_error(options_.name + "-fd takes a descriptor's number");
  }
  const auto descriptor = static_cast<int>(parse_count(number, options_.name + "-fd", 0, INT_MAX));
  const File file = File::duplicate(descriptor, "descriptor " + number);
  sources_.add(file.status());
  return {read_line(file), file.name(), true};
} catch (const Error& error) {
  throw Error(Failure::kUsage, error.what());
}

PassphraseSource::Raw PassphraseSource::read_terminal(Ask ask) const {
  const Prompt prompt = passphrase_prompt();
  SecretBytes line = prompt.ask_secret(options_.is_new() ? "New passphrase: " : "Passphrase: ");
  if (ask == Ask::kTwice && !line.empty() &&
      !equal_in_constant_time(line, prompt.ask_secret("Confirm passphrase: "))) {
    throw Error(Failure::kUsage, "the two passphrases do not match");
  }
  return {std::move(line), "terminal", false};
}

keys::Passphrase& PassphraseSource::get(Ask ask) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (passphrase_) return *passphrase_;
  try {
    const Raw raw = read_raw(ask);
    text_ = raw.from_file ? keys::first_line(raw.bytes, raw.where) : raw.bytes;
    if (!options_.prompts() && trim(as_text(text_)).size() != text_.size()) {
      warn(raw.where + ": the passphrase starts or ends with a blank or a CR, which counts as part of it");
    }
    return passphrase_.emplace(text_, raw.where);
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }
}

const SecretBytes& PassphraseSource::text() {
  get(Ask::kOnce);
  return text_;
}

}  // namespace gcmcrypt::cmd
