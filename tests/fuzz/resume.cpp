// A resumable flow against a peer that has the keys and sends what it likes. The input is a list of events:
// records, acknowledgements and resumes that are true or false, cuts, stalls, hand-overs and time.
#include <deque>

#include "peer.h"

namespace gcmcrypt::fuzz {
namespace {

using tunnel::Ack;
using tunnel::Link;
using tunnel::RecordType;

constexpr size_t kMostData = 600 * kKiB;

// One wire: the flow's stream, and the peer's bare link.
struct Wire {
  FakeStream near, far;
  std::unique_ptr<Link> peer;
};

class Conversation {
 public:
  explicit Conversation(bool opens) : opens_(opens) {
    flow_ = dial();
    if (opens) {
      flow_->open(application_, {}, now_);
      run();
      wire().peer->send(RecordType::kReady, ticket_.ready());
    } else {
      wire().peer->begin_flow(RecordType::kOpen, tunnel::Origin().body());
      run();
      flow_->answer(application_, now_);
    }
    run();
    require(flow_->ticket() != nullptr, "READY brings a ticket");
  }

  void play(Choices& choices) {
    const auto choose_size = [&] { return choices.flag() ? choices.below(70000) : choices.below(40); };
    switch (choices.below(14)) {
      case 0:
        return send_chosen_record(choices);
      case 1:
        return send_data(std::min(1 + choose_size(), tunnel::kMaxBody));
      case 2:
        return wire().peer->send(RecordType::kAck, choose_ack(choices).body());
      case 3:
        return send(std::array{RecordType::kEnd, RecordType::kDone, RecordType::kBlocked}[choices.below(3)]);
      case 4: {
        Bytes& incoming = application_.incoming;
        const size_t size = application_.has_end || incoming.size() > kMostData ? 0 : choose_size();
        return append(incoming, sample_data(incoming.size() + size).last(size));
      }
      case 5:
        application_.has_end = true;
        return;
      case 6:
        (choices.flag() ? application_ : wire().near).room = choose_size();
        return;
      case 7:
        wire().near.has_end = true;
        return;
      case 8:
        now_ += tunnel::Duration(choices.below(16384));
        return;
      case 9:
        return choices.below(4) != 0
                   ? flow_->doubt(now_)
                   : flow_->abort(static_cast<tunnel::AbortReason>(choices.below(tunnel::kAbortReasons)),
                                  now_);
      case 10:
        return hand_over();
      case 11:
        return resume(choices);
      default:
        return run();
    }
  }

  void finish() {
    application_.room = SIZE_MAX;
    wire().near.has_end = true;
    for (int turn = 0; turn < 4; ++turn) {
      run();
      now_ += std::chrono::seconds(kResumeSeconds);
    }
    require(flow_->is_finished() && application_.closed_whole.has_value(), "a flow without a wire ends");
    require(memory_.grants().used() + memory_.kept().used() == 0,
            "a finished flow takes nothing from the budget");
    require(flow_->has_failed() || application_.closed_whole == true,
            "a clean end closes the application whole");
    require_safe_to_show(describe(flow_->outcome()));
  }

 private:
  Wire& wire() { return *current_; }

  // A new wire, with its handshake done. The flow that it returns has the near end.
  std::unique_ptr<tunnel::Flow> dial() {
    const tunnel::Terms terms = terms_of({{tunnel_key(tunnel::Mode::kShared, 0)}}, {.resume = true});
    Wire& fresh = wires_.emplace_back();
    current_ = &fresh;
    auto near = std::make_unique<Link>(tunnel::Offer{terms}, opens_ ? fresh.near : fresh.far, memory_, now_);
    fresh.peer = std::make_unique<Link>(std::make_shared<const std::vector<tunnel::Terms>>(1, terms),
                                        opens_ ? fresh.far : fresh.near, memory_, now_);
    if (!opens_) std::swap(near, fresh.peer);
    auto flow = std::make_unique<tunnel::Flow>(memory_);
    flow->attach(std::move(near), now_);
    run(*flow);
    return flow;
  }

  void resume(Choices& choices) {
    run();
    if (wires_.size() > 8 || (opens_ && !flow_->wants_new_link())) return;
    Wire* old = current_;
    const std::unique_ptr<tunnel::Flow> other = dial();
    Link& peer = *wire().peer;
    tunnel::Ticket ticket = ticket_;
    const size_t forgery = choices.below(8);
    if (forgery == 1) ticket.secret[choices.below(ticket.secret.size())] ^= 1;
    const ByteView hash = forgery == 2 ? old->peer->handshake_hash() : peer.handshake_hash();
    const Ack ack = choose_ack(choices);
    const uint64_t resumes = flow_->resumes();
    if (opens_) {
      flow_->resume_on(other->release_link(), now_);
      run();
      if (peer.resume_request() == nullptr) return;
      require(peer.proves(with_parties_of(peer)), "our RESUME verifies");
      rewind(peer.resume_request()->ack, ack);
      peer.begin_flow(RecordType::kResumed, ticket.resumed(ack, hash));
      run();
      return require(flow_->resumes() == resumes || (forgery != 1 && forgery != 2),
                     "a forged RESUMED is refused");
    }

    const uint64_t attempt = forgery == 3 ? ticket_.attempts : ticket_.attempts + 1;
    peer.begin_flow(RecordType::kResume, ticket.resume(attempt, ack, hash));
    run(*other);
    const bool is_true = forgery == 0 || forgery > 3;
    require(flow_->can_resume_on(*other->link()) == (is_true && flow_->ticket() != nullptr),
            "just the true RESUME is accepted");
    if (flow_->can_resume_on(*other->link())) {
      ticket_.attempts = attempt;
      received_ = ack.received;
      flow_->resume_on(other->release_link(), now_);
      return run();
    }
    tunnel::FinishedFlows finished;
    if (const auto remains = flow_->remains()) finished.remember(*remains);
    other->answer_resume(finished, now_);
    require(is_true || other->outcome().reason == tunnel::AbortReason::kUnknownFlow,
            "a false RESUME learns nothing");
    current_ = old;
  }

