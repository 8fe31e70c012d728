#include "net/relay.h"

namespace gcmcrypt::net {

using tunnel::Role;

Relay::Relay(Loop& loop, tunnel::Workspace& workspace, Role role,
             std::shared_ptr<const tunnel::Credentials> credentials, const tunnel::Timeouts& timeouts,
             const tunnel::Origin& origin, Task on_progress)
    : loop_(loop),
      role_(role),
      connect_timeout_(timeouts.connect),
      on_progress_(std::move(on_progress)),
      session_(role, std::move(credentials), timeouts, workspace, origin),
      timer_(loop, [this] { on_time(); }) {}

void Relay::accept(std::unique_ptr<PolledStream> stream) {
  if (role_ == Role::kClient) {
    application_ = std::move(stream);
    session_.attach_application(*application_, loop_.now());
  } else {
    wire_ = std::move(stream);
    session_.attach_wire(*wire_, loop_.now());
  }
  follow_session();
}

void Relay::dial(std::shared_ptr<Destination> destination, Bytes greeting) {
  dialer_ = std::make_unique<Dialer>(
      loop_, std::move(destination), role_ == Role::kClient ? Carries::kRecords : Carries::kPlaintext,
      connect_timeout_,
      [this, first = std::move(greeting)](std::unique_ptr<Socket> socket, std::string error) {
        on_dialed(std::move(socket), std::move(error), first);
      });
}

void Relay::abort(tunnel::AbortReason reason, std::string detail) {
  session_.abort(reason, loop_.now(), std::move(detail));
  follow_session();
}

void Relay::drop(tunnel::Outcome outcome) {
  session_.drop(std::move(outcome));
  follow_session();
}

void Relay::on_dialed(std::unique_ptr<Socket> socket, std::string error, ByteView greeting) {
  dialer_.reset();
  if (socket && role_ == Role::kClient) {
    wire_ = std::move(socket);
    session_.attach_wire(*wire_, loop_.now());
  } else if (socket) {
    application_ = std::move(socket);
    session_.attach_application(*application_, loop_.now(), greeting);
  } else if (role_ == Role::kClient) {
    session_.drop({.cause = tunnel::Cause::kUnreachable, .detail = std::move(error)});
  } else {
    session_.abort(tunnel::AbortReason::kTargetUnreachable, loop_.now(), std::move(error));
  }
  report();
}

void Relay::on_ready(PolledStream& stream, Readiness ready) {
  tunnel::Events events;
  (&stream == wire_.get() ? events.wire : events.application) = ready;
  session_.advance(events, loop_.now());
  report();
}

void Relay::on_time() {
  armed_for_ = tunnel::kNever;
  session_.advance({}, loop_.now());
  report();
}

void Relay::follow_session() {
  if (role_ == Role::kClient ? session_.is_finished() : !session_.wants_application()) dialer_.reset();
  const tunnel::Events interest = session_.interest();
  if (wire_) wire_->watch(interest.wire, *this);
  if (application_) application_->watch(interest.application, *this);
  // Traffic only puts deadlines off, so the timer is left alone and fires early now and then.
  if (const Time deadline = session_.deadline(); deadline < armed_for_) {
    armed_for_ = deadline;
    timer_.fire_after(deadline - loop_.now());
  }
}

void Relay::report() {
  follow_session();
  const Task on_progress = on_progress_;  // the original may not survive the call
  on_progress();
}

}  // namespace gcmcrypt::net
