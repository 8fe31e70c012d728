// One end of one wire: its handshake, its keys, its heartbeat and its time as a spare. It passes a flow's
// records on without knowing what they mean, and it has no socket and no clock.
//
//   Phase           Event                            Next
//   kHandshaking    message 2                        kKeyed
//   kKeyed          the client's STANDBY             kAsking
//   kAsking         the server's STANDBY             kSpare
//   kKeyed, kSpare  OPEN, or it sends RESUME         kCarrying
//   kKeyed, kSpare  it receives RESUME               kResuming
//   kResuming       it sends RESUMED                 kCarrying
//   kCarrying       with REUSE, end_flow()           kSpare
//   any             fail(), a bad record, silence    kClosing if it may send ABORT, otherwise kClosed
//   any             close(), ABORT, the wire's end,  kClosed
//                   the deadline
#pragma once

#include "tunnel/buffers.h"
#include "tunnel/opening.h"
#include "tunnel/state.h"

namespace gcmcrypt::tunnel {

class Link {
 public:
  using Phase = LinkPhase;

  // How late a PING or an acknowledgement may be before the wire is in doubt.
  static constexpr Duration kPatience = std::chrono::seconds(3);
  // With REUSE, a spare that is older is retired.
  static constexpr Duration kLifetime = std::chrono::minutes(10);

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
  // Whether the peer has shown that it holds its key: at a server, by its first record. It stays true.
  bool is_authentic() const { return state_.is_authentic; }
  // A client knows them from the start. A server's may be a replay's until is_authentic().
  const Parties& parties() const { return state_.parties; }
  // Those agreed; none before message 2.
  Features features() const { return state_.features; }
  const Timeouts& timeouts() const { return state_.timeouts; }
  uint64_t edition() const { return state_.edition; }
  Time last_heard() const { return state_.last_heard; }
  bool has_failed() const { return outcome().cause != Cause::kClean; }
  bool is_closed() const { return phase() == Phase::kClosed; }
  const Outcome& outcome() const { return state_.outcome; }
  // Whether the wire may be dead, until something new shows that it is not.
  bool is_in_doubt() const { return state_.doubted_since != kNever && !is_closed(); }
  // Whether it joins the same keys and instances as the flow of this ticket, and is no less secret.
  bool fits(const Ticket& ticket) const;
  // Null unless the phase is kResuming.
  const ResumeRequest* resume_request() const {
    return phase() == Phase::kResuming ? &*state_.request : nullptr;
  }
  // Whether it fits, and has brought a RESUME that the ticket admits.
  bool proves(const Ticket& ticket) const;
  ByteView handshake_hash() const { return state_.handshake_hash; }
  Duration resume_timeout() const { return state_.resume_timeout; }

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
  // Call it before reading: what has waited through a sleep says nothing of the wire now.
  void check_doubt();
  // Asks for an answer, if the peer can give one.
  void doubt();
  // It will be in doubt unless something is heard within `patience`.
  void expect_answer(Duration patience) { state_.answer_due = std::min(state_.answer_due, now_ + patience); }

  // Whether read() has work to do even if nothing more arrives.
  bool is_busy() const { return is_busy_; }
  // Fills at most `limit` bytes of the thread's scratch, and returns what the handshake leaves of them. The
  // caller passes that to next_record() until it returns none.
  MutableBytes read(size_t limit);
  // The size of the latest read, with what was held of its first frame.
  size_t last_read() const { return last_read_; }
  // The next record that concerns a flow. It stays valid until the scratch is used again.
  std::optional<Record> next_record(MutableBytes& input);

  void grant_standby();
  // Queues OPEN or RESUME if can_open(), or RESUMED if there is a resume_request().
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

  // With REUSE: whether both DONEs of the present flow have passed on this link.
  bool has_passed_dones() const { return state_.sent_done && state_.received_done; }
  bool can_be_reused() const {
    return has_passed_dones() && phase() == Phase::kCarrying && write_error() == 0;
  }
  // Keeps what followed the peer's last record of a flow, which is not that flow's to read.
  void hold(ByteView input);
  // Only if can_be_reused(). It becomes a spare, and returns a closed link that the flow can keep in its
  // place.
  std::unique_ptr<Link> end_flow();

  // No PING or ABORT will follow what has been sent.
  void fall_silent() { state_.sent_last_record = true; }
  // Starts to close. wind_down() does the rest, with that reason in its ABORT, and returns whether it took a
  // step.
  void fail(Outcome outcome);
  bool wind_down(AbortReason reason);
  // Whether the peer closed in good order after this end's ABORT.
  bool abort_was_read() const { return state_.abort_was_read; }
  // Fails and closes, because the wire has ended: with `error`, unless that is 0.
  void lose_wire(int error);
  void close();

 private:
  Link(LinkState state, Stream* wire, ThreadMemory& memory, Time now);

  void move_to(Stream* wire, ThreadMemory* memory);
  void follow(Opening::Step step);
  void establish(Established established);
  size_t held_frame_size() const;
  bool is_in_place(const Record& record) const;
  bool take_record(const Record& record);
  void enter(Phase phase);
  void write(ByteView bytes);
  void note_write_error(int error);
  void note_sent();
  void note_life();
  Time doubt_time() const;
  Time retirement() const { return is_spare() ? state_.retire_at : kNever; }
  bool has_heartbeat() const {
    return is_spare() || phase() == Phase::kCarrying || phase() == Phase::kResuming;
  }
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