  tunnel::Ticket with_parties_of(const Link& link) const {
    tunnel::Ticket ticket = ticket_;
    ticket.parties = link.parties();
    return ticket;
  }

  void rewind(Ack theirs, Ack ours) {
    sent_ = std::min<uint64_t>(sent_, theirs.received);
    received_ = ours.received;
  }

  // Mostly the truth.
  Ack choose_ack(Choices& choices) {
    const size_t lie = choices.below(8);
    const uint64_t received = lie == 1   ? choices.below(200000)
                              : lie == 2 ? choices.below(UINT64_MAX)
                                         : received_;
    const uint64_t limit = lie == 3 ? choices.below(UINT64_MAX) : limit_ + choices.below(65536);
    limit_ = std::max(limit_, limit);
    return {received, limit};
  }

  void send(RecordType type, ByteView body = {}) {
    if (type == RecordType::kEnd) ends_at_.push_back(sent_);
    wire().peer->send(type, body);
  }

  void send_chosen_record(Choices& choices) {
    // Its own acknowledgements and data are chosen elsewhere, so that it knows what it has said.
    auto type = static_cast<RecordType>(1 + choices.below(tunnel::kRecordTypes + 1));
    const Bytes body = choices.bytes(choices.flag() ? choices.below(80) : 0);
    if (type == RecordType::kAck && body.size() == Ack::kSize) return;
    send(type, body);
  }

  void send_data(size_t size) {
    if (sent_ > kMostData) return;
    sent_ += size;
    send(RecordType::kData, sample_data(sent_).last(size));
  }

  void hand_over() {
    const auto saved = tunnel::decode<tunnel::SavedFlow>(tunnel::encode(flow_->save(), now_), now_);
    FakeStream* near = flow_->saves_wire() ? &wire().near : nullptr;
    flow_ = std::make_unique<tunnel::Flow>(memory_);
    flow_->restore(saved, near, saved.has_application ? &application_ : nullptr, {}, now_);
  }

  void run() {
    run(*flow_);
    require(same(application_.written, sample_data(application_.written.size())),
            "each byte arrives once, in order");
    require(!application_.is_shut_down || std::ranges::count(ends_at_, application_.written.size()) != 0,
            "the application sees an end only after all the data");
  }

  void run(tunnel::Flow& flow) {
    const bool has_application = &flow == flow_.get();
    for (int turns = 0;; ++turns) {
      require(turns < 1000, "a flow does not spin");
      listen();
      const tunnel::Events interest = flow.interest();
      const tunnel::Events ready{
          wire().near.ready_for(interest.wire),
          has_application ? application_.ready_for(interest.application) : tunnel::Readiness()};
      if (ready.wire == tunnel::Readiness() && ready.application == tunnel::Readiness() &&
          flow.deadline() > now_)
        return;
      flow.advance(ready, now_);
    }
  }

  // The peer reads all that has come, and its own bytes cross the wire.
  void listen() {
    Link& peer = *wire().peer;
    append(wire().far.incoming, std::exchange(wire().near.written, {}));
    while (!peer.is_closed() && wire().far.unread() != 0) {
      MutableBytes input = peer.read(tunnel::kMaxFrame);
      while (const auto record = peer.next_record(input)) judge(*record);
    }
    require(peer.outcome().cause != tunnel::Cause::kProtocolError, "our records are well formed");
    peer.flush();
    append(wire().near.incoming, std::exchange(wire().far.written, {}));
  }

  void judge(const tunnel::Record& record) {
    if (record.type == RecordType::kReady) ticket_.read_ready(record.body);
    if (record.type == RecordType::kResumed) rewind(Ack::parse(record.body), {received_});
    if (record.type == RecordType::kEnd)
      require(application_.has_end && received_ == application_.incoming.size(), "END follows all the data");
    if (record.type == RecordType::kEnd || record.type == RecordType::kDone) ++received_;
    if (record.type != RecordType::kData) return;
    received_ += record.body.size();
    require(received_ <= limit_, "nothing is sent past the limit");
    require(
        received_ <= application_.taken && same(record.body, sample_data(received_).last(record.body.size())),
        "the peer gets true data, from where it asked");
  }

  bool opens_;
  tunnel::ThreadMemory memory_;
  FakeStream application_;
  std::deque<Wire> wires_;
  Wire* current_ = nullptr;
  std::unique_ptr<tunnel::Flow> flow_;
  tunnel::Time now_{};

  // The peer's side.
  tunnel::Ticket ticket_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  uint64_t limit_ = tunnel::kLeastWindow;
  std::vector<uint64_t> ends_at_;
};

}  // namespace

void check_resume(ByteView input) {
  Choices choices(input);
  Conversation conversation(choices.flag());
  for (int step = 0; step < 80 && choices.are_left(); ++step) conversation.play(choices);
  conversation.finish();
}

}  // namespace gcmcrypt::fuzz
