// Stands in for libsystemd, which has no static form, and tells a service manager that expects it.
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

int sd_notify(int /*unset_environment*/, const char* /*state*/) { return 0; }

int sd_watchdog_enabled(int /*unset_environment*/, uint64_t* /*usec*/) { return 0; }

// The daemon calls this once, as it starts.
int sd_listen_fds_with_names(int /*unset_environment*/, char*** /*names*/) {
  const char* receiver = std::getenv("LISTEN_PID");
  const bool has_sockets = receiver != nullptr && receiver == std::to_string(getpid());
  if (has_sockets || std::getenv("NOTIFY_SOCKET") != nullptr) {
    std::fputs(
        "gcmcryptd: warning: this static build lacks systemd's readiness, watchdog and socket activation; "
        "use Type=exec without them, or the Debian package\n",
        stderr);
  }
  return has_sockets ? -ENOTSUP : 0;
}
