#include "daemon/arguments.h"

#include <algorithm>

#include "base/text.h"
#include "daemon/upgrade/new_program.h"

namespace gcmcrypt::daemon {
namespace {

constexpr const char* kDefaultConfig = "/etc/gcmcrypt/gcmcryptd.toml";

struct Command {
  std::string_view name;
  size_t least_operands = 0;
  size_t most_operands = 0;
  bool asks_daemon = true;
};
constexpr Command kCommands[] = {{"check", 0, 0, false},
                                 {"probe", 0, 1, false},
                                 {"init", 1, 1, false},
                                 {"admit", 3, 3},
                                 {"revoke", 2, 2},
                                 {"reload"},
                                 {"upgrade"},
                                 {"status"},
                                 {"peers", 0, 1}};

constexpr const char* kSynopsis = R"([OPTIONS] [COMMAND]

  gcmcryptd [-c FILE]                           run in the foreground
  gcmcryptd [-c FILE] init NAME --mode MODE...  write a tunnel's configuration and key
  gcmcryptd [-c FILE] admit TUNNEL NAME PUBLIC  add a peer to its peers_file, and reload
  gcmcryptd [-c FILE] revoke TUNNEL NAME        remove a peer from it, and reload
  gcmcryptd [-c FILE] check                     validate the configuration and its keys
  gcmcryptd [-c FILE] probe [TUNNEL]            try each server, relay and target that it names
  gcmcryptd [-c FILE] reload                    have the running daemon load them again, and wait
  gcmcryptd [-c FILE] upgrade                   have it become the installed program, keeping every connection
  gcmcryptd [-c FILE] status [--json]           show its tunnels, connections and peers
  gcmcryptd [-c FILE] peers [TUNNEL] [--json]   show who is online, from where, and on which of our keys)";

constexpr const char* kDetails = R"(
SIGHUP reloads, and SIGUSR2 upgrades. SIGTERM drains and stops; a second one aborts what is left.

Examples:
  gcmcryptd --mode server --listen 0.0.0.0:7000 --connect 127.0.0.1:5432 --key db.key --set log_format=json
  gcmcryptd init db --mode server --listen 0.0.0.0:7000 --connect 127.0.0.1:5432
  gcmcryptd status --connections
)";

Assignment parse_assignment(std::string_view text, const CommandLine& command) {
  if (text.find('=') == std::string_view::npos) throw command.usage_error("--set needs KEY=VALUE");
  const std::string_view key = take_until(text, '=');
  return {std::string(key), std::string(text), true};
}

void take_operands(const Words& operands, Arguments& arguments, const CommandLine& command) {
  if (operands.empty()) return;
  arguments.command = operands.front();
  arguments.operands.assign(operands.begin() + 1, operands.end());
  const auto* known = std::ranges::find(kCommands, arguments.command, &Command::name);
  const size_t most = known == std::end(kCommands) ? 0 : 1 + known->most_operands;
  if (operands.size() > most) {
    throw command.usage_error("unexpected \"" + printable(operands[most]) + "\"; " +
                              (arguments.command == "admit"
                                   ? "put an SSH key in quotes"
                                   : "the commands are " +
                                         joined(kCommands, ", ", std::mem_fn(&Command::name)) +
                                         ", and a file goes after -c"));
  }
  if (arguments.operands.size() < known->least_operands)
    throw command.usage_error(arguments.command + " needs " + counted(known->least_operands, "operand"));
}

}  // namespace

Arguments parse_arguments(Words words) {
  CommandLine command("gcmcryptd", "Encrypts and decrypts socket connections.", std::move(words));
  command.describe(kSynopsis, kDetails);
  Arguments arguments;
  std::map<std::string, Words> values;  // by the configuration's key
  Words settings;
  command.group("One tunnel, for init or with no file");
  std::optional<std::string> mode;
  command.option("--mode", "MODE", mode, "client, server, agent or relay");
  command.repeatable("--listen", "ADDRESS", values["listen"], "where it accepts connections");
  command.repeatable("--connect", "ADDRESS", values["connect"], "a client's server, or the target");
  command.repeatable("--relay", "ADDRESS", values["relay"], "an agent's relay");
  command.repeatable("--expose", "ADDRESS", values["expose"], "where a relay accepts applications");
  command.repeatable("--key", "FILE", values["keys"], "a secret or shared key");
  command.repeatable("--peer", "PUBLIC", values["peers"], "the other end's public key");
  command.repeatable("--set", "KEY=VALUE", settings, "any other key of gcmcryptd.toml(5)");

  std::optional<std::string> config;
  command.group("Options");
  command.option("-c,--config", "FILE", config, std::string("the configuration (") + kDefaultConfig + ")");
  command.option("--control", "PATH", arguments.control,
                 "the running daemon's socket, if FILE does not name it");
  command.flag("--json", arguments.json, "for status and peers: print JSON");
  command.flag("--connections", arguments.connections, "for status: list each connection");
  command.flag("--version", arguments.version, "show the version and the kernel in use");
  command.option(kUpgradeCheckOption, "QUESTION", arguments.upgrade_check, "");
  take_operands(command.parse(), arguments, command);

  if (mode) values["mode"] = {*mode};
  auto& assignments = arguments.source.assignments;
  for (const auto& [key, list] : values) {
    for (const std::string& value : list) assignments.push_back({key, value});
  }
  for (const std::string& setting : settings) assignments.push_back(parse_assignment(setting, command));
  if (config && !assignments.empty() && arguments.command != "init")
    throw command.usage_error("a tunnel from flags cannot be mixed with -c FILE");
  arguments.source.path = config.value_or(kDefaultConfig);

  if (arguments.version && !arguments.command.empty())
    throw command.usage_error("--version takes no command");
  const bool is_status = arguments.command == "status";
  if (arguments.json && !is_status && arguments.command != "peers")
    throw command.usage_error("--json is for status and peers");
  if (arguments.connections && !is_status) throw command.usage_error("--connections is for status");
  const auto asks_daemon = [&](const Command& known) {
    return known.name == arguments.command && known.asks_daemon;
  };
  if (arguments.control && std::ranges::none_of(kCommands, asks_daemon))
    throw command.usage_error("--control is for the commands that ask a running daemon");
  return arguments;
}

}  // namespace gcmcrypt::daemon
