#include "daemon/control/control_client.h"

#include <unistd.h>

#include <filesystem>

#include "base/path.h"
#include "base/text.h"
#include "daemon/systemd.h"

namespace gcmcrypt::daemon {

std::optional<std::string> default_control_directory(const std::string& config_path) {
  if (auto directory = runtime_directory()) return directory;
  // A shell has no RUNTIME_DIRECTORY. These are the ones that the shipped units give their daemons.
  std::error_code ignored;
  const auto path = std::filesystem::absolute(config_path, ignored).lexically_normal();
  if (path.parent_path() != "/etc/gcmcrypt" || path.extension() != ".toml") return std::nullopt;
  return path.stem() == "gcmcryptd" ? "/run/gcmcrypt" : "/run/gcmcrypt-" + path.stem().string();
}

net::Endpoint locate_control(const ConfigSource& source, const std::optional<std::string>& given) {
  if (given) return net::parse_endpoint("unix:" + *given);
  if (!source.assignments.empty()) {
    Files none(Files::Kinds::kAny);
    if (const auto control = load_config(source, none).daemon.control) return control->value;
    throw Error(Failure::kUsage, source.name() + ": names no control socket",
                "start the daemon with --set control=PATH");
  }
  const std::string& config_path = source.path;
  const auto directory = default_control_directory(config_path);
  SecretBytes content;
  try {
    append(content, Files(Files::Kinds::kAny).config(config_path));
  } catch (const Error&) {
    if (!directory) throw;
  }
  if (const auto control = find_control(content, config_path)) return *control;
  if (directory) return net::parse_endpoint("unix:" + join_path(*directory, "control"));
  // A broken file may be why none was found, and is then the better thing to report.
  parse_config(content, config_path);
  throw Error(Failure::kUsage, printable(config_path) + ": names no control socket",
              "set control under [daemon], or give --control PATH; SIGHUP also reloads");
}

ControlReply ask_daemon(const net::Endpoint& control, const ControlRequest& request,
                        const std::function<void(std::string_view)>& print) {
  const std::string name = printable(control.name);
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) throw system_error(name + ": cannot reach the daemon");
  const timeval patience{60, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const std::string line = format_control_request(request);
  if (connect(socket.get(), control.address.get(), control.address.size()) != 0 ||
      send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) {
    const int error = errno;
    throw Error(Failure::kSystem, system_error(name + ": cannot reach the daemon", error).what(),
                error == EACCES
                    ? "only root and the daemon's user may"
                    : "is it running? If `control` has changed since it started, give --control OLD-PATH",
                error);
  }

  // The daemon does not wait for a reader such as a pager, so all but a huge reply is taken at once.
  constexpr size_t kMostHeld = 8 * kMiB;
  const std::string good = format_control_reply({});
  std::string received;
  std::array<char, 64 * kKiB> buffer;
  while (true) {
    const ssize_t size = uninterrupted([&] { return read(socket.get(), buffer.data(), buffer.size()); });
    if (size < 0)
      throw system_error(name + ": no answer from the daemon", errno == EAGAIN ? ETIMEDOUT : errno);
    if (size == 0) break;
    if (received.size() > kMostHeld) {
      if (!received.starts_with(good)) break;
      print(std::string_view(received).substr(good.size()));
      received.resize(good.size());
    }
    received.append(buffer.data(), static_cast<size_t>(size));
  }
  const auto reply = parse_control_reply(received);
  if (!reply)
    throw Error(Failure::kSystem, name + ": no whole answer from the daemon", "its log has the cause");
  return *reply;
}

}  // namespace gcmcrypt::daemon
