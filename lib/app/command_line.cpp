#include "app/command_line.h"

// CLI11's headers must come in this order.
// clang-format off
#include <CLI/App.hpp>
#include <CLI/Formatter.hpp>
#include <CLI/Config.hpp>
// clang-format on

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
  flag(names, set, help);
}

void CommandLine::flag(const std::string& names, std::function<void()> action, const std::string& help) {
  app_->add_flag_callback(names, std::move(action), help)->disable_flag_override()->group(group_);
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
  for (auto word = arguments_.begin(); word != separator; ++word) {
    // From an unset shell variable. CLI11 would take the next word, perhaps an input, as the value.
    if (word->starts_with("--") && word->find('=') == word->size() - 1) {
      throw usage_error(printable(*word) + " has no value");
    }
  }
  try {
    app_->parse(Words(std::make_reverse_iterator(separator), arguments_.rend()));
  } catch (const CLI::CallForHelp&) {
    show_help(list_options(*app_));
  } catch (const CLI::ParseError&) {
    throw misused_option({arguments_.begin(), separator});
  }

  Words operands = app_->remaining();
  for (const std::string& word : operands) {
    if (word.size() > 1 && word[0] == '-') throw unknown_option(word);
  }
  bare_operands_ = operands.size();
  if (separator != arguments_.end()) operands.insert(operands.end(), separator + 1, arguments_.end());
  if (operands.size() > most_operands)
    throw usage_error("unexpected argument " + printable(operands[most_operands]));
  return operands;
}

Words CommandLine::values_attached_to(char letter) const {
  const auto is_flag = [this](char name) {
    const CLI::Option* option = app_->get_option_no_throw({'-', name});
    return option != nullptr && !takes_value(*option);
  };
  Words values;
  for (const std::string& word : arguments_) {
    if (word == "--") break;
    if (!word.starts_with('-')) continue;
    const auto option = std::find_if_not(word.begin() + 1, word.end(), is_flag);
    if (option != word.end() && std::find(word.begin(), option, letter) != option) {
      values.emplace_back(option + 1, word.end());
    }
  }
  return values;
}

Error CommandLine::usage_error(const std::string& message) const {
  return {Failure::kUsage, message, "see `" + name_ + " --help`"};
}

Exit CommandLine::dispatch(std::span<const Choice> choices) {
  if (arguments_.empty()) throw usage_error("no command given");
  if (arguments_[0] == "help") {
    arguments_.erase(arguments_.begin());
    arguments_.emplace_back("--help");
  }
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

// CLI11 tells its causes apart only in its own words.
Error CommandLine::misused_option(std::span<const std::string> words) const {
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    const CLI::Option* option = name.starts_with('-') ? app_->get_option_no_throw(name) : nullptr;
    if (option != nullptr && !takes_value(*option) && name != word)
      return usage_error(name + " takes no value");
  }
  for (const CLI::Option* option : app_->get_options()) {
    if (option->get_multi_option_policy() == CLI::MultiOptionPolicy::Throw && option->count() > 1) {
      return usage_error(option->get_name() + " may be given only once");
    }
  }
  // Only the last word can lack its value. Of several letters, as in -fo, it is the last that does.
  const std::string& last = words.back();
  const CLI::Option* option =
      app_->get_option_no_throw(last.starts_with("--") ? last : std::string{'-', last.back()});
  if (option == nullptr) return usage_error("the options cannot be understood");
  return usage_error(option->get_name() + " needs a value: " + option->get_option_text());
}

Error CommandLine::unknown_option(const std::string& word) const {
  const std::string name = without_value(word);
  const std::string message = "unknown option " + printable(name);
  Words known;
  for (const CLI::Option* option : app_->get_options()) {
    if (!is_listed(*option)) continue;
    for (const std::string& long_name : option->get_lnames()) known.push_back("--" + long_name);
  }
  const auto meant = nearest_name(name, known);
  return meant ? Error(Failure::kUsage, message, "did you mean " + *meant + "?") : usage_error(message);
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
