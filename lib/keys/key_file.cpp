#include "keys/key_file.h"

#include <map>
#include <set>

#include "keys/ascii.h"
#include "keys/kinds/ssh.h"
#include "keys/words.h"

namespace gcmcrypt::keys {
namespace {

constexpr size_t kMostWarnings = 100;

enum class Use { kFiles, kTunnels };

Error as_usage_error(const Error& error) { return error.restated(Failure::kUsage, error.what()); }

bool has_a_word_like_a_key(std::string_view text) {
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    if (word.size() >= kShortestKeyText && has_key_prefix(word)) return true;
  }
  return false;
}

class Parser {
 public:
  Parser(const KeyFile& file, Wanted wanted, Use use, std::vector<KeyFile>* locked = nullptr)
      : file_(file), wanted_(wanted), use_(use), locked_(locked) {}

  ParsedKeys parse() {
    refuse_other_forms(classify(file_.content).form);
    const SecretBytes text = decode_text(file_.content, file_.name);
    joins_words_ = wanted_ == Wanted::kPublic || may_be_typed(as_text(text));
    for (rest_ = as_text(text); !rest_.empty();) {
      ++number_;
      parse_line(take_line(rest_));
    }
    if (parsed_.entries.empty() && (locked_ == nullptr || locked_->empty())) refuse_no_keys();
    // ssh-keyscan prints a line for each type of key, and a host needs only one.
    for (auto& [hosts, warning] : unused_) {
      if (hosts.empty() || !usable_hosts_.contains(hosts)) parsed_.passed_over.push_back(std::move(warning));
    }
    shorten(parsed_.warnings);
    shorten(parsed_.passed_over);
    return std::move(parsed_);
  }

  // The authorized_keys options of the entry with that index, if it has any.
  const std::string& options_of(size_t index) { return options_[index]; }

 private:
  std::string where() const { return file_.name + ": line " + std::to_string(number_); }

  void shorten(std::vector<std::string>& warnings) const {
    const size_t count = warnings.size();
    if (count <= kMostWarnings) return;
    warnings.resize(kMostWarnings);
    warnings.push_back(file_.name + ": " + counted(count - kMostWarnings, "more such warning"));
  }

  void refuse_other_forms(KeyFileForm form) const {
    if (form == KeyFileForm::kLocked) {
      throw Error(Failure::kUsage, file_.name + ": this key file is encrypted, and cannot be unlocked here",
                  Reason::kLockedKeyFile);
    }
    if (form == KeyFileForm::kForeign && wanted_ != Wanted::kPublic) {
      throw Error(Failure::kUsage,
                  file_.name + ": hex, base64 or raw bytes do not say what kind of key they are",
                  Reason::kForeignKey);
    }
    if (form == KeyFileForm::kForeign)
      throw Error(Failure::kUsage, file_.name + ": line 1: not a key", Reason::kNotAKey);
  }

  void refuse_no_keys() const {
    // A tunnel's list may be empty, or its last key could never be revoked.
    if (wanted_ == Wanted::kPublic && use_ == Use::kTunnels) return;
    if (first_unusable_) throw Error(*first_unusable_);
    if (wanted_ == Wanted::kPublic) return;
    const std::string message = file_.name + ": there is no key in this file";
    if (secret_in_comment_ == 0) throw Error(Failure::kUsage, message, Reason::kNoKey);
    throw Error(
        Failure::kUsage,
        message + ": its only secret key is inside a comment, on line " + std::to_string(secret_in_comment_),
        "start the key on a line of its own, with no # before it");
  }

  void parse_line(std::string_view line) {
    if (line.empty()) return;
    if (line.starts_with('#')) {
      if (parsed_.entries.empty() && secret_in_comment_ == 0 && !find_secrets(as_bytes(line)).empty())
        secret_in_comment_ = number_;
    } else if (line.starts_with(kSshBegin)) {
      parse_ssh_private_key(line.data() + kSshBegin.size());
    } else if (const auto ssh = has_key_prefix(line) ? std::nullopt : SshLine::split(line)) {
      parse_ssh_line(*ssh);
    } else {
      parse_plain_line(line);
    }
  }

