// One subcommand's options and help. This hides CLI11, whose header is slow to compile.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/exit.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace gcmcrypt {

using Words = std::vector<std::string>;

// As exec takes them, with a null at the end.
inline std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

// Thrown by parse() and dispatch(), for the program to print.
struct HelpRequest {
  std::string text;
};

class CommandLine {
 public:
  // `name` is as typed, such as "gcmcrypt encrypt"; `arguments` are what follows it.
  CommandLine(std::string name, std::string summary, Words arguments);
  ~CommandLine();

  // For the help: what follows the name, and the text after the options.
  void describe(std::string synopsis, std::string details);
  // The heading of the options added next. An option with an empty heading or help is accepted, but not
  // listed.
  void group(std::string title) { group_ = std::move(title); }

  // `names` is like "-k,--key". The targets are set by parse().
  void flag(const std::string& names, bool& target, const std::string& help);
  void option(const std::string& names, const std::string& value_name, std::optional<std::string>& target,
              const std::string& help);
  void repeatable(const std::string& names, const std::string& value_name, Words& target,
                  const std::string& help);

  // Returns the operands.
  Words parse(size_t most_operands = SIZE_MAX);

  // How many of the operands came before any "--".
  size_t bare_operands() const { return bare_operands_; }

  Error usage_error(const std::string& message) const;

  struct Choice {
    std::string_view name;
    std::string_view summary;
    Exit (*run)(CommandLine&);
    // What other tools call it, between spaces. These only draw a hint.
    std::string_view known_elsewhere_as = {};
  };
  // In place of options and parse(): runs the subcommand that the first argument names.
  Exit dispatch(std::span<const Choice> choices);

 private:
  void refuse_likely_mistakes(std::span<const std::string> words) const;
  // Each returns the option that takes the next word as its value, or null.
  const CLI::Option* check_long_option(const std::string& word) const;
  const CLI::Option* check_letters(const std::string& word) const;
  // Throws if there is none.
  const CLI::Option& option_named(const std::string& name) const;
  Error unknown_command(std::span<const Choice> choices) const;
  [[noreturn]] void show_help(const std::string& listing) const;

  std::string name_;
  std::string summary_;
  Words arguments_;
  std::string synopsis_;
  std::string details_;
  std::string group_ = "Options";
  size_t bare_operands_ = 0;
  std::unique_ptr<CLI::App> app_;
};

}  // namespace gcmcrypt
