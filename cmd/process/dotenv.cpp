#include "cmd/process/dotenv.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr std::string_view kSpaces = " \t";
constexpr std::string_view kNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
// After a backslash between double quotes, these stand for themselves, as in the shell.
constexpr std::string_view kEscaped = "\"\\$`";

// CRLF and CR become LF, and the last line gets one too.
SecretBytes with_plain_line_ends(ByteView text) {
  SecretBytes plain;
  uint8_t previous = 0;
  for (const uint8_t byte : text) {
    if (byte != '\n' || previous != '\r') plain.push_back(byte == '\r' ? '\n' : byte);
    previous = byte;
  }
  plain.push_back('\n');
  return plain;
}

class Parser {
 public:
  // `text` ends with LF, so what is left of it is empty only between lines.
  Parser(std::string_view text, const std::string& name) : text_(text), rest_(text), name_(name) {}

  // Skips blank lines and comments.
  bool has_entry() {
    while (!rest_.empty() && is_blank_or_comment(line())) take_until(rest_, '\n');
    return !rest_.empty();
  }

  SecretBytes take_entry() {
    start_ = rest_.data();
    rest_.remove_prefix(static_cast<size_t>(trim(line()).data() - start_));
    SecretBytes entry;
    std::string_view name = take_all_of(kNameCharacters);
    take_all_of(kSpaces);
    if (name == "export" && !rest_.starts_with('=')) name = take_all_of(kNameCharacters);
    take_all_of(kSpaces);
    if (name.empty() || !rest_.starts_with('=')) throw unreadable("it is not NAME=VALUE");
    rest_.remove_prefix(1);
    append(entry, as_bytes(name));
    entry.push_back('=');

    if (const char first = rest_[rest_.find_first_not_of(kSpaces)]; first == '"' || first == '\'') {
      take_quoted(first, entry);
    } else {
      append(entry, as_bytes(take_bare()));
    }
    if (std::ranges::count(entry, 0) != 0) throw unreadable("a variable cannot hold a zero byte");
    entry.push_back(0);
    return entry;
  }

 private:
  static bool is_blank_or_comment(std::string_view text) {
    return trim(text).empty() || trim(text).starts_with('#');
  }

  std::string_view line() const { return rest_.substr(0, rest_.find('\n')); }

  std::string_view take_all_of(std::string_view characters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // A # starts a comment only after a space, so that a password may hold one.
  std::string_view take_bare() {
    std::string_view value = take_until(rest_, '\n');
    value = value.substr(0, std::min(value.find(" #"), value.find("\t#")));
    value = value.substr(0, value.find_last_not_of(kSpaces) + 1);
    return value.substr(std::min(value.size(), value.find_first_not_of(kSpaces)));
  }

  void take_quoted(char quote, SecretBytes& entry) {
    take_until(rest_, quote);
    for (; !rest_.starts_with(quote); rest_.remove_prefix(1)) {
      if (rest_.empty()) throw unreadable("its quote is never closed");
      if (quote == '"' && rest_[0] == '\\' && kEscaped.find(rest_[1]) != std::string_view::npos)
        rest_.remove_prefix(1);
      entry.push_back(static_cast<uint8_t>(rest_[0]));
    }
    rest_.remove_prefix(1);
    if (!is_blank_or_comment(take_until(rest_, '\n'))) throw unreadable("text follows its closing quote");
  }

  Error unreadable(const std::string& cause) const {
    const auto number = std::count(text_.data(), start_, '\n') + 1;
    return {Failure::kUsage, name_ + ": line " + std::to_string(number) + ": " + cause,
            "`gcmcrypt edit` opens the file; a value with line breaks needs quotes around it"};
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& name_;
  const char* start_ = nullptr;  // of the entry that is being read
};

}  // namespace

std::vector<SecretBytes> parse_dotenv(ByteView content, const std::string& name) {
  const SecretBytes text = with_plain_line_ends(decode_text(content, name));
  std::vector<SecretBytes> entries;
  for (Parser parser(as_text(text), name); parser.has_entry();) entries.push_back(parser.take_entry());
  return entries;
}

}  // namespace gcmcrypt::cmd