  void parse_plain_line(std::string_view line) {
    std::string_view rest(line.data(), rest_.data() + rest_.size());
    const std::optional<SecretBytes> whole = joins_words_ ? take_key_text(rest) : std::nullopt;
    const char* const end = rest.data();
    if (whole) {
      rest_ = rest;
      rest = take_line(rest_);
    } else {
      rest = line;
    }
    const std::string_view word = whole ? as_text(*whole) : take_word(rest);
    const std::string_view name = without_comment(rest);
    // parse_key has better advice for these.
    const bool is_option = starts_in_any_case(word, "from=") || starts_in_any_case(word, "expiry-time=");
    if ((!is_option && has_a_word_like_a_key(name)) || (!has_key_prefix(word) && holds_ssh_key(name))) {
      throw Error(Failure::kUsage, where() + ": a key stands after other text",
                  "start each key on a line of its own");
    }
    const AnyKey key = parse_key(has_key_prefix(word) ? word : line, where());
    add(key, name);
    warn_of_second_key(rest, key);
    count_line_breaks({line.data(), end});
  }

  // `block` does not end with a line break.
  void count_line_breaks(std::string_view block) {
    for (take_line(block); !block.empty(); take_line(block)) ++number_;
  }

  void parse_ssh_line(const SshLine& line) {
    if (!line.is_supported()) {
      pass_over(unsupported_ssh_type(line.type, where()), line.hosts);
      return warn_of_second_key(line.rest, std::nullopt);
    }
    const AnyKey key = line.key(where());
    add(key, without_comment(line.rest));
    options_[parsed_.entries.size() - 1] = line.options;
    usable_hosts_.insert(line.hosts);
    warn_of_second_key(line.rest, key);
  }

  // `body` is where the BEGIN marker ends.
  void parse_ssh_private_key(const char* body) {
    rest_ = std::string_view(body, rest_.data() + rest_.size());
    const auto key = SshPrivateKey::take(rest_);
    if (!key) throw Error(Failure::kUsage, where() + ": this OpenSSH private key is damaged or cut short");
    if (wanted_ == Wanted::kPublic) {
      throw Error(Failure::kUsage, where() + ": this is a secret key, where a public key is needed",
                  "give the .pub file beside it");
    }
    if (key->secret_key) {
      add(*key->secret_key, {});
    } else if (!key->is_locked()) {
      pass_over(unsupported_ssh_type(key->type, where()));
    } else if (locked_ != nullptr) {
      locked_->push_back({file_.name, {}, key->text});
    } else {
      throw Error(Failure::kUsage,
                  file_.name + ": this SSH key has a passphrase, and cannot be unlocked here",
                  "`ssh-keygen -p` removes the passphrase from a copy");
    }
    count_line_breaks({body, rest_.data()});
    --number_;  // the END line is counted when the rest of it is read
  }

  void add(const AnyKey& key, std::string_view name) {
    if (wanted_ == Wanted::kPublic) require_public(key, where());
    if (wanted_ == Wanted::kSecret && key.is_public()) {
      throw Error(Failure::kUsage, where() + ": this is a public key, where a secret key is needed",
                  Reason::kPublicForSecret);
    }
    if (!key.is_public() && !name.empty())
      throw Error(Failure::kUsage, where() + ": text follows the key", "start a comment with #");
    if (use_ == Use::kTunnels && !key.is(kX25519Key) && !key.is(kSharedKey))
      return pass_over(not_for_tunnels(key, where()));

    // The daemon finds repeats itself, across all of a tunnel's lists.
    if (const auto [first, is_new] = lines_.emplace(key, number_); !is_new && use_ == Use::kFiles)
      parsed_.warnings.push_back(where() + ": this key is listed twice, first on line " +
                                 std::to_string(first->second));
    parsed_.entries.push_back({key, std::string(name)});
  }

