#include "cmd/keys/plugin_process.h"

#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "base/text.h"
#include "cmd/console.h"
#include "keys/kinds/plugin.h"

namespace gcmcrypt::cmd {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostReceived = kMiB;  // in a whole run, standard error included
constexpr size_t kLongestErrorLine = 200;
constexpr int kSecondsBeforeNotice = 5;
constexpr auto kTimeToExit = 2s;

Descriptor without_blocking(Descriptor descriptor) {
  if (fcntl(descriptor.get(), F_SETFL, O_NONBLOCK) != 0) throw system_error("cannot set up a plugin's pipe");
  return descriptor;
}

}  // namespace

std::string find_plugin(std::string_view name) {
  const std::string program = "age-plugin-" + std::string(name);
  if (const auto file = find_helper(program)) return *file;
  if (keys::is_tag_helper(name)) {
    throw Error(
        Failure::kSystem,
        program + ": this helper is not installed, and age1" + std::string(name) + "1... recipients need it",
        "it is part of age, not of the token's plugin: `go install filippo.io/age/extra/" + program +
            "@v1.3.2` builds it, and PATH must then have it");
  }
  throw Error(Failure::kSystem, program + ": this plugin is not installed",
              "put it in a directory that PATH names by its absolute path");
}

PluginProcess::PluginProcess(std::string_view name, std::string_view state_machine)
    : program_("age-plugin-" + std::string(name)) {
  const std::string file = find_plugin(name);
  Pipe input(program_), output(program_), errors(program_);
  input_ = without_blocking(std::move(input.write_end));
  output_ = without_blocking(std::move(output.read_end));
  errors_ = without_blocking(std::move(errors.read_end));
  child_.emplace(std::vector{file, "--age-plugin=" + std::string(state_machine)},
                 Child::Setup{ChildRole::kHelper,
                              {{input.read_end.get(), STDIN_FILENO},
                               {output.write_end.get(), STDOUT_FILENO},
                               {errors.write_end.get(), STDERR_FILENO}}});
}

PluginProcess::~PluginProcess() {
  try {
    if (child_) stop();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the child's own destructor then signals it
  }
}

Error PluginProcess::error(Failure failure, const std::string& cause, Reason reason) const {
  return {failure, program_ + ": " + cause, reason};
}

keys::Stanza PluginProcess::receive() {
  using Result = keys::StanzaParser::Result;
  keys::StanzaParser parser;
  for (int idle_seconds = 0;;) {
    if (const size_t end = as_text(unread_).find('\n', parsed_); end != std::string_view::npos) {
      const Result result = parser.add_line(as_text(unread_).substr(parsed_, end - parsed_));
      parsed_ = end + 1;
      if (result == Result::kInvalid)
        throw error(Failure::kSystem, "its answer is not in age's plugin protocol");
      if (result == Result::kComplete) return parser.take();
    } else if (!output_) {
      fail_as_ended();
    } else if (!move_bytes(1000)) {
      // A process that it left behind may be holding the pipe open.
      if (child_->has_ended() && !move_bytes(0)) fail_as_ended();
      if (++idle_seconds == kSecondsBeforeNotice) inform("waiting for " + program_);
    }
  }
}

bool PluginProcess::move_bytes(int milliseconds) {
  pollfd events[] = {{unsent_.empty() ? -1 : input_.get(), POLLOUT, 0},
                     {output_.get(), POLLIN, 0},
                     {errors_.get(), POLLIN, 0}};
  const int count = uninterrupted([&] { return poll(events, std::size(events), milliseconds); });
  if (count < 0) throw file_error(program_, "cannot wait for it");
  if (events[0].revents != 0) write_some();
  if (events[1].revents != 0) read_some(output_, unread_);
  if (events[2].revents != 0) read_some(errors_, error_text_);
  if (received_ > kMostReceived) throw error(Failure::kSystem, "it sent more than 1 MiB, and was stopped");
  return count > 0;
}

// If it no longer reads, what it wrote or how it ended will say why.
void PluginProcess::write_some() {
  const ssize_t count = uninterrupted([&] { return write(input_.get(), unsent_.data(), unsent_.size()); });
  if (count >= 0) {
    unsent_.erase(unsent_.begin(), unsent_.begin() + count);
  } else if (errno != EAGAIN) {
    input_ = Descriptor();
  }
}

void PluginProcess::read_some(Descriptor& from, SecretBytes& to) {
  Secret<16 * kKiB> buffer;
  const ssize_t count = uninterrupted([&] { return read(from.get(), buffer.data(), buffer.size()); });
  if (count > 0) {
    append(to, ByteView(buffer).first(static_cast<size_t>(count)));
    received_ += static_cast<size_t>(count);
  } else if (count == 0 || errno != EAGAIN) {
    from = Descriptor();
  }
}

std::optional<Child::Ending> PluginProcess::stop() {
  if (input_ && !unsent_.empty()) write_some();
  input_ = Descriptor();
  output_ = Descriptor();
  const auto deadline = std::chrono::steady_clock::now() + kTimeToExit;
  while (received_ <= kMostReceived && !child_->has_ended() && std::chrono::steady_clock::now() < deadline) {
    pollfd event = {errors_.get(), POLLIN, 0};
    if (poll(&event, 1, 1) > 0) read_some(errors_, error_text_);
  }
  const bool has_ended = child_->has_ended();
  if (errors_) read_some(errors_, error_text_);
  child_->signal(SIGKILL);
  const Child::Ending ending = child_->wait();
  child_.reset();
  return has_ended ? std::optional(ending) : std::nullopt;
}

void PluginProcess::fail_as_ended() {
  const std::optional<Child::Ending> ending = stop();
  std::string cause = "it " + (ending ? ending->text() : "hung up") + " before it had answered";
  std::string_view text = trim(as_text(error_text_));
  if (!text.empty()) cause += ": " + printable(trim(take_until(text, '\n')).substr(0, kLongestErrorLine));
  throw error(Failure::kSystem, cause);
}

}  // namespace gcmcrypt::cmd
