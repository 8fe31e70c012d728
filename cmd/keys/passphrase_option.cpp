#include "cmd/keys/passphrase_option.h"

#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "cmd/console.h"
#include "cmd/keys/prompt.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {
namespace {

// Less than for a file, since each byte costs a system call.
constexpr size_t kLongestLine = 256 * kKiB;

bool is_whole_line(ByteView bytes) {
  const Encoding encoding = Encoding::of(bytes);
  const size_t unit = encoding.unit_size();
  return !bytes.empty() && bytes.size() % unit == 0 && encoding.unit_at(bytes.last(unit).data()) == '\n';
}

// One byte at a time: what follows the line may be the data, or another passphrase.
SecretBytes read_line(const File& file) {
  SecretBytes line;
  for (Secret<1> next; !is_whole_line(line) && file.read_some(next) != 0;) {
    line.push_back(next[0]);
    const bool is_binary = line.size() >= 8 && std::ranges::count(ByteView(line).last(4), 0) == 4;
    if (is_binary) break;
    if (line.size() > kLongestLine) {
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

PassphraseOption::PassphraseOption(CommandLine& command, KeySources& sources, const std::string& prefix)
    : command_(command), sources_(sources), option_("--" + prefix + "passphrase"), is_new_(!prefix.empty()) {
  command.flag((is_new_ ? "" : "-p,") + option_, prompt_, "ask for a passphrase on the terminal");
  command.option(option_ + "-file", "FILE", file_, "take it from the first line of FILE");
  command.option(option_ + "-env", "NAME", variable_, "take it from an environment variable");
  command.option(option_ + "-fd", "N", descriptor_, "take it from the first line of descriptor N");
}

bool PassphraseOption::given() const {
  const int forms =
      int{prompt_} + int{file_.has_value()} + int{variable_.has_value()} + int{descriptor_.has_value()};
  if (forms > 1)
    throw command_.usage_error("give only one of " + option_ + " and its -file, -env and -fd forms");
  return forms == 1;
}

PassphraseOption::Raw PassphraseOption::read_raw(Ask ask) {
  if (descriptor_ || file_) {
    Raw raw = descriptor_ ? read_descriptor(*descriptor_) : read_file(*file_);
    if (ask == Ask::kTwice) refuse_key_file(raw.bytes, raw.where);
    return raw;
  }
  if (!variable_) return read_terminal(ask);
  const char* value = std::getenv(variable_->c_str());
  // Unnamed, since the usual slip is to give the passphrase itself.
  if (value == nullptr) throw command_.usage_error(option_ + "-env: no environment variable has that name");
  const ByteView bytes = as_bytes(value);
  return {{bytes.begin(), bytes.end()}, "$" + printable(*variable_), false};
}

PassphraseOption::Raw PassphraseOption::read_file(const std::string& path) {
  keys::KeyFile file = sources_.read(path);
  return {std::move(file.content), file.name, true};
}

PassphraseOption::Raw PassphraseOption::read_descriptor(const std::string& number) try {
  if (number.find_first_not_of("0123456789") != std::string::npos) {
    throw command_.usage_error(option_ + "-fd takes a descriptor's number");
  }
  const auto descriptor = static_cast<int>(parse_count(number, option_ + "-fd", 0, INT_MAX));
  const File file = File::duplicate(descriptor, "descriptor " + number);
  sources_.add(file.status());
  return {read_line(file), file.name(), true};
} catch (const Error& error) {
  throw Error(Failure::kUsage, error.what());
}

PassphraseOption::Raw PassphraseOption::read_terminal(Ask ask) const {
  SecretBytes line = prompt_for_secret(is_new_ ? "New passphrase: " : "Passphrase: ");
  if (ask == Ask::kTwice && !line.empty() &&
      !equal_in_constant_time(line, prompt_for_secret("Confirm passphrase: "))) {
    throw Error(Failure::kUsage, "the two passphrases do not match");
  }
  return {std::move(line), "terminal", false};
}

keys::Passphrase& PassphraseOption::get(Ask ask) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (passphrase_) return *passphrase_;
  try {
    const Raw raw = read_raw(ask);
    const SecretBytes text = raw.from_file ? keys::first_line(raw.bytes, raw.where) : raw.bytes;
    if (!prompts() && trim(as_text(text)).size() != text.size()) {
      warn(raw.where + ": the passphrase starts or ends with a blank or a CR, which counts as part of it");
    }
    return passphrase_.emplace(text, raw.where);
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }
}

CostOptions::CostOptions(CommandLine& command) {
  command.option("--kdf-memory", "SIZE", memory_, "Argon2 memory for a new passphrase (256M)");
  command.option("--kdf-passes", "N", passes_, "Argon2 passes for a new passphrase (3)");
}

keys::Argon2Cost CostOptions::cost() const {
  keys::Argon2Cost cost;
  if (passes_) cost.passes = static_cast<uint32_t>(parse_count(*passes_, "--kdf-passes", 1, UINT32_MAX));
  if (memory_) {
    const uint64_t kib = parse_size(*memory_, "--kdf-memory") / kKiB;
    cost.memory_kib = kib <= UINT32_MAX ? static_cast<uint32_t>(kib) : 0;
    if (!cost.is_valid()) {
      throw Error(Failure::kUsage, "--kdf-memory must be at least 8K and under 4T",
                  "give a unit, as in 256M");
    }
  }
  if (cost.is_costly()) warn("at this Argon2 cost, readers will need --allow-costly-kdf");
  return cost;
}

}  // namespace gcmcrypt::cmd