  // It becomes a warning, or the error if the file has no usable key.
  void pass_over(const Error& unusable, std::string_view hosts = {}) {
    if (!first_unusable_) first_unusable_ = unusable;
    unused_.emplace_back(hosts, std::string(unusable.what()) + "; it is passed over");
  }

  // `text` follows `key` on its line. The key's own public half is allowed there.
  void warn_of_second_key(std::string_view text, const std::optional<AnyKey>& key) {
    const auto is_another = [&](const AnyKey& found) { return !key || found != key->public_half(); };
    if (!holds_ssh_key(text) && std::ranges::none_of(find_keys(text), is_another)) return;
    unused_.emplace_back(
        "",
        where() + ": a second key stands in the name or comment, and is not used: were two lines joined?");
  }

  const KeyFile& file_;
  Wanted wanted_;
  Use use_;
  std::vector<KeyFile>* locked_;
  bool joins_words_ = false;
  std::string_view rest_;
  size_t number_ = 0;
  ParsedKeys parsed_;
  std::vector<std::pair<std::string_view, std::string>> unused_;  // a line's hosts, if any, and its warning
  std::set<std::string_view> usable_hosts_;
  std::map<size_t, std::string> options_;
  std::map<AnyKey, size_t> lines_;
  std::optional<Error> first_unusable_;
  size_t secret_in_comment_ = 0;  // its line
};

std::vector<ParsedKeys::Entry> entries_of(ParsedKeys parsed, std::vector<std::string>* warnings) {
  if (warnings != nullptr) std::ranges::move(parsed.passed_over, std::back_inserter(*warnings));
  return std::move(parsed.entries);
}

}  // namespace

KeyFile KeyFile::read(const std::string& path) try {
  return read(File::open(path));
} catch (const Error& error) {
  const bool is_key = has_key_prefix(path) || holds_ssh_key(path) || trim(path).starts_with("-----BEGIN");
  if (!is_key || path.size() < kShortestKeyText) throw as_usage_error(error);
  throw Error(Failure::kUsage, "a key was given where the name of a key file is needed",
              Reason::kKeyForFileName);
}

KeyFile KeyFile::read(const File& file) try {
  KeyFile result{file.name(), file.status(), file.read_past(kMaxKeyFileSize)};
  if (result.content.size() > kMaxKeyFileSize) {
    throw Error(Failure::kUsage,
                file.name() + ": too large for a key or passphrase file (the limit is 4 MiB)");
  }
  return result;
} catch (const Error& error) {
  throw as_usage_error(error);
}

ParsedKeys parse_keys(const KeyFile& file, Wanted wanted, std::vector<KeyFile>* locked) {
  return Parser(file, wanted, Use::kFiles, locked).parse();
}

SecretKeys parse_secret_keys(const KeyFile& file, std::vector<std::string>* warnings) {
  SecretKeys keys;
  for (const auto& entry : entries_of(Parser(file, Wanted::kSecret, Use::kTunnels).parse(), warnings)) {
    if (const auto secret = entry.key.x25519_secret()) {
      keys.secret.push_back(*secret);
    } else {
      keys.shared.push_back({Secret<kKeySize>(entry.key.bytes().first<kKeySize>())});
    }
  }
  return keys;
}

std::vector<NamedKey> parse_public_keys(const KeyFile& file, std::vector<std::string>* warnings) {
  std::vector<NamedKey> keys;
  Parser parser(file, Wanted::kPublic, Use::kTunnels);
  for (const auto& [key, name] : entries_of(parser.parse(), warnings))
    keys.push_back({kX25519Key.x25519_public(key.bytes()), name, parser.options_of(keys.size())});
  return keys;
}

}  // namespace gcmcrypt::keys
