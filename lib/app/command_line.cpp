#include "app/command_line.h"

// CLI11's headers must come in this order.
// clang-format off
#include <CLI/App.hpp>
#include <CLI/Formatter.hpp>
#include <CLI/Config.hpp>
// clang-format on

#include <algorithm>

#include "app/spelling.h"
#include "base/text.h"

namespace gcmcrypt {
namespace {

std::string help_row(std::string label, std::string_view text, size_t width) {
  label.resize(std::max(width, label.size() + 2), ' ');
  return "  " + label.append(text) + "\n";
}

bool is_listed(const CLI::Option& option) {
  return !option.get_group().empty() && !option.get_description().empty();
}

bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() != 0; }

// The rest may be a passphrase, as in -pSECRET or --passphrase=SECRET.
std::string without_value(const std::string& word) {
  if (!word.starts_with('-')) return word;
  return word.substr(0, word.starts_with("--") ? word.find('=') : 2);
}

bool looks_like_option(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

Words long_names(const CLI::App& app) {
  Words names;
  for (const CLI::Option* option : app.get_options()) {
    if (!is_listed(*option)) continue;
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::string list_options(const CLI::App& app) {
  std::string listing;
  std::string group;
  for (const CLI::Option* option : app.get_options()) {
    if (!is_listed(*option)) continue;
    if (option->get_group() != group) listing += "\n" + (group = option->get_group()) + ":\n";
    std::string label = option->get_snames().empty() ? "    " : "-" + option->get_snames().front() + ", ";
    label += "--" + option->get_lnames().front() + " " + option->get_option_text();
    listing += help_row(label, option->get_description(), 32);
  }
  return listing;
}

}  // namespace

CommandLine::CommandLine(std::string name, std::string summary, Words arguments)
    : name_(std::move(name)),
      summary_(std::move(summary)),
      arguments_(std::move(arguments)),
      app_(std::make_unique<CLI::App>()) {
  app_->set_help_flag();
  // Operands are taken from the leftovers: as a positional option, "[a,b]" would be split in two.
  app_->allow_extras();
}

CommandLine::~CommandLine() = default;

void CommandLine::describe(std::string synopsis, std::string details) {
  synopsis_ = std::move(synopsis);
  details_ = std::move(details);
}

void CommandLine::flag(const std::string& names, bool& target, const std::string& help) {
  const auto set = [&target] { target = true; };
  app_->add_flag_callback(names, set, help)->disable_flag_override()->group(group_);
}

void CommandLine::option(const std::string& names, const std::string& value_name,
                         std::optional<std::string>& target, const std::string& help) {
  const CLI::callback_t store = [&target](const CLI::results_t& values) {
    target = values.at(0);
    return true;
  };
  app_->add_option(names, store, help)->option_text(value_name)->group(group_);
}

void CommandLine::repeatable(const std::string& names, const std::string& value_name, Words& target,
                             const std::string& help) {
  const CLI::callback_t store = [&target](const CLI::results_t& values) {
    target = values;
    return true;
  };
  app_->add_option(names, store, help)->take_all()->option_text(value_name)->group(group_);
}

Words CommandLine::parse(size_t most_operands) {
  app_->set_help_flag("-h,--help", "show this help")->group(group_);
  const auto separator = std::ranges::find(arguments_, "--");
  refuse_likely_mistakes({arguments_.begin(), separator});
  try {
    app_->parse(Words(std::make_reverse_iterator(separator), arguments_.rend()));
  } catch (const CLI::CallForHelp&) {
    show_help(list_options(*app_));
  } catch (const CLI::ParseError&) {
    // CLI11's own messages repeat the values, which may be secret.
    for (const CLI::Option* option : app_->get_options()) {
      if (option->get_multi_option_policy() == CLI::MultiOptionPolicy::Throw && option->count() > 1)
        throw usage_error(option->get_name() + " may be given only once");
    }
    throw usage_error("the options cannot be understood");
  }

  Words operands = app_->remaining();
  bare_operands_ = operands.size();
  if (separator != arguments_.end()) operands.insert(operands.end(), separator + 1, arguments_.end());
  if (operands.size() > most_operands)
    throw usage_error("unexpected argument " + printable(operands[most_operands]));
  return operands;
}

// CLI11 would give most of these a meaning, and the command would then succeed at something else.
void CommandLine::refuse_likely_mistakes(std::span<const std::string> words) const {
  const auto is_option = [this](const std::string& word) {
    return looks_like_option(word) && app_->get_option_no_throw(word.substr(0, word.find('='))) != nullptr;
  };
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!looks_like_option(*word)) continue;
    const CLI::Option* waiting = word->starts_with("--") ? check_long_option(*word) : check_letters(*word);
    if (waiting == nullptr) continue;
    ++word;
    // The value is missing, as in `-o $UNSET -f`.
    if (word == words.end() || is_option(*word))
      throw usage_error(waiting->get_name() + " needs a value: " + waiting->get_option_text());
  }
}

const CLI::Option* CommandLine::check_long_option(const std::string& word) const {
  const std::string name = without_value(word);
  const CLI::Option& option = option_named(name);
  if (name == word) return takes_value(option) ? &option : nullptr;
  if (!takes_value(option)) throw usage_error(name + " takes no value");
  if (word.size() == name.size() + 1) throw usage_error(word + " has no value");
  return nullptr;
}

const CLI::Option* CommandLine::check_letters(const std::string& word) const {
  // -force would be -f -o rce, and openssl's -out would be -o ut. Two letters, as in -fo, are two options.
  const std::string as_long = "-" + word.substr(0, word.find('='));
  for (const std::string& name : long_names(*app_)) {
    if (as_long.size() > 4 && word[1] != 'p' && name.starts_with(as_long))
      throw Error(Failure::kUsage, "a long option starts with two dashes", "did you mean " + name + "?");
  }
  for (size_t at = 1; at < word.size(); ++at) {
    const std::string name{'-', word[at]};
    const std::string rest = word.substr(at + 1);
    const CLI::Option& option = option_named(name);
    // mysql and 7z take a password as -pSECRET, so people try that here.
    if (name == "-p" && !rest.empty()) {
      throw Error(Failure::kUsage, "nothing may be joined to -p",
                  "-p takes no passphrase, but asks for one; a script gives --passphrase-file");
    }
    // An -h in any other place was meant for another program, as in `--exec pg_dump -h db`.
    const bool ends_line = word == "-h" && &word == &arguments_.back();
    if (name == "-h" && !(ends_line && std::ranges::count_if(arguments_, looks_like_option) == 1))
      throw usage_error("-h asks for help, so it comes last and with no other option");
    if (!takes_value(option)) continue;
    if (rest.starts_with('=')) throw usage_error(name + " takes its value after a space, not after =");
    return rest.empty() ? &option : nullptr;
  }
  return nullptr;
}

const CLI::Option& CommandLine::option_named(const std::string& name) const {
  if (const CLI::Option* option = app_->get_option_no_throw(name)) return *option;
  const std::string message = "unknown option " + printable(name);
  const auto meant = nearest_name(name, long_names(*app_));
  throw meant ? Error(Failure::kUsage, message, "did you mean " + *meant + "?") : usage_error(message);
}

Error CommandLine::usage_error(const std::string& message) const {
  return {Failure::kUsage, message, "see `" + name_ + " --help`"};
}

Exit CommandLine::dispatch(std::span<const Choice> choices) {
  if (arguments_.empty()) throw usage_error("no command given");
  // `help encrypt` is `encrypt --help`.
  if (arguments_[0] == "help") arguments_[0] = "--help";
  if (arguments_[0] == "--help" || arguments_[0] == "-h")
    std::rotate(arguments_.begin(), arguments_.begin() + 1, arguments_.end());
  const std::string& first = arguments_[0];
  std::string listing = "\nCommands:\n";
  for (const Choice& choice : choices) {
    if (choice.name == first) {
      CommandLine chosen(name_ + " " + first, std::string(choice.summary),
                         {arguments_.begin() + 1, arguments_.end()});
      return choice.run(chosen);
    }
    listing += help_row(std::string(choice.name), choice.summary, 10);
  }
  if (first == "-h" || first == "--help") show_help(listing);
  throw unknown_command(choices);
}

Error CommandLine::unknown_command(std::span<const Choice> choices) const {
  const std::string name = without_value(arguments_[0]);
  const std::string message = "unknown command " + printable(name) + (name == arguments_[0] ? "" : "...");
  const auto pointing_to = [&](std::string_view meant) {
    return Error(Failure::kUsage, message, "did you mean `" + name_ + " " + std::string(meant) + "`?");
  };
  Words known;
  for (const Choice& choice : choices) known.emplace_back(choice.name);
  if (const auto meant = nearest_name(arguments_[0], known)) return pointing_to(*meant);
  for (const std::string& word : arguments_) {
    for (const Choice& choice : choices) {
      if (word == choice.name)
        return {Failure::kUsage, message, "put `" + word + "` first, and its options after it"};
      for (std::string_view rest = choice.known_elsewhere_as; !rest.empty();) {
        if (take_until(rest, ' ') == word) return pointing_to(choice.name);
      }
    }
  }
  return usage_error(message);
}

void CommandLine::show_help(const std::string& listing) const {
  throw HelpRequest{summary_ + "\n\nUsage: " + name_ + " " + synopsis_ + "\n" + listing + details_};
}

}  // namespace gcmcrypt
