#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/arguments.h"
#include "daemon/control/control_client.h"
#include "daemon/probe.h"
#include "daemon/process/daemon.h"
#include "daemon/setup/admission.h"
#include "daemon/setup/init.h"
#include "daemon/systemd.h"
#include "daemon/upgrade/saved_state.h"

namespace gcmcrypt::daemon {
namespace {

void print(std::string_view text) { File::duplicate(STDOUT_FILENO, "standard output").write(as_bytes(text)); }

void complain(std::string_view text) {
  const std::string line = (is_journal(STDERR_FILENO) ? "<3>gcmcryptd: " : "gcmcryptd: ") + std::string(text);
  std::fputs(line.c_str(), stderr);
}

Settings load(const ConfigSource& source) {
  Files files(Files::Kinds::kAny);
  return load_settings(source, files);
}

void check(const ConfigSource& source) {
  const Settings settings = load(source);
  for (const std::string& warning : settings.warnings)
    std::fprintf(stderr, "gcmcryptd: warning: %s\n", warning.c_str());
  if (settings.unusable_keys != 0) {
    throw Error(Failure::kUsage,
                source.name() + ": the options of " + counted(settings.unusable_keys, "listed key") +
                    " cannot be enforced",
                "remove the option to admit the key, or else remove its line");
  }
  print(source.name() + ": ok, " + counted(settings.tunnels.size(), "tunnel") + "\n");
}

std::optional<std::string> named_tunnel(const Arguments& arguments) {
  return arguments.operands.empty() ? std::nullopt : std::optional(arguments.operands[0]);
}

Exit ask(const Arguments& arguments, Verb verb) {
  const ControlReply reply =
      ask_daemon(locate_control(arguments.source, arguments.control),
                 {verb, arguments.json, arguments.connections, named_tunnel(arguments)}, print);
  reply.code == Exit::kOk ? print(reply.text) : complain(reply.text);
  return reply.code;
}

// Waits for as long as the log's reader takes a line each second. Returns whether it took them all.
bool finish_log() {
  size_t left = SIZE_MAX;
  for (size_t before = 0; left != 0 && left != before;)
    before = std::exchange(left, flush_log(std::chrono::seconds(1)));
  return left == 0;
}

Exit serve(const ConfigSource& source, const Words& words) try {
  std::signal(SIGUSR1, SIG_IGN);
  run_daemon(source, Invocation::of_this_process(words));
  finish_log();
  return Exit::kOk;
} catch (const Error& error) {
  const bool as_json = log_format() == LogFormat::kJson;
  if (as_json) log(Level::kError, error.what(), {{"hint", hint_for(error)}});
  // If stderr is stuck, a complaint would keep us from exiting.
  if (!finish_log() || as_json) return exit_code(error);
  throw;
}

Exit run(const Words& words) {
  const Arguments arguments = parse_arguments({words.begin() + 1, words.end()});
  if (arguments.command == "reload") return ask(arguments, Verb::kReload);
  if (arguments.command == "upgrade") return ask(arguments, Verb::kUpgrade);
  if (arguments.command == "status") return ask(arguments, Verb::kStatus);
  if (arguments.command == "peers") return ask(arguments, Verb::kPeers);
  const Words& operands = arguments.operands;
  // A bad GCMCRYPT_KERNEL must stop us now, and not at the first connection.
  const std::string kernel(cipher::active_kernel().name);
  if (arguments.version) {
    print("gcmcryptd " GCMCRYPT_VERSION "\nkernel: " + kernel + "\n");
  } else if (arguments.upgrade_check) {
    print(answer_upgrade_check(*arguments.upgrade_check, arguments.source, kStateVersion));
  } else if (arguments.command == "check") {
    check(arguments.source);
  } else if (arguments.command == "probe") {
    return probe(load(arguments.source), named_tunnel(arguments), print) ? Exit::kOk : Exit::kSystem;
  } else if (arguments.command == "init") {
    print(init_tunnel(operands[0], arguments.source));
  } else if (arguments.command == "admit") {
    Admission{arguments.source, arguments.control, operands[0], print}.admit(operands[1], operands[2]);
  } else if (arguments.command == "revoke") {
    Admission{arguments.source, arguments.control, operands[0], print}.revoke(operands[1]);
  } else {
    return serve(arguments.source, words);
  }
  return Exit::kOk;
}

Exit run_or_help(const Words& words) try { return run(words); } catch (const HelpRequest& help) {
  print(help.text);
  return Exit::kOk;
}

}  // namespace
}  // namespace gcmcrypt::daemon

int main(int count, char** words) {
  using namespace gcmcrypt;
  forbid_core_dumps();
  for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  try {
    reserve_standard_descriptors();
    return static_cast<int>(daemon::run_or_help({words, words + count}));
  } catch (const std::exception&) {
    const Error error = current_error();
    const std::string hint = hint_for(error);
    daemon::complain(error.what() + std::string(hint.empty() ? "" : "\nhint: ") + hint + "\n");
    return static_cast<int>(exit_code(error));
  }
}
