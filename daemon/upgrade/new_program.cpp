#include "daemon/upgrade/new_program.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "app/command_line.h"
#include "app/json.h"
#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

constexpr const char* kStateVariable = "GCMCRYPTD_STATE";
constexpr size_t kLongestAnswer = kMiB;
// The child exits with this if it could not execute the program, and leaves errno as its answer.
constexpr int kCannotExecute = 127;

File memory_file(const char* name) {
  Descriptor descriptor(memfd_create(name, MFD_CLOEXEC));
  if (!descriptor) throw system_error("cannot make a file in memory");
  return {std::move(descriptor), name};
}

SecretBytes contents(const File& file, size_t limit) {
  SecretBytes bytes(std::min(static_cast<size_t>(file.status().st_size), limit));
  bytes.resize(file.read_at(0, bytes));
  return bytes;
}

Json listeners_of(const Settings& settings) {
  Json listeners = Json::array();
  for (const auto& own : {settings.daemon.control, settings.daemon.metrics}) {
    if (own) listeners.push_back({{"address", exact_text(own->value)}});
  }
  for (const Tunnel& tunnel : settings.tunnels) {
    const TunnelConfig& config = tunnel.config;
    const auto add = [&](const auto& addresses, bool is_plaintext) {
      for (const auto& address : addresses) {
        listeners.push_back({{"address", exact_text(address.value)}});
        if (tunnel.socket_group) listeners.back()["group"] = *tunnel.socket_group;
        if (is_plaintext && !config.allow_remote_plaintext) listeners.back()["local_only"] = true;
      }
    };
    add(config.listen, config.mode == TunnelMode::kClient);
    add(config.expose, true);
    add(config.socks, true);
  }
  return listeners;
}

}  // namespace

Invocation Invocation::of_this_process(std::vector<std::string> arguments) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::filesystem::path path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code ignored;
  // A manager that starts programs by descriptor leaves only that in their name.
  if (path.native().starts_with("/dev/fd/")) path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return {std::filesystem::absolute(path, ignored), std::move(arguments)};
}

NewProgram::NewProgram(Invocation invocation, unsigned state_version)
    : invocation_(std::move(invocation)),
      // Not closed on exec, so that a wrapper script's interpreter can read it.
      program_(open(invocation_.program.c_str(), O_PATH)),
      answer_(memory_file("gcmcryptd-answer")),
      complaint_(memory_file("gcmcryptd-complaint")),
      checked_files_(memory_file("gcmcryptd-files")) {
  if (!program_ || fstat(program_.get(), &program_status_) != 0) refuse(system_error("cannot open").what());
  std::vector<std::string> words = invocation_.arguments;
  words.insert(words.begin() + 1, std::string(kUpgradeCheckOption) + "=" + std::to_string(state_version) +
                                      ":" + std::to_string(checked_files_.number()));
  const std::vector<char*> arguments = pointers_to(words);
  child_ = fork();
  if (child_ < 0) throw system_error("cannot start the new program");
  if (child_ > 0) return;

  dup2(answer_.number(), STDOUT_FILENO);
  dup2(complaint_.number(), STDERR_FILENO);
  fcntl(checked_files_.number(), F_SETFD, 0);
  fexecve(program_.get(), arguments.data(), environ);
  const auto error = static_cast<uint8_t>(errno);
  _exit(write(STDOUT_FILENO, &error, 1) == 1 ? kCannotExecute : EXIT_FAILURE);
}

NewProgram::~NewProgram() {
  if (child_ > 0) kill(child_, SIGKILL);
}

void NewProgram::refuse(const std::string& cause, const std::string& hint) const {
  throw Error(Failure::kUsage, printable(invocation_.program) + ": " + cause, hint);
}

NewProgram::Needs NewProgram::conclude(int wait_status) {
  child_ = -1;
  const SecretBytes answer = contents(answer_, kLongestAnswer);
  if (WIFSIGNALED(wait_status)) refuse(std::string("it was killed: ") + strsignal(WTERMSIG(wait_status)));
  if (WEXITSTATUS(wait_status) == kCannotExecute && answer.size() == 1)
    refuse(system_error("cannot execute", answer[0]).what());
  if (WEXITSTATUS(wait_status) != 0) {
    const SecretBytes complaint = contents(complaint_, kKiB);
    std::string_view lines = as_text(complaint);
    const auto next_without = [&](std::string_view prefix) {
      const std::string_view line = take_until(lines, '\n');
      return printable(line.starts_with(prefix) ? line.substr(prefix.size()) : line);
    };
    const std::string cause = next_without("gcmcryptd: ");
    refuse(cause.empty() ? "it exited with " + std::to_string(WEXITSTATUS(wait_status)) : "it says: " + cause,
           next_without("hint: "));
  }
  try {
    const Json parsed = Json::parse(as_text(answer));
    Needs needs{.listeners = {}, .threads = parsed.value("threads", size_t{0})};
    for (const Json& entry : parsed.at("listeners")) {
      Listener& listener = needs.listeners[entry.at("address").get<std::string>()];
      if (entry.contains("group")) listener.group = entry["group"].get<gid_t>();
      listener.local_only = entry.value("local_only", false);
    }
    return needs;
  } catch (const Json::exception&) {
    refuse("it does not answer as gcmcryptd does");
  }
}

void NewProgram::execute(int state) const {
  struct stat status {};
  if (fstat(program_.get(), &status) != 0 || status.st_size != program_status_.st_size ||
      mtime_of(status) != mtime_of(program_status_)) {
    refuse("it was rewritten after it was asked");
  }
  std::vector<std::string> words = invocation_.arguments;
  std::vector<std::string> variables = {std::string(kStateVariable) + "=" + std::to_string(state)};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> environment = pointers_to(variables);
  fexecve(program_.get(), arguments.data(), environment.data());
  refuse(system_error("cannot execute").what());
}

std::string answer_upgrade_check(std::string_view question, const ConfigSource& source,
                                 unsigned state_version) {
  const auto version = parse_integer<unsigned>(take_until(question, ':'));
  const auto descriptor = parse_integer<int>(question);
  if (!version || !descriptor || *descriptor <= STDERR_FILENO)
    throw Error(Failure::kUsage, "only a running daemon asks that", "run `gcmcryptd upgrade`");
  if (*version == 0 || *version > state_version) {
    throw Error(Failure::kUsage,
                "version " GCMCRYPT_VERSION " cannot read version " + std::to_string(*version) +
                    " of the saved state",
                "restart the daemon instead");
  }
  Files files(Files::Kinds::kRegular);
  const Settings settings = load_settings(source, files);
  File(Descriptor(*descriptor), "the checked files").write(files.save());
  return json_text({{"listeners", listeners_of(settings)}, {"threads", settings.daemon.worker_count()}}) +
         "\n";
}

Descriptor take_state_descriptor() {
  const char* value = std::getenv(kStateVariable);
  if (value == nullptr) return {};
  const auto number = parse_integer<int>(value);
  if (!number) throw Error(Failure::kUsage, std::string(kStateVariable) + " is for the daemon alone to set");
  unsetenv(kStateVariable);
  return Descriptor(*number);
}

Files take_checked_files(Descriptor descriptor) {
  return Files::restore(contents(File(std::move(descriptor), "the checked files"), SIZE_MAX));
}

}  // namespace gcmcrypt::daemon
