// One end of one wire: its handshake, its keys, its heartbeat and its time as a spare. It passes a flow's
// records on without knowing what they mean, and it has no socket and no clock.
//
//   Phase         Event                              Next
//   kHandshaking  message 2                          kKeyed
//   kKeyed        the client's STANDBY               kAsking
//   kAsking       the server's STANDBY               kSpare
//   kKeyed,       OPEN                               kCarrying
//   kSpare
//   any           fail(), a bad record, silence      kClosing if it may send ABORT, otherwise kClosed
//   any           close(), ABORT, the wire's end,    kClosed
//                 the deadline
#pragma once

#include "tunnel/buffers.h"
#include "tunnel/opening.h"
#include "tunnel/state.h"

namespace gcmcrypt::tunnel {

class Link {
 public:
  using Phase = LinkPhase;

  // The client's end, which sends message 1 at once. `wire` must outlive the link, or its closing.
  Link(const Offer& offer, Stream& wire, ThreadMemory& memory, Time now);
  // The server's end. `received` is what has been read from `wire` already: less than 64 KiB.
  Link(Services services, Stream& wire, ThreadMemory& memory, Time now, ByteView received = {});
  // As it was saved. `wire` is null if it had closed. `services` go on with an unanswered handshake.
  Link(const SavedLink& saved, Services services, Stream* wire, ThreadMemory& memory, Time now);

  Phase phase() const { return state_.phase; }
  // Who dialled.
  Role role() const { return state_.role; }
  // Whether this is the end that sends OPEN: a client or a relay.
  bool opens() const { return (role() == Role::kClient) != features().reverse; }
  bool can_open() const {
    return opens() && (is_spare() || (phase() == Phase::kKeyed && role() == Role::kClient));
  }
  bool is_spare() const { return phase() == Phase::kSpare; }
  // Whether the peer has shown that it holds its key: at a server, by OPEN or STANDBY. It stays true.
  bool is_authentic() const { return state_.is_authentic; }
  // A client knows them from the start. A server's may be a replay's until is_authentic().
  const Parties& parties() const { return state_.parties; }
  // Those agreed; none before message 2.
  Features features() const { return state_.features; }
  const Timeouts& timeouts() const { return state_.timeouts; }
  Time last_heard() const { return state_.last_heard; }
  bool has_failed() const { return outcome().cause != Cause::kClean; }
  bool is_closed() const { return phase() == Phase::kClosed; }
  const Outcome& outcome() const { return state_.outcome; }

  // A link changes threads between these two, and can meanwhile only be destroyed.
  void leave_thread() { move_to(nullptr, nullptr); }
  void join_thread(Stream& wire, ThreadMemory& memory) { move_to(&wire, &memory); }
  // A client's handshake cannot be saved.
  bool can_be_saved() const { return role() == Role::kServer || phase() != Phase::kHandshaking; }
  SavedLink save() const;

  // The rest is for the flow that has the link, and which calls this first whenever time may have passed.
  // Silence counts only while that flow is `listening`.
  void set_time(Time now, bool listening);
  Time deadline(bool listening) const;
  // When the peer will be found too slow.
  Time expiry(bool listening) const;
  void check_timers(bool listening);

  // Whether read() has work to do even if nothing more arrives.
  bool is_busy() const { return is_busy_; }
  // Fills at most `limit` bytes of the thread's scratch, and returns what the handshake leaves of them. The
  // caller passes that to next_record() until it returns none.
  MutableBytes read(size_t limit);
  // The size of the latest read, with what was held of its first frame.
  size_t last_read() const { return last_read_; }
  // The next record that concerns a flow. It stays valid until the scratch is used again.
  std::optional<Record> next_record(MutableBytes& input);

  // Holds a handshake that this end has begun to PostQuantum::kRequire.
  void require_hybrid();
  void grant_standby();
  // Only if can_open(). It queues the flow's first record.
  void begin_flow(RecordType type, ByteView body);
  // Seals a record, which the next flush() writes. It leaves the scratch alone.
  void queue(RecordType type, ByteView body = {});
  void send(RecordType type, ByteView body = {});
  // Seals `size` bytes that lie in ThreadMemory::bodies(), and writes them.
  void send_data(size_t size);
  // Whether any of the backlog went.
  bool flush();
  bool has_backlog() const { return !outbox_.empty(); }
  // While it carries a flow, a failed write only sets this: what the flow needs may still wait to be read.
  int write_error() const { return state_.write_error; }
  // Null once closed.
  Stream* wire() const { return wire_; }

  // No PING or ABORT will follow what has been sent.
  void fall_silent() { state_.sent_last_record = true; }
  // Starts to close. wind_down() does the rest, and returns whether it took a step.
  void fail(Outcome outcome);
  bool wind_down();
  // Fails and closes, because the wire has ended: with `error`, unless that is 0.
  void lose_wire(int error);
  void close();

 private:
  Link(LinkState state, Stream* wire, ThreadMemory& memory, Time now);

  void move_to(Stream* wire, ThreadMemory* memory);
  void follow(Opening::Step step);
  void establish(Established established);
  size_t held_frame_size() const;
  bool is_in_place(RecordType type) const;
  bool take_record(const Record& record);
  void enter(Phase phase);
  void write(ByteView bytes);
  void note_write_error(int error);
  void note_life();
  bool has_heartbeat() const { return is_spare() || phase() == Phase::kCarrying; }
  Duration longest_silence() const;
  Time ping_time() const;
  std::string_view likely_objection() const;

  LinkState state_;
  ThreadMemory* memory_;
  Stream* wire_;
  std::unique_ptr<Opening> opening_;
  std::unique_ptr<HybridServer> hybrid_;  // until KEY
  std::optional<Channel> channel_;
  Backlog inbox_;  // the start of a frame
  Backlog outbox_;
  Time now_;
  size_t last_read_ = 0;
  bool wants_standby_ = false;  // a client that is to be a spare
  bool is_busy_ = false;
};

}  // namespace gcmcrypt::tunnel
