// One end of one tunnel connection, from the preamble to the close: all of docs/tunnel-protocol.md.
// It has no sockets and no clock. Its owner waits for what interest() and deadline() say, calls advance(),
// and repeats until is_finished().
#pragma once

#include <chrono>

#include "tunnel/buffers.h"
#include "tunnel/opening.h"

namespace gcmcrypt::tunnel {

using Duration = std::chrono::milliseconds;
using Time = Duration;  // since any fixed moment
inline constexpr Time kNever = Time::max();

// How long an abort may take to deliver what it has.
inline constexpr Duration kAbortGrace = std::chrono::seconds(5);

struct Timeouts {
  Duration connect = std::chrono::seconds(10);  // the owner's to apply
  Duration handshake = std::chrono::seconds(10);
  uint16_t heartbeat_seconds = 15;  // 0 is never
  Duration idle{};                  // 0 is never
};

struct Readiness {
  bool read = false;
  bool write = false;

  bool operator==(const Readiness&) const = default;
};

struct Events {
  Readiness wire = {};
  Readiness application = {};
};

// Application bytes, into the tunnel and out of it.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

class Session {
 public:
  // A client gives the origin that it will claim.
  Session(Role role, std::shared_ptr<const Credentials> credentials, const Timeouts& timeouts,
          Workspace& workspace, const Origin& origin = {});

  // The streams must stay alive until the session closes them or is destroyed.
  void attach_wire(Stream& wire, Time now);
  // A client calls this first. A server calls it once is_open(), if wants_application(): that sends READY.
  // The application is given `greeting` before any data.
  void attach_application(Stream& application, Time now, ByteView greeting = {});

  void advance(Events ready, Time now);
  // The first failure is the one reported, but a later one can still hasten the end.
  void abort(AbortReason reason, Time now, std::string detail = {});
  // Closes both streams at once, without a word.
  void drop(Outcome outcome);

  Events interest() const;
  Time deadline() const;

  bool has_sent_or_received(RecordType type) const {
    return channel_ && (channel_->sent(type) || channel_->received(type));
  }
  bool is_open() const { return has_sent_or_received(RecordType::kOpen); }
  bool is_ready() const { return has_sent_or_received(RecordType::kReady); }
  bool wants_application() const { return !application_.stream && !application_.closed; }
  bool has_failed() const { return outcome_.cause != Cause::kClean; }
  bool is_finished() const { return wire_.closed && application_.closed; }

  // Authentic once is_open().
  const Identity& identity() const { return identity_; }
  const Origin& origin() const { return origin_; }
  const Outcome& outcome() const { return outcome_; }
  // What has moved since the last call.
  Traffic take_traffic();

 private:
  struct Side {
    explicit Side(Workspace& workspace) : outbox(workspace) {}
    void close();
    size_t unsent() const { return stream != nullptr ? stream->unsent() : 0; }

    Stream* stream = nullptr;  // only between attaching and closing
    Outbox outbox;
    Time deadline = kNever;  // of the opening, and later of an abort
    int write_error = 0;
    bool shut_down = false;
    bool closed = false;
  };

  bool sent(RecordType type) const { return channel_ && channel_->sent(type); }
  bool received(RecordType type) const { return channel_ && channel_->received(type); }

  // session.cpp: moving bytes.
  bool reads_wire() const;
  bool reads_application() const;
  void read_wire();
  void follow(Opening::Step step);
  void receive_records(MutableBytes input);
  void receive_control(const Record& record);
  void deliver(std::span<const ByteView> pieces);
  void read_application();
  void send(RecordType type, ByteView body = {});
  void write_wire(ByteView bytes);
  void wrote_wire(int error);
  void flush(Events ready);
  void note_life();
  void note_data();

  // session_closing.cpp: timers, and the ways to end.
  Time ping_time() const;
  Time silence_time() const;
  Time idle_time() const;
  void check_timers();
  void check_idleness();
  void wire_ended(int error);
  void application_failed(int error);
  void abort_here(AbortReason reason, std::string detail);
  void fail(Outcome outcome);
  void settle();
  void wind_down_wire();
  void wind_down_application();
  bool awaits_send_queue() const;
  bool is_delivered() const { return application_.shut_down && end_written_; }

  Role role_;
  Timeouts timeouts_;
  Workspace& workspace_;
  Origin origin_;
  std::unique_ptr<Opening> opening_;
  std::optional<Channel> channel_;
  Identity identity_;
  FrameReader frames_;
  Side wire_;
  Side application_;
  Outcome outcome_;
  Traffic traffic_;

  Time now_{};
  Time last_sent_{};
  Time last_heard_{};
  Time last_data_{};
  Duration ping_interval_{};
  size_t bytes_since_heard_ = 0;
  size_t unsent_when_idle_ = SIZE_MAX;  // at the last look, if no data has passed since
  size_t left_to_forward_ = 0;          // while aborting, before ABORT
  bool owes_abort_ = false;
  bool heard_anything_ = false;
  bool end_written_ = false;
};

}  // namespace gcmcrypt::tunnel
