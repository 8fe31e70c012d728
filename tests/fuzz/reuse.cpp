// Flow after flow on one link, against a peer that has the keys and sends what it likes. The input is a list
// of events: records that are due or not, data, stalls, aborts, hand-overs and time. Each byte is its flow's
// number.
#include <deque>

#include "peer.h"

namespace gcmcrypt::fuzz {
namespace {

using tunnel::Link;
using enum tunnel::RecordType;

struct Call {
  FakeStream application;
  std::unique_ptr<tunnel::Flow> flow;
  bool is_connected = false;
};

// The peer's view of the present flow. Its counts are RESUME's.
struct Progress {
  bool is_open = false, is_ready = false;
  bool sent_end = false, sent_done = false, received_end = false, received_done = false;
  uint64_t sent = 0, acknowledged = 0, received = 0, told = 0;
};

class Conversation {
 public:
  Conversation(bool opens, bool resumes) : opens_(opens), resumes_(resumes) {
    tunnel::Terms terms =
        terms_of({{tunnel_key(tunnel::Mode::kShared, 0)}}, {.standby = true, .resume = resumes});
    terms.reuse = true;
    auto near = std::make_unique<Link>(tunnel::Offer{terms}, opens ? near_ : far_, memory_, now_);
    peer_ = std::make_unique<Link>(std::make_shared<const std::vector<tunnel::Terms>>(1, terms),
                                   opens ? far_ : near_, memory_, now_);
    if (!opens) std::swap(near, peer_);
    begin_call(std::move(near));
    run();
  }

  void play(Choices& choices) {
    const auto choose_size = [&] { return 1 + (choices.flag() ? choices.below(30000) : choices.below(40)); };
    FakeStream& application = calls_.back().application;
    switch (choices.below(16)) {
      case 0:
        is_troubled_ = true;
        return send(static_cast<tunnel::RecordType>(1 + choices.below(tunnel::kRecordTypes)),
                    choices.bytes(choices.flag() ? choices.below(20) : 0));
      case 1:
        return send_data(choose_size());
      case 2:
        if (!application.has_end && application.incoming.size() < 30000)
          append(application.incoming, Bytes(choose_size(), static_cast<uint8_t>(calls_.size())));
        return;
      case 3:
        (choices.flag() ? application : near_).room = choices.flag() ? SIZE_MAX : choose_size() - 1;
        return;
      case 4:
        near_.most_per_read = choose_size();
        application.has_send_queue = choices.flag();
        return;
      case 5:
        is_troubled_ = true;
        now_ += tunnel::Duration(choices.below(1 << 20));
        return;
      case 6:
        is_troubled_ = true;
        return flow().abort(static_cast<tunnel::AbortReason>(choices.below(tunnel::kAbortReasons)), now_);
      case 7:
        return hand_over(calls_[choices.below(calls_.size())]);
      case 8:
        application.has_end = true;
        return;
      case 9:
        return connect();
      case 10:
      case 11:
      case 12:
        return behave();
      default:
        return run();
    }
  }

  // Unless something has gone wrong, both ends now carry two more flows. Then the wire is cut.
  void finish() {
    const size_t wanted = calls_.size() + 2;
    for (int turn = 0; turn < 40 && calls_.size() < wanted; ++turn) {
      unblock();
      connect();
      run();
      behave();
    }
    require(is_troubled_ || calls_.size() >= wanted, "a link without a fault is reused");
    near_.has_end = true;
    for (int turn = 0; turn < 4; ++turn) {
      unblock();
      connect();
      run();
      now_ += std::chrono::seconds(kResumeSeconds);
    }
    for (const Call& call : calls_) {
      require(call.flow->is_finished(), "every flow ends");
      require(is_troubled_ || &call == &calls_.back() || call.application.closed_whole == true,
              "a flow that gave its link back is delivered whole");
    }
    require(near_.closed_whole.has_value(), "the last flow closes the wire");
  }

 private:
  tunnel::Flow& flow() { return *calls_.back().flow; }

  void begin_call(std::unique_ptr<Link> link) {
    calls_.emplace_back().flow = std::make_unique<tunnel::Flow>(memory_);
    flow().attach(std::move(link), now_);
  }

  void pass_on() {
    while (std::unique_ptr<Link> link = flow().take_spare()) {
      const FakeStream& application = calls_.back().application;
      require(dones_sent_ >= calls_.size() && application.is_shut_down && application.has_end,
              "only a clean close gives a link back");
      begin_call(std::move(link));
    }
  }

  void connect() {
    Call& call = calls_.back();
    if (call.is_connected || !(opens_ || flow().wants_target())) return;
    call.is_connected = true;
    opens_ ? flow().open(call.application, {}, now_) : flow().answer(call.application, now_);
    pass_on();
  }

  void unblock() {
    near_.room = SIZE_MAX;
    for (Call& call : calls_) {
      call.application.room = SIZE_MAX;
      call.application.has_send_queue = false;
      call.application.has_end = true;
    }
  }

