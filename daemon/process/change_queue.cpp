#include "daemon/process/change_queue.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "daemon/log.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

// A file system that hangs, or a new program that does, must not hold up a later revocation for ever.
constexpr auto kChangeTimeout = 20s;
constexpr auto kLogPatience = 200ms;

}  // namespace

ChangeQueue::ChangeQueue(net::Loop& loop, Background& background, std::function<void(bool)> on_busy)
    : background_(background),
      on_busy_(std::move(on_busy)),
      deadline_(loop, [this] { cancel("it took more than 20 seconds"); }) {}

void ChangeQueue::request(Change& change, const std::optional<Caller>& caller) {
  auto request = std::ranges::find(waiting_, &change, &Request::change);
  if (request == waiting_.end()) request = waiting_.insert(request, {&change});
  if (caller) request->callers.push_back(*caller);
  request->is_signalled |= !caller;
  begin_next();
}

// It waits while an answer is owed, or an upgrade would pass that caller on and run the request again.
void ChangeQueue::begin_next() {
  if (current_ || owes_answers() || waiting_.empty()) return;
  current_ = std::move(waiting_.front());
  waiting_.pop_front();
  if (is_closed_) return close();
  deadline_.fire_after(kChangeTimeout);
  try {
    on_busy_(true);
    current_->change->begin();
  } catch (const std::exception&) {
    reject(current_error());
  }
}

void ChangeQueue::finish(const std::string& text) { end({Exit::kOk, text}); }

void ChangeQueue::reject(const Error& error) {
  const std::string line =
      current_->change->abandon() + (is_closed_ ? ": " : ", nothing changed: ") + error.what();
  const std::string hint = hint_for(error);
  log(is_closed_ ? Level::kWarning : Level::kError, hint.empty() ? line : line + " (" + hint + ")");
  end({Exit::kUsage, line + "\n" + (hint.empty() ? "" : "hint: " + hint + "\n")});
}

void ChangeQueue::end(const ControlReply& reply) {
  const Callers callers = std::exchange(current_, std::nullopt)->callers;
  if (!is_closed_) on_busy_(false);
  answer(callers, reply);
}

// Whoever reads the log after the command has returned finds the outcome there.
void ChangeQueue::answer(const Callers& callers, const ControlReply& reply) {
  ++answers_owed_;
  background_.run([] { return flush_log(kLogPatience); },
                  [this, callers, text = format_control_reply(reply)](std::future<size_t>) {
                    --answers_owed_;
                    for (const Caller& caller : callers) caller.answer(text);
                    begin_next();
                  });
}

void ChangeQueue::cancel(const std::string& cause) {
  if (current_ && current_->change->can_be_cancelled()) reject({Failure::kUsage, cause});
}

void ChangeQueue::close() {
  is_closed_ = true;
  cancel("the daemon is draining");
}

void ChangeQueue::signal_again() const {
  for (const Request& request : waiting_) {
    if (request.is_signalled) kill(getpid(), request.change->signal());
  }
}

}  // namespace gcmcrypt::daemon
