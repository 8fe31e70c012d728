#include "keys/kinds/ssh.h"

#include "keys/ascii.h"
#include "keys/sodium_ready.h"
#include "keys/words.h"

namespace gcmcrypt::keys {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPrivateMagic = "openssh-key-v1\0"sv;
// Each key starts with its type's length in 32 bits, whose leading zeros encode as this.
constexpr std::string_view kBase64Start = "AAAA";
constexpr std::string_view kAuthority = "cert-authority";
constexpr std::string_view kHashedHost = "|1|";

bool is_type(std::string_view word) {
  constexpr size_t kLongest = 64;
  constexpr std::string_view kStarts[] = {"ssh-", "ecdsa-", "sk-", "rsa-sha2-"};
  return word.size() <= kLongest &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789@.-") == std::string_view::npos &&
         std::ranges::any_of(kStarts, [&](std::string_view start) { return word.starts_with(start); });
}

bool starts_with_option(std::string_view line) {
  constexpr std::string_view kFlags[] = {
      "agent-forwarding", kAuthority, "port-forwarding", "pty",           "restrict",
      "touch-required",   "user-rc",  "verify-required", "x11-forwarding"};
  constexpr std::string_view kWithValue[] = {"command=",      "environment=", "expiry-time=", "from=",
                                             "permitlisten=", "permitopen=",  "principals=",  "tunnel="};
  if (std::ranges::any_of(kWithValue, [&](std::string_view name) { return starts_in_any_case(line, name); }))
    return true;
  if (starts_in_any_case(line, "no-")) line.remove_prefix(3);
  const std::string_view name = line.substr(0, line.find_first_of(", \t"));
  return std::ranges::any_of(kFlags, [&](std::string_view flag) {
    return name.size() == flag.size() && starts_in_any_case(name, flag);
  });
}

// As ssh-keyscan prints them: names and addresses, or a hash of one.
bool starts_with_hosts(std::string_view line) {
  const std::string_view word = take_word(line);
  const size_t mark = word.find_first_of(".:");
  if (word.starts_with(kHashedHost) || word.find("::") != std::string_view::npos) return true;
  if (mark != std::string_view::npos) return mark != 0 && mark + 1 < word.size();

  // A name with no dot could be a word that disables the line. But ssh-keyscan writes in lower case, and
  // puts nothing after the key.
  constexpr std::string_view kDisabling[] = {"deleted", "disabled", "expired", "old", "removed", "revoked"};
  take_word(line);
  take_word(line);
  return line.empty() && !word.empty() && is_alphanumeric(word[0]) &&
         std::ranges::count(kDisabling, word) == 0 &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-,") == std::string_view::npos;
}

// As sshd(8) has them: no blanks but in quotes, where \" is a quote. Returns whether one is kAuthority.
bool skip_options(std::string_view& line) {
  bool is_authority = false;
  bool is_quoted = false;
  for (char previous = ','; !line.empty() && (is_quoted || static_cast<uint8_t>(line[0]) > ' ');) {
    is_authority |= !is_quoted && previous == ',' && starts_in_any_case(line, kAuthority);
    if (line[0] == '"' && previous != '\\') is_quoted = !is_quoted;
    previous = line[0];
    line.remove_prefix(1);
  }
  line = trim(line);
  return is_authority;
}

// RFC 4251, section 5. Past the end, every field is empty and is_whole() is false.
class Fields {
 public:
  explicit Fields(ByteView bytes) : rest_(bytes) {}

  ByteView bytes(size_t size) {
    is_whole_ &= size <= rest_.size();
    if (!is_whole_) return {};
    const ByteView field = rest_.first(size);
    rest_ = rest_.subspan(size);
    return field;
  }
  uint32_t number() {
    const ByteView field = bytes(4);
    return is_whole_ ? load_big_endian<uint32_t>(field.data()) : 0;
  }
  ByteView string() { return bytes(number()); }

  bool is_whole() const { return is_whole_; }
  bool is_at_end() const { return is_whole_ && rest_.empty(); }