  void hand_over(Call& call) {
    const auto saved = tunnel::decode<tunnel::SavedFlow>(tunnel::encode(call.flow->save(), now_), now_);
    FakeStream* wire = call.flow->saves_wire() ? &near_ : nullptr;
    call.flow = std::make_unique<tunnel::Flow>(memory_);
    call.flow->restore(saved, wire, saved.has_application ? &call.application : nullptr, {}, now_);
  }

  void send(tunnel::RecordType type, ByteView body = {}) {
    if (type == kOpen && peer_->can_open()) return peer_->begin_flow(type, body);
    dones_sent_ += type == kDone ? 1 : 0;
    peer_->send(type, body);
  }

  void send_data(size_t size) {
    const bool is_due = (opens_ ? at_.is_ready : at_.is_open) && !at_.sent_end;
    if (!is_due || at_.sent + size > tunnel::kLeastWindow) return;
    at_.sent += size;
    send(kData, Bytes(size, static_cast<uint8_t>(1 + dones_sent_)));
  }

  // The peer sends the next record that the rules ask of it.
  void behave() {
    listen();
    const bool is_acknowledged = !resumes_ || at_.acknowledged == at_.sent;
    const bool counts_done = opens_ || (at_.sent_done && is_acknowledged);
    const uint64_t count = at_.received - (at_.received_done && !counts_done ? 1 : 0);
    if (!opens_ && !std::exchange(at_.is_open, true)) {
      send(kOpen, tunnel::Origin().body());
    } else if (opens_ && at_.is_open && !std::exchange(at_.is_ready, true)) {
      send(kReady, resumes_ ? tunnel::Ticket().ready() : SecretBytes());
    } else if (resumes_ && at_.is_ready && count != at_.told) {
      at_.told = count;
      send(kAck, tunnel::Ack{count}.body());
    } else if (at_.is_open && !std::exchange(at_.sent_end, true)) {
      ++at_.sent;
      send(kEnd);
    } else if (at_.received_end && is_acknowledged && !std::exchange(at_.sent_done, true)) {
      ++at_.sent;
      send(kDone);
    }
    end_flow_if_due();
  }

  void end_flow_if_due() {
    if (!peer_->can_be_reused() || (resumes_ && (at_.acknowledged != at_.sent || at_.told != at_.received)))
      return;
    peer_->end_flow();
    at_ = {};
  }

  void run() {
    for (int turns = 0; step(); ++turns) require(turns < 2000, "a flow does not spin");
    for (size_t i = 0; i < calls_.size(); ++i) {
      const Bytes& written = calls_[i].application.written;
      require(same(written, Bytes(written.size(), static_cast<uint8_t>(i + 1))),
              "an application gets only its own flow's bytes");
    }
  }

  bool step() {
    listen();
    for (Call& call : calls_) {
      const tunnel::Events interest = call.flow->interest();
      const tunnel::Events ready{near_.ready_for(interest.wire),
                                 call.application.ready_for(interest.application)};
      const tunnel::Readiness neither;
      if (ready.wire == neither && ready.application == neither && call.flow->deadline() > now_) continue;
      call.flow->advance(ready, now_);
      pass_on();
      return true;
    }
    return false;
  }

  // The peer reads all that has come, and its own bytes cross the wire.
  void listen() {
    append(far_.incoming, std::exchange(near_.written, {}));
    while (!peer_->is_closed() && far_.unread() != 0) {
      MutableBytes input = peer_->read(tunnel::kMaxFrame);
      while (const auto record = peer_->next_record(input)) judge(*record);
    }
    require(is_troubled_ || !peer_->has_failed(), "no record of a flow follows its last");
    peer_->flush();
    append(near_.incoming, std::exchange(far_.written, {}));
  }

  void judge(const tunnel::Record& record) {
    at_.is_open |= record.type == kOpen;
    at_.is_ready |= record.type == kReady;
    at_.received_end |= record.type == kEnd;
    at_.received_done |= record.type == kDone;
    if (record.type == kEnd || record.type == kDone) ++at_.received;
    if (record.type == kDone) ++dones_received_;
    if (record.type == kAck) at_.acknowledged = tunnel::Ack::parse(record.body).received;
    if (record.type == kData) {
      at_.received += record.body.size();
      require(same(record.body, Bytes(record.body.size(), static_cast<uint8_t>(1 + dones_received_))),
              "the peer gets only the present flow's bytes");
    }
    end_flow_if_due();
  }

  bool opens_;
  bool resumes_;
  tunnel::ThreadMemory memory_;
  FakeStream near_, far_;
  std::deque<Call> calls_;
  tunnel::Time now_{};
  bool is_troubled_ = false;

  std::unique_ptr<Link> peer_;
  Progress at_;
  size_t dones_sent_ = 0;
  size_t dones_received_ = 0;
};

}  // namespace

void check_reuse(ByteView input) {
  Choices choices(input);
  const bool opens = choices.flag();
  Conversation conversation(opens, choices.flag());
  for (int step = 0; step < 150 && choices.are_left(); ++step) conversation.play(choices);
  conversation.finish();
}

}  // namespace gcmcrypt::fuzz
