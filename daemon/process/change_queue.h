// Reloads and upgrades are changes. They run one at a time, in the order in which they were asked for, so
// that none undoes a later revocation.
#pragma once

#include <deque>

#include "base/error.h"
#include "daemon/control/request_server.h"
#include "daemon/control/requests.h"
#include "daemon/process/background.h"

namespace gcmcrypt::daemon {

class Change {
 public:
  virtual ~Change() = default;

  // The signal that asks for it.
  virtual int signal() const = 0;
  // Throws, or leads to the queue's finish() or reject(), unless it is abandoned first.
  virtual void begin() = 0;
  // It has failed or been cancelled. Drops its work, and returns what to call that, such as "reload
  // rejected".
  virtual std::string abandon() = 0;
  virtual bool can_be_cancelled() const { return true; }
};

class ChangeQueue {
 public:
  using Caller = RequestServer::Caller;
  using Callers = std::vector<Caller>;

  // `on_busy` is told as each change begins and ends, until close().
  ChangeQueue(net::Loop& loop, Background& background, std::function<void(bool)> on_busy);

  // Requests for a change that has yet to begin are served together.
  void request(Change& change, const std::optional<Caller>& caller = {});
  // These two end the change that is under way. The text is what the command prints.
  void finish(const std::string& text);
  void reject(const Error& error);
  // For a drain: cancels what is under way, and rejects all that follows.
  void close();
  bool owes_answers() const { return answers_owed_ != 0; }

  // For an upgrade, which passes its callers on to the new program, to answer there.
  const Callers& callers() const { return current_->callers; }
  void answer(const Callers& callers, const ControlReply& reply);
  // What waits outlasts the exec: a caller's request is read again, and this makes the rest pending signals.
  void signal_again() const;

 private:
  struct Request {
    Change* change;
    Callers callers = {};
    bool is_signalled = false;
  };

  void begin_next();
  void end(const ControlReply& reply);
  void cancel(const std::string& cause);

  Background& background_;
  std::function<void(bool)> on_busy_;
  net::Timer deadline_;
  std::optional<Request> current_;
  std::deque<Request> waiting_;
  size_t answers_owed_ = 0;
  bool is_closed_ = false;
};

}  // namespace gcmcrypt::daemon
