#include "cmd/keys/plugin_dialogue.h"

#include <strings.h>

#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kMostCommands = 4096;
constexpr size_t kMostLines = 200;
constexpr size_t kLongestLine = 500;

std::string one_line(std::string_view text) { return printable(trim(text).substr(0, kLongestLine)); }

bool is_start_of(const std::string& answer, const std::string& choice) {
  return !answer.empty() && strncasecmp(answer.c_str(), choice.c_str(), answer.size()) == 0;
}

}  // namespace

std::optional<keys::Stanza> PluginDialogue::next(std::string_view wanted, Failure refusal) {
  std::optional<Error> slot_failure;  // another slot may still open
  while (++commands_ <= kMostCommands) {
    keys::Stanza command = plugin_.receive();
    const std::string_view type = command.type();
    if (type == wanted) {
      lacked_terminal_ = false;
      plugin_.send("ok");
      return command;
    }
    if (type == "done") {
      if (slot_failure) throw Error(*slot_failure);
      if (lacked_terminal_) throw failure_of(command, refusal);
      return std::nullopt;
    }
    if (type == "error") {
      plugin_.send("ok");
      if (command.word(1) != "stanza") throw failure_of(command, refusal);
      if (!slot_failure) slot_failure = failure_of(command, refusal);
    } else if (type == "msg") {
      show(command);
    } else if (type == "confirm" || type == "request-public" || type == "request-secret") {
      ask(command);
    } else {
      plugin_.send("unsupported");
    }
  }
  throw plugin_.error(Failure::kSystem,
                      "it sent more than " + counted(kMostCommands, "command") + ", and was stopped");
}

Error PluginDialogue::failure_of(const keys::Stanza& ending, Failure refusal) const {
  if (lacked_terminal_)
    return plugin_.error(Failure::kUsage, "it has a question, but there is no terminal to ask on");
  const std::string cause = one_line(as_text(ending.body));
  return plugin_.error(
      ending.word(1) == "internal" ? Failure::kSystem : refusal,
      cause.empty() ? "it failed, and gave no reason" : cause,
      ending.word(1) == "identity" || has_sent_secret_ ? Reason::kRefusedIdentity : Reason::kOther);
}

// Each line names the plugin, so that none can pass for ours.
std::string PluginDialogue::attributed(ByteView text) {
  std::string lines;
  std::string_view rest = trim(as_text(text));
  do {
    if (++lines_shown_ > kMostLines) {
      throw plugin_.error(Failure::kSystem, "it sent more than " + counted(kMostLines, "line") +
                                                " of messages, and was stopped");
    }
    std::string_view line = take_until(rest, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.append(lines.empty() ? "" : "\n").append(plugin_.program()).append(": ");
    lines += printable(line.substr(0, kLongestLine));
  } while (!rest.empty());
  return lines;
}

// Even with -q, since it may be all that says to touch the token.
void PluginDialogue::show(const keys::Stanza& message) {
  if (message.body != last_message_) write_message(attributed(message.body));
  last_message_ = message.body;
  plugin_.send("ok");
}

void PluginDialogue::ask(const keys::Stanza& request) {
  const std::string question = attributed(request.body);
  std::optional<Prompt> prompt;
  try {
    prompt.emplace("an answer", "");
  } catch (const Error&) {
    // The plugin decides whether it can do without.
    lacked_terminal_ = true;
    return plugin_.send("fail");
  }
  last_message_.clear();
  if (request.type() == "confirm") {
    confirm(request, *prompt, question);
  } else if (request.type() == "request-secret") {
    plugin_.send("ok", prompt->ask_secret(question + " "));
    has_sent_secret_ = true;
  } else {
    plugin_.send("ok", as_bytes(prompt->ask(question + " ")));
  }
}

// With two choices, only an answer that picks one counts.
void PluginDialogue::confirm(const keys::Stanza& request, const Prompt& prompt, const std::string& question) {
  const auto yes_bytes = keys::from_unpadded_base64(request.word(1));
  const auto no_bytes = keys::from_unpadded_base64(request.word(2));
  if (!yes_bytes || yes_bytes->empty() || !no_bytes) {
    throw plugin_.error(Failure::kSystem, "it asked for a confirmation with no valid choices");
  }
  const std::string yes = one_line(as_text(*yes_bytes)), no = one_line(as_text(*no_bytes));
  if (no.empty()) {
    prompt.ask(question + " [Enter: " + yes + "] ");
    return plugin_.send("ok yes");
  }
  const std::string choices = question + " [1: " + yes + ", 2: " + no + "] ";
  for (int tries = 0; tries < 3; ++tries) {
    const std::string answer(trim(prompt.ask(choices)));
    const bool is_yes = is_start_of(answer, yes), is_no = is_start_of(answer, no);
    if (answer == "1" || answer == "2") return plugin_.send(answer == "1" ? "ok yes" : "ok no");
    if (is_yes != is_no) return plugin_.send(is_yes ? "ok yes" : "ok no");
  }
  plugin_.send("fail");
}

}  // namespace gcmcrypt::cmd