 private:
  ByteView rest_;
  bool is_whole_ = true;
};

// Empty also for a point that is not in the main subgroup.
std::optional<PublicKey> public_key_of(ByteView blob) {
  Fields fields(blob);
  const bool is_ed25519 = as_text(fields.string()) == kSshEd25519;
  const ByteView point = fields.string();
  if (!is_ed25519 || point.size() != kKeySize || !fields.is_at_end()) return std::nullopt;
  ensure_sodium_ready();
  PublicKey key;
  if (crypto_sign_ed25519_pk_to_curve25519(key.bytes.data(), point.data()) != 0) return std::nullopt;
  return key;
}

std::optional<SecretKey> secret_key_of(ByteView section) {
  Fields fields(section);
  const uint32_t check = fields.number();
  if (fields.number() != check || as_text(fields.string()) != kSshEd25519) return std::nullopt;
  fields.string();  // the public key, again
  const ByteView pair = fields.string();
  if (pair.size() != crypto_sign_ed25519_SECRETKEYBYTES) return std::nullopt;
  Secret<kKeySize> scalar;
  crypto_sign_ed25519_sk_to_curve25519(scalar.data(), pair.data());
  return SecretKey(scalar);
}

std::optional<SshPrivateKey> private_key_of(ByteView bytes) {
  Fields fields(bytes);
  if (as_text(fields.bytes(kPrivateMagic.size())) != kPrivateMagic) return std::nullopt;
  const bool is_plain = as_text(fields.string()) == "none";
  fields.string();  // the key derivation
  fields.string();  // and its options
  const uint32_t key_count = fields.number();
  const ByteView blob = fields.string();
  const ByteView section = fields.string();
  SshPrivateKey key{std::string(as_text(Fields(blob).string()))};
  if (!fields.is_whole() || key_count != 1 || !is_type(key.type)) return std::nullopt;
  if (key.type != kSshEd25519) return key;

  key.public_key = public_key_of(blob);
  if (!key.public_key) return std::nullopt;
  if (!is_plain) return key;
  key.secret_key = secret_key_of(section);
  if (!key.secret_key || key.secret_key->public_key() != key.public_key) return std::nullopt;
  return key;
}

}  // namespace

std::optional<SshLine> SshLine::split(std::string_view line) {
  std::string_view rest = line;
  std::string_view type = take_word(rest);
  // A host may be called ssh-gateway.
  if (std::string_view next = rest; is_type(type) && !is_type(take_word(next))) {
    const std::string_view base64 = take_word(rest);
    return SshLine{type, base64, rest};
  }
  // sshd ignores a line that starts with any other word, so someone may have disabled the key that way.
  if (!starts_with_option(line) && !starts_with_hosts(line)) return std::nullopt;
  rest = line;
  const bool is_authority = skip_options(rest);
  const std::string_view first = trim(std::string_view(line.data(), rest.empty() ? line.end() : rest.data()));
  const bool has_options = starts_with_option(line) ||
                           (first.find('=') != std::string_view::npos && !first.starts_with(kHashedHost));
  type = take_word(rest);
  const std::string_view base64 = take_word(rest);
  if (!is_type(type) || !base64.starts_with(kBase64Start)) return std::nullopt;
  return SshLine{is_authority ? kAuthority : type, base64, rest, has_options ? first : "",
                 has_options ? "" : first};
}

PublicKey SshLine::key(const std::string& where) const {
  if (!is_supported()) throw unsupported_ssh_type(type, where);
  const auto blob = from_base64(base64);
  if (const auto key = blob ? public_key_of(*blob) : std::nullopt) return *key;
  throw Error(Failure::kUsage, where + ": the SSH key is mistyped or cut short",
              "copy the whole line again, and quote it in a shell");
}

bool holds_ssh_key(std::string_view text) {
  for (size_t at = 0; (at = text.find(kSshEd25519)) != std::string_view::npos;) {
    text = trim(text.substr(at + kSshEd25519.size()));
    if (text.starts_with(kBase64Start)) return true;
  }
  return false;
}

std::optional<SshPrivateKey> SshPrivateKey::take(std::string_view& text) {
  const size_t end = text.find(kSshEnd);
  std::string_view lines = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + kSshEnd.size());
  if (end == std::string_view::npos) return std::nullopt;

  SecretBytes base64;
  while (!lines.empty()) {
    for (std::string_view line = take_line(lines); !line.empty();) append(base64, as_bytes(take_word(line)));
  }
  const auto bytes = from_base64(as_text(base64));
  auto key = bytes ? private_key_of(*bytes) : std::nullopt;
  if (!key) return std::nullopt;
  for (const ByteView line : {as_bytes(kSshBegin), ByteView(base64), as_bytes(kSshEnd)}) {
    append(key->text, line);
    key->text.push_back('\n');
  }
  return key;
}

Error unsupported_ssh_type(std::string_view type, const std::string& where) {
  return {Failure::kUsage,
          where + ": this is an SSH key of type " + std::string(type) +
              ", which gcmcrypt cannot use: only ssh-ed25519 is supported",
          Reason::kUnsupportedKey};
}

}  // namespace gcmcrypt::keys
