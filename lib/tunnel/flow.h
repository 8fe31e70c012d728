// One application's connection, from OPEN to DONE. It has one link at a time, and either may come first: a
// spare is a flow that has no application yet. It has no sockets and no clock. Its owner waits for what
// interest() and deadline() say, calls advance(), and repeats until is_finished().
//
//   Phase               Event                                         Next
//   kWaiting            OPEN                                          kOpening
//   kOpening            READY                                         kStreaming
//   kWaiting, kOpening  the link fails, and a retry is safe           kStranded
//   kStranded           attach()                                      kWaiting
//   kStreaming          with RESUME, the wire is cut or silent        kSuspended
//   kStreaming,         resume_on(), at the opener                    kResuming
//   kSuspended          resume_on(), at the answerer                  kStreaming
//   kResuming           RESUMED                                       kStreaming
//   kResuming           the link is cut, silent or refused            kSuspended
//   kStreaming          both DONEs have passed, and all is delivered  kFinished
//   any                 abort(), or any other failure                 kFinished, once both streams are closed
#pragma once

#include <functional>

#include "tunnel/link.h"

namespace gcmcrypt::tunnel {

struct Events {
  Readiness wire = {};
  Readiness application = {};
};

class Flow {
 public:
  using Phase = FlowPhase;

  explicit Flow(ThreadMemory& memory) : memory_(memory), outbox_(memory), kept_(memory) {}
  ~Flow() { release_budget(); }

  // The streams must stay alive until the flow closes them or is destroyed.
  // The end that sends OPEN does so once it has both this and a link that is fit.
  void open(Stream& application, const Origin& origin, Time now);
  // For an application that must be told how its opening went. `verdict` is called once, and must not throw:
  // at READY, before any data is delivered, or else just before the application is closed. It is not saved.
  using Verdict = std::function<void(Stream& application, bool is_ready)>;
  void on_verdict(Verdict verdict) { verdict_ = std::move(verdict); }
  // The other end calls this if wants_target(). It sends READY, and gives the target `greeting` first.
  void answer(Stream& target, Time now, ByteView greeting = {});
  // Only if needs_link(). The link must be of the same thread.
  void attach(std::unique_ptr<Link> link, Time now, Retry retry = Retry::kNo);
  // Only if it has no application, and OPEN has not passed. This flow is then finished.
  std::unique_ptr<Link> release_link();
  // With REUSE, the link of a clean close, which is a spare again or is retiring; or null. Take it after each
  // call, since nothing serves it meanwhile. The flow may still be delivering.
  std::unique_ptr<Link> take_spare() { return std::move(spare_); }
  bool has_spare() const { return spare_ != nullptr; }
  // A server's answer if asks_standby(). It refuses with abort().
  void grant_standby(Time now);

  // Reads at most `turn` bytes from each stream: from one frame to the longest turn.
  void advance(Events ready, Time now, size_t turn = ThreadMemory::kLongestTurn);
  // The first failure is the one reported, but a later one can still hasten the end. kRetired gives up a
  // spare, and does nothing to a flow that has an application or has seen OPEN.
  void abort(AbortReason reason, Time now, std::string detail = {});
  // Retires a spare even if OPEN has come, for an end that will never act on one.
  void decline(Time now);
  // Closes both streams at once, without a word. It does not throw.
  void drop(Outcome outcome);

  // Puts the link in doubt, as after a change of network. That alone ends nothing.
  void doubt(Time now);
  bool is_in_doubt() const { return link_ && link_->is_in_doubt(); }

  // RESUME, at both ends. The ticket is null before READY, and once the flow can no longer resume.
  const Ticket* ticket() const;
  // Whether it waits for a wire, and since when.
  bool is_suspended() const { return suspended_since() != kNever; }
  Time suspended_since() const;
  uint64_t resumes() const { return resumption_ ? resumption_->resumes : 0; }
  // At the opener the link must be able to open, and at the answerer it must have brought this flow's RESUME.
  bool can_resume_on(const Link& link) const;
  // Only if can_resume_on() it. The link must be of the same thread. The old wire is closed.
  void resume_on(std::unique_ptr<Link> link, Time now);
  // Resets the application if is_suspended(), as when the peer is known to have restarted.
  void give_up_resuming(Time now, std::string detail);

  // At the opener: its wire is dead or in doubt. A flow that has failed may want one too, for its ABORT.
  bool wants_new_link() const;
  // What to dial with for that link. None without a ticket, or if `terms` no longer have the flow's key.
  std::optional<Offer> resume_offer(Terms terms) const;

  // At the answerer: not null if this flow's link has come to resume another. Give that one the link, or if
  // none can_resume_on() it, call answer_resume(). That completes a finished flow, or says "unknown".
  const ResumeRequest* resume_request() const { return link_ ? link_->resume_request() : nullptr; }
  void answer_resume(FinishedFlows& finished, Time now);
  // What to remember of a finished flow, if the opener may have missed its end.
  std::optional<FinishedFlow> remains() const;

  Events interest() const;
  // The streams whose latest read was a large one, so that their next can wait for its turn.
  Events bulk() const { return {{.read = wire_is_bulk_}, {.read = application_is_bulk_}}; }
  Time deadline() const;
  // When OPEN or data last moved.
  Time last_data() const { return state_.last_data; }

