#include "daemon/arguments.h"

#include <algorithm>

#include "base/text.h"
#include "daemon/upgrade/successor.h"

namespace gcmcrypt::daemon {
namespace {

constexpr const char* kDefaultConfig = "/etc/gcmcrypt/gcmcryptd.toml";
constexpr auto kCommands = std::to_array<std::string_view>({"check", "probe", "reload", "upgrade", "status"});

constexpr const char* kSynopsis = R"([OPTIONS] [COMMAND]

  gcmcryptd [-c FILE]                  run in the foreground
  gcmcryptd [-c FILE] check            validate the configuration and its keys
  gcmcryptd [-c FILE] probe [TUNNEL]   try each server, relay and target that it names
  gcmcryptd [-c FILE] reload           have the running daemon load them again, and wait
  gcmcryptd [-c FILE] upgrade          have it become the installed program, keeping every connection
  gcmcryptd [-c FILE] status [--json]  show its tunnels, connections and peers)";

constexpr const char* kDetails = R"(
SIGHUP reloads, and SIGUSR2 upgrades. SIGTERM drains and stops; a second one aborts what is left.

Examples:
  gcmcryptd --mode server --listen 0.0.0.0:7000 --connect 127.0.0.1:5432 --key db.key --set log_format=json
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
  const size_t expected = std::ranges::count(kCommands, arguments.command) == 0 ? 0
                          : arguments.command == "probe"                        ? 2
                                                                                : 1;
  if (operands.size() > expected) {
    throw command.usage_error(
        "unexpected \"" + printable(operands[expected]) +
        "\"; the commands are check, probe, reload, upgrade and status, and a file goes after -c");
  }
  if (operands.size() == 2) arguments.tunnel = operands.back();
}

}  // namespace

Arguments parse_arguments(Words words) {
  CommandLine command("gcmcryptd", "Encrypts and decrypts socket connections.", std::move(words));
  command.describe(kSynopsis, kDetails);
  Arguments arguments;
  std::map<std::string, Words> values;  // by the configuration's key
  Words settings;
  command.group("One tunnel, with no file");
  std::optional<std::string> mode;
  command.option("--mode", "MODE", mode, "client, server, agent or relay");
  command.repeatable("--listen", "ADDRESS", values["listen"], "where it accepts connections");
  command.repeatable("--connect", "ADDRESS", values["connect"], "a client's server, or the target");
  command.repeatable("--key", "FILE", values["keys"], "a secret or shared key");
  command.repeatable("--peer", "PUBLIC", values["peers"], "the other end's public key");
  command.repeatable("--set", "KEY=VALUE", settings, "any other key of gcmcryptd.toml(5)");

  std::optional<std::string> config;
  command.group("Options");
  command.option("-c,--config", "FILE", config, std::string("the configuration (") + kDefaultConfig + ")");
  command.option("--control", "PATH", arguments.control,
                 "the running daemon's socket, if FILE does not name it");
  command.flag("--json", arguments.json, "for status: print JSON");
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
  if (config && !assignments.empty())
    throw command.usage_error("a tunnel from flags cannot be mixed with -c FILE");
  arguments.source.path = config.value_or(kDefaultConfig);

  if (arguments.version && !arguments.command.empty())
    throw command.usage_error("--version takes no command");
  const bool is_status = arguments.command == "status";
  if (arguments.json && !is_status) throw command.usage_error("--json is for status");
  if (arguments.connections && !is_status) throw command.usage_error("--connections is for status");
  if (arguments.control && !is_status && arguments.command != "reload" && arguments.command != "upgrade")
    throw command.usage_error("--control is for reload and status, and for upgrade");
  return arguments;
}

}  // namespace gcmcrypt::daemon
