#include <getopt.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/control/control_client.h"
#include "daemon/serve/daemon.h"

namespace gcmcrypt::daemon {
namespace {

constexpr std::string_view kHelp = R"(Encrypts and decrypts socket connections.

Usage:
  gcmcryptd [-c FILE]                  run in the foreground
  gcmcryptd [-c FILE] check            validate the configuration and its keys
  gcmcryptd [-c FILE] reload           have the running daemon load them again, and wait
  gcmcryptd [-c FILE] status [--json]  show its tunnels, connections and peers

Options:
  -c, --config FILE   the configuration (default /etc/gcmcrypt/gcmcryptd.toml)
      --control PATH  for reload and status: the control socket, if FILE does not name it
  -h, --help          show this help
      --version       show the version and the kernel in use

SIGHUP reloads. SIGTERM drains and stops; a second one aborts what is left.
)";

struct Arguments {
  std::string command;
  std::string config = "/etc/gcmcrypt/gcmcryptd.toml";
  std::optional<std::string> control;
  bool json = false;
};

[[noreturn]] void refuse(const std::string& cause) {
  throw Error(Failure::kUsage, cause, "see gcmcryptd --help");
}

Arguments parse_arguments(int count, char** words) {
  const option options[] = {
      {"config", required_argument, nullptr, 'c'}, {"control", required_argument, nullptr, 's'},
      {"json", no_argument, nullptr, 'j'},         {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'V'},      {}};
  Arguments arguments;
  // The "-" takes words in order, as letter 1, and the ":" leaves the errors to us.
  for (int word = optind, letter = 0; (letter = getopt_long(count, words, "-:c:h", options, nullptr)) != -1;
       word = optind) {
    if (letter == 'h') return {.command = "--help", .control = {}};
    if (letter == 'V') return {.command = "--version", .control = {}};
    if (letter == '?') refuse("unknown option " + printable(words[word]));
    if (letter == ':') refuse(printable(words[word]) + " needs a value");
    if (letter == 'c') arguments.config = optarg;
    if (letter == 's') arguments.control = optarg;
    if (letter == 'j') arguments.json = true;
    if (letter != 1) continue;
    const std::string command = optarg;
    if (!arguments.command.empty() || (command != "check" && command != "reload" && command != "status")) {
      refuse("unexpected \"" + printable(command) +
             "\"; the commands are check, reload and status, and a file goes after -c");
    }
    arguments.command = command;
  }
  if (optind < count) refuse("unexpected \"" + printable(words[optind]) + "\"");
  if (arguments.json && arguments.command != "status") refuse("--json is for status");
  if (arguments.control && arguments.command != "status" && arguments.command != "reload")
    refuse("--control is for reload and status");
  return arguments;
}

void print(std::string_view text) { File::duplicate(STDOUT_FILENO, "standard output").write(as_bytes(text)); }

void complain(std::string_view text) {
  const std::string line = (is_journal(STDERR_FILENO) ? "<3>gcmcryptd: " : "gcmcryptd: ") + std::string(text);
  std::fputs(line.c_str(), stderr);
}

void check(const std::string& path) {
  Files files(Files::Kinds::kAny);
  const Settings settings = load_settings({path}, files);
  for (const std::string& warning : settings.warnings)
    std::fprintf(stderr, "gcmcryptd: warning: %s\n", warning.c_str());
  print(printable(path) + ": ok, " + counted(settings.tunnels.size(), "tunnel") + "\n");
}

Exit ask(const Arguments& arguments) {
  Command command = arguments.json ? Command::kStatusAsJson : Command::kStatus;
  if (arguments.command == "reload") command = Command::kReload;
  const ControlReply reply = ask_daemon(arguments.control ? net::parse_endpoint("unix:" + *arguments.control)
                                                          : locate_control(arguments.config),
                                        command);
  if (reply.code == Exit::kOk) {
    print(reply.text);
  } else {
    complain(reply.text);
  }
  return reply.code;
}

Exit run(const Arguments& arguments) {
  if (arguments.command == "reload" || arguments.command == "status") return ask(arguments);
  if (arguments.command == "--help") {
    print(kHelp);
    return Exit::kOk;
  }
  // A bad GCMCRYPT_KERNEL must stop us now, and not at the first connection.
  const std::string kernel(cipher::active_kernel().name);
  if (arguments.command == "--version") {
    print("gcmcryptd " GCMCRYPT_VERSION "\nkernel: " + kernel + "\n");
  } else if (arguments.command == "check") {
    check(arguments.config);
  } else {
    Daemon(arguments.config, take_activated_sockets()).run();
    flush_log(std::chrono::seconds(1));
  }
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
    return static_cast<int>(daemon::run(daemon::parse_arguments(count, words)));
  } catch (const Error& error) {
    const std::string hint = hint_for(error);
    daemon::complain(error.what() + std::string(hint.empty() ? "" : "\nhint: ") + hint + "\n");
    return static_cast<int>(exit_code(error));
  } catch (const std::exception& error) {
    daemon::complain(std::string(error.what()) + "\n");
    return static_cast<int>(Exit::kSystem);
  }
}
