// One application's connection, from OPEN to DONE, and the link that carries it. Either may come first: a
// spare is a flow that has no application yet. It has no sockets and no clock. Its owner waits for what
// interest() and deadline() say, calls advance(), and repeats until is_finished().
#pragma once

#include "tunnel/link.h"

namespace gcmcrypt::tunnel {

struct Events {
  Readiness wire = {};
  Readiness application = {};
};

// Application bytes, into the tunnel and out of it.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// Whether the end that sends OPEN has somewhere else to try, should this link fail.
enum class Retry : bool { kNo, kIfSafe };

class Flow {
 public:
  // The values are those of saved state.
  enum class Phase : uint8_t {
    kWaiting,    // for an application, a link, or OPEN
    kOpening,    // OPEN has passed, and READY has not
    kStreaming,  // until both DONEs
    kStranded,   // its link failed, and no byte reached a target: attach another, or drop()
    kAborting,
    kFinished,
  };

  // The most that is read from the application, and kept, while a retry is possible.
  static constexpr size_t kMaxKept = 64 * kKiB;

  explicit Flow(Workspace& workspace);

  // The streams must stay alive until the flow closes them or is destroyed.
  // The end that sends OPEN does so once it has both this and a link that is fit.
  void open(Stream& application, const Origin& origin, Time now);
  // The other end calls this if wants_target(). It sends READY, and gives the target `greeting` first.
  void answer(Stream& target, Time now, ByteView greeting = {});
  // Only if needs_link(). The link must be of the same workspace.
  void attach(std::unique_ptr<Link> link, Time now, Retry retry = Retry::kNo);
  // Only if is_spare(). This flow is then finished.
  std::unique_ptr<Link> release_link();
  // A server's answer if asks_standby(). It refuses with abort().
  void grant_standby(Time now);
  // Holds a handshake that this end has begun to PostQuantum::kRequire.
  void require_hybrid();

  // Reads at most `turn` bytes from each stream: from one frame to the longest turn.
  void advance(Events ready, Time now, size_t turn = Workspace::kLongestTurn);
  // The first failure is the one reported, but a later one can still hasten the end. kRetired gives up a
  // spare, and does nothing to a flow that has an application or has seen OPEN.
  void abort(AbortReason reason, Time now, std::string detail = {});
  // Retires a spare even if OPEN has come, for an end that will never act on one.
  void decline(Time now);
  // Closes both streams at once, without a word. It does not throw.
  void drop(Outcome outcome);

  Events interest() const;
  // The streams whose latest read was a large one, so that their next can wait for its turn.
  Events bulk() const { return {{.read = wire_is_bulk_}, {.read = application_is_bulk_}}; }
  Time deadline() const;
  // When OPEN or data last moved.
  Time last_data() const { return last_data_; }

  Phase phase() const { return phase_; }
  // The latest, even if it has closed: a stranded flow's tells why. Null before the first.
  const Link* link() const { return link_.get(); }
  bool needs_link() const { return phase_ == Phase::kStranded || (phase_ == Phase::kWaiting && !link_); }
  bool asks_standby() const { return link_is(Link::Phase::kAsking) && link_->role() == Role::kServer; }
  bool is_spare() const { return link_is(Link::Phase::kSpare); }
  bool wants_target() const { return is_open() && application_ == nullptr && !application_closed_; }
  // Whether OPEN, and READY, have passed on the latest link.
  bool is_open() const { return sent(RecordType::kOpen) || received(RecordType::kOpen); }
  bool is_ready() const { return sent(RecordType::kReady) || received(RecordType::kReady); }
  bool has_failed() const { return outcome_.cause != Cause::kClean; }
  bool is_finished() const { return phase_ == Phase::kFinished; }

  // What OPEN claims.
  const Origin& origin() const { return origin_; }
  const Outcome& outcome() const { return outcome_; }
  // What has moved since the last call. Bytes that a retry sends again count once.
  Traffic take_traffic();

  // All that restore() needs besides the streams, keys included. It changes nothing; but only one flow may
  // ever go on from a state, or a record number would be sealed twice. A client's link that is still
  // shaking hands is left out, so that the restored flow needs_link().
  SecretBytes save(Time now);
  // The streams that save() counts on.
  bool saves_wire() const { return link_ && link_->can_be_saved() && !link_->is_closed(); }
  bool saves_application() const { return application_ != nullptr; }
  // Only on a new flow. `services` go on with a server's unanswered handshake, which fails without them.
  // Throws Failure::kDamaged for a state that is malformed, of a later version, or of other streams.
  void restore(ByteView state, Stream* wire, Stream* application, Services services, Time now);

 private:
  bool link_is(Link::Phase phase) const { return link_ && link_->phase() == phase; }
  bool sent(RecordType type) const { return link_ && link_->sent(type); }
  bool received(RecordType type) const { return link_ && link_->received(type); }
  bool has_wire() const { return link_ && !link_->is_closed(); }

  // flow.cpp: moving bytes.
  void set_time(Time now);
  bool reads_wire() const;
  bool reads_application() const;
  void read_wire(size_t turn);
  void take_record(const Record& record);
  void deliver(std::span<const ByteView> pieces);
  void send_open();
  void give_up_retries();
  void read_application(size_t turn);
  void flush(Events ready);
  void note_data();

  // flow_closing.cpp: timers, and the ways to end.
  Time idle_time() const;
  bool counts_silence() const;
  Time verdict_time() const;
  void check_idleness();
  void follow_link();
  bool may_retry() const;
  void application_failed(int error);
  void abort_here(AbortReason reason, std::string detail);
  void fail(Outcome outcome);
  void settle();
  void finish_delivery();
  void check_failed_write();
  void wind_down_link();
  void wind_down_application();
  void close_application();
  bool awaits_send_queue() const;
  size_t application_unsent() const { return application_ != nullptr ? application_->unsent() : 0; }
  bool is_delivered() const { return shut_down_ && link_ && link_->end_written_; }

  // saved_state.cpp
  void archive(Archive& archive);
  bool is_consistent() const;

  Workspace& workspace_;
  Phase phase_ = Phase::kWaiting;
  std::unique_ptr<Link> link_;
  Stream* application_ = nullptr;  // only between attaching and closing
  Outbox outbox_;
  Origin origin_;
  Outcome outcome_;
  Traffic traffic_;

  Retry retry_ = Retry::kNo;  // kNo from READY on
  Backlog kept_;              // what a retry would send again
  bool kept_end_ = false;
  bool has_opened_ = false;  // on any link

  Time now_{};
  Time deadline_ = kNever;  // of an abort's delivery
  Time last_data_{};
  size_t unsent_when_idle_ = SIZE_MAX;  // at the last look, if no data has passed since
  size_t left_to_forward_ = 0;          // while aborting, before ABORT
  int write_error_ = 0;
  bool shut_down_ = false;
  bool application_closed_ = false;
  bool wire_is_bulk_ = false;
  bool application_is_bulk_ = false;
};

}  // namespace gcmcrypt::tunnel