  Phase phase() const { return state_.phase; }
  // The latest, even if it has closed: a stranded flow's tells why. Null before the first.
  const Link* link() const { return link_.get(); }
  bool needs_link() const { return is_in(Phase::kStranded) || (is_in(Phase::kWaiting) && !link_); }
  bool asks_standby() const { return link_is(Link::Phase::kAsking) && link_->role() == Role::kServer; }
  bool is_spare() const { return link_is(Link::Phase::kSpare); }
  bool wants_target() const { return is_open() && application_ == nullptr && !state_.application_closed; }
  // Whether OPEN, and READY, have passed on the latest link.
  bool is_open() const { return state_.is_open; }
  bool is_ready() const { return state_.is_ready; }
  bool has_sent_end() const { return is_open() && state_.sent_end; }
  bool has_failed() const { return outcome().cause != Cause::kClean; }
  bool is_finished() const { return phase() == Phase::kFinished; }

  // What OPEN claims.
  const Origin& origin() const { return state_.origin; }
  const Outcome& outcome() const { return state_.outcome; }
  // What has moved since the last call. Bytes that are sent again count once.
  Traffic take_traffic() { return std::exchange(state_.traffic, {}); }

  // All that restore() needs besides the streams, keys included. It changes nothing; but only one flow may
  // ever go on from a state, or a record number would be sealed twice. A client's link that is still
  // shaking hands is left out, so that the restored flow needs_link().
  SavedFlow save() const;
  // The streams that save() counts on.
  bool saves_wire() const { return has_wire() && link_->can_be_saved(); }
  bool saves_application() const { return application_ != nullptr; }
  // Only on a new flow. `services` go on with a server's unanswered handshake, which fails without them.
  // Throws Failure::kDamaged for a state that is impossible, or of other streams; they stay the caller's.
  void restore(const SavedFlow& saved, Stream* wire, Stream* application, Services services, Time now);

 private:
  // In this phase, and not aborting.
  bool is_in(Phase phase) const { return state_.phase == phase && !has_failed(); }
  bool link_is(Link::Phase phase) const { return link_ && link_->phase() == phase; }
  bool has_wire() const { return link_ && !link_->is_closed(); }
  bool is_delivered() const { return state_.shut_down && state_.end_has_left; }
  // Whether the flow's last record has come, and gone. With RESUME they matter only on a link to be reused.
  bool has_heard_all() const;
  bool has_said_all() const;
  size_t application_unsent() const { return application_ != nullptr ? application_->unsent() : 0; }

  // Moving bytes.
  bool reads_wire() const;
  bool reads_application() const;
  void read_wire(size_t turn);
  bool is_in_place(const Record& record) const;
  void take_record(const Record& record);
  void deliver(std::span<const ByteView> pieces);
  bool is_due_to_open() const;
  void read_ahead();
  void send_open();
  void give_up_retries();
  void give_verdict(bool is_ready);
  size_t send_room() const;
  void read_application(size_t turn);
  void flush(Events ready);
  void note_data();
  void check_for_reset();

  // Resuming.
  bool is_resumable() const { return resumption_ && resumption_->stage == Resumption::Stage::kResumable; }
  bool is_complete() const;
  bool can_send() const;
  bool may_acknowledge() const;
  uint64_t numbered() const;
  uint64_t count_to_acknowledge() const;
  void begin_resumption();
  Ack next_ack();
  void take_ack(Ack ack, uint64_t most);
  void take_resumed(ByteView body);
  void go_on_from(Ack ack);
  bool outlives_link() const;
  void suspend();
  void stop_resuming();
  void follow_windows();
  void charge_budget();
  void release_budget();

  // Timers.
  void set_time(Time now);
  bool is_listening() const;
  Time resume_deadline() const;
  Time idle_time() const;
  void check_idleness();

  // Failing.
  void violation(std::string_view what);
  void application_failed(int error);
  void abort_here(AbortReason reason, std::string detail);
  void fail(Outcome outcome);
  void close_application();
  void finish();

  // The steps of settle(). Each does nothing unless it is due, and returns whether it was.
  void settle();
  bool follow_link();
  bool follow_write_error();
  bool note_end_has_left();
  bool pass_end();
  bool send_done();
  bool acknowledge();
  bool send_missing();
  bool expire();
  bool forward_rest();
  bool close_link();
  bool release_application();
  bool may_retry() const;
  bool owes_end() const;
  bool can_forward() const;
  bool awaits_send_queue() const;

  FlowState state_;
  ThreadMemory& memory_;
  std::unique_ptr<Link> link_;
  std::unique_ptr<Link> spare_;
  Stream* application_ = nullptr;           // only between attaching and closing
  Backlog outbox_;                          // what the application has yet to take
  Backlog kept_;                            // what may have to be sent again
  std::unique_ptr<Resumption> resumption_;  // from OPEN on, with RESUME
  Verdict verdict_;
  size_t granted_share_ = 0;  // of the thread's budget
  size_t kept_share_ = 0;
  Time now_{};
  bool wire_is_bulk_ = false;
  bool application_is_bulk_ = false;
};

}  // namespace gcmcrypt::tunnel
