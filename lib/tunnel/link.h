// One end of one wire: its handshake, its records, its heartbeat and its time as a spare. It knows no
// application, and has no socket and no clock. A Flow drives it; everyone else only looks.
#pragma once

#include "tunnel/buffers.h"
#include "tunnel/opening.h"

namespace gcmcrypt::tunnel {

class Link {
 public:
  // The values are those of saved state.
  enum class Phase : uint8_t {
    kHandshaking,  // messages 1 and 2
    kKeyed,        // the client's OPEN or STANDBY is due
    kAsking,       // the client has sent STANDBY, and the server has yet to answer
    kSpare,
    kCarrying,  // OPEN has passed
    kClosing,   // it has failed, and is telling the peer
    kClosed,
  };

  // The client's end, which sends message 1 at once. `wire` must outlive the link, or its closing.
  Link(const Offer& offer, Stream& wire, Workspace& workspace, Time now);
  // The server's end. `received` is what has been read from `wire` already: less than 64 KiB.
  Link(Services services, Stream& wire, Workspace& workspace, Time now, ByteView received = {});
  // As it was saved. `wire` is null if it had closed. `services` go on with an unanswered handshake.
  Link(Archive& saved, Services services, Stream* wire, Workspace& workspace);

  Phase phase() const { return phase_; }
  // Who dialled.
  Role role() const { return role_; }
  // Whether this is the end that sends OPEN: a client or a relay.
  bool opens() const { return (role_ == Role::kClient) != features_.reverse; }
  // Whether the peer has shown that it holds its key: at a server, by OPEN or STANDBY. It stays true.
  bool is_authentic() const;
  // A client knows this from the start. A server's may be a replay's until is_authentic().
  const Identity& identity() const { return identity_; }
  // Those agreed; none before message 2.
  Features features() const { return features_; }
  const Timeouts& timeouts() const { return timeouts_; }
  Time last_heard() const { return last_heard_; }
  bool sent(RecordType type) const { return channel_ && channel_->sent(type); }
  bool received(RecordType type) const { return channel_ && channel_->received(type); }
  bool has_failed() const { return outcome_.cause != Cause::kClean; }
  bool is_closed() const { return phase_ == Phase::kClosed; }
  const Outcome& outcome() const { return outcome_; }

 private:
  friend class Flow;

  Link(Role role, const Timeouts& timeouts, Stream* wire, Workspace& workspace, Time now);

  bool has_heartbeat() const { return phase_ == Phase::kSpare || phase_ == Phase::kCarrying; }
  bool can_open() const {
    return opens() && (phase_ == Phase::kSpare || (phase_ == Phase::kKeyed && role_ == Role::kClient));
  }

  // link.cpp: moving bytes.
  // Fills at most `limit` bytes of the workspace, and returns what the handshake leaves of them. The caller
  // must pass that to next_record() until it returns none.
  MutableBytes read(size_t limit);
  // The next record that concerns a flow. It stays valid until the workspace is used again.
  std::optional<Record> next_record(MutableBytes& input);
  void follow(Opening::Step step);
  void establish(Established established);
  bool take_record(const Record& record);
  void enter(Phase phase);
  void grant_standby();
  // Seals a record, which the next flush() writes. It leaves the workspace alone.
  void queue(RecordType type, ByteView body = {});
  void send(RecordType type, ByteView body = {});
  // Seals `size` bytes that lie in the workspace's bodies, and writes them.
  void send_data(size_t size);
  void write(ByteView bytes);
  // Whether any of the backlog went.
  bool flush();
  void wrote(int error);
  void note_life();

  // link_closing.cpp: timers, and the ways to end. Silence counts only while this end is `listening`.
  Duration longest_silence() const;
  Time ping_time() const;
  Time verdict_time(bool listening) const;
  Time deadline(bool listening) const;
  void check_timers(bool listening);
  void wire_ended(int error);
  std::string_view likely_objection() const;
  // Starts to close. wind_down() does the rest.
  void fail(Outcome outcome);
  void wind_down();
  void close();

  // saved_state.cpp
  bool can_be_saved() const { return role_ == Role::kServer || phase_ != Phase::kHandshaking; }
  void archive(Archive& archive);
  bool is_consistent() const;

  Workspace& workspace_;
  Stream* wire_;  // null once closed
  Role role_ = Role::kServer;
  Phase phase_ = Phase::kHandshaking;
  Timeouts timeouts_;
  Identity identity_;
  Features offered_;
  Features features_;
  bool wants_standby_ = false;  // a client that is to be a spare
  bool is_relay_ = false;
  std::unique_ptr<Opening> opening_;
  std::unique_ptr<HybridServer> hybrid_;  // until KEY
  std::optional<Channel> channel_;
  Backlog inbox_;  // the start of a frame
  Outbox outbox_;
  Outcome outcome_;

  Time now_{};
  Time deadline_ = kNever;  // of the opening, and later of an abort
  Time last_sent_{};
  Time last_heard_{};
  Duration ping_interval_{};
  size_t bytes_since_heard_ = 0;
  size_t last_read_ = 0;  // with what was held of its first frame
  int write_error_ = 0;
  bool is_busy_ = false;  // read() has work to do even if nothing more arrives
  bool heard_anything_ = false;
  bool end_written_ = false;
  bool owes_abort_ = false;
  bool shut_down_ = false;
};

}  // namespace gcmcrypt::tunnel
