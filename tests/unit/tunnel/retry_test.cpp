// Failover, at most once.
#include "support/samples.h"
#include "two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

class Retries : public TwoEnds {
 protected:
  void call_with_an_alternative() { call(terms(), terms(), Retry::kIfSafe); }
  bool is_stranded() const { return client_->phase() == Flow::Phase::kStranded; }
  void refuse(AbortReason reason) {
    server_->abort(reason, now_);
    run_for(0s);
  }
};

class Reasons : public Retries, public testing::WithParamInterface<size_t> {};

TEST_P(Reasons, OnlySomeAllowOne) {
  const auto reason = static_cast<AbortReason>(GetParam());
  send(at_client_, as_bytes("request"));
  call_with_an_alternative();
  refuse(reason);
  const bool allows = GetParam() == 1 || GetParam() >= 6;
  EXPECT_EQ(is_stranded(), allows);
  EXPECT_EQ(at_client_.forth.was_reset, !allows);
  EXPECT_FALSE(server_->wants_target());
}

INSTANTIATE_TEST_SUITE_P(Retries, Reasons, testing::Values(0, 1, 2, 3, 4, 5, 6, 7, 9));

TEST_F(Retries, NoneFollowsReady) {
  call_with_an_alternative();
  server_->answer(at_server_.near, now_);
  refuse(AbortReason::kOverloaded);
  EXPECT_TRUE(client_->is_finished() && at_client_.forth.was_reset);
}

TEST_F(Retries, NoneFollowsAWireLostAfterOpenWasSealedThoughNotWritten) {
  keep_spare(terms(), terms());
  wire_->forth.refuses_writes = true;
  auto flow = std::make_unique<Flow>(memory_);
  flow->open(at_client_.near, {}, now_);
  flow->attach(client_->release_link(), now_, Retry::kIfSafe);
  EXPECT_EQ(flow->outcome().cause, Cause::kWireLost);
  EXPECT_FALSE(flow->needs_link());
}

TEST_F(Retries, ASpareThatWasCutAMomentAgoCostsNothing) {
  keep_spare(terms(), terms());
  server_->drop({});
  auto flow = std::make_unique<Flow>(memory_);
  flow->open(at_client_.near, {}, now_);
  flow->attach(client_->release_link(), now_, Retry::kIfSafe);
  EXPECT_TRUE(flow->needs_link() && !flow->is_open());
}

TEST_F(Retries, ARefusalIsReadEvenAfterAFailedWrite) {
  call_with_an_alternative();
  server_->abort(AbortReason::kOverloaded, now_);
  wire_->back.arrive();
  wire_->far.reset();
  send(at_client_, as_bytes("request"));
  at_client_.back.arrive();
  client_->advance({.application = {.read = true}}, now_);
  EXPECT_TRUE(is_stranded());
}

TEST_F(Retries, NoneFollowsTheApplicationsReset) {
  send(at_client_, as_bytes("request"));
  at_client_.far.shut_down();
  call_with_an_alternative();
  refuse(AbortReason::kOverloaded);
  ASSERT_TRUE(is_stranded());
  at_client_.back.was_reset = true;
  call_with_an_alternative();
  EXPECT_EQ(client_->outcome().reason, AbortReason::kApplicationReset);
  EXPECT_FALSE(server_->is_open());
}

TEST_F(Retries, EachSendsWhatWasKeptAndNoMoreIsReadUntilReady) {
  const Bytes request = test::Samples(1).bytes(200'000);
  send(at_client_, request);
  at_client_.far.shut_down();
  for (int tries = 0; tries < 3; ++tries) {
    call_with_an_alternative();
    EXPECT_EQ(at_client_.back.taken, kMaxKept);
    EXPECT_FALSE(client_->has_sent_end());
    if (tries < 2) refuse(AbortReason::kTargetUnreachable);
  }
  server_->answer(at_server_.near, now_);
  expect_clean_end();
  EXPECT_TRUE(at_server_.forth.written == request);
  EXPECT_EQ(client_->take_traffic().sent, request.size());
}

TEST_F(Retries, AClientOffersItsNextServerKeyWhenOneIsRefused) {
  const keys::SecretKey old_key = keys::SecretKey::generate();
  const keys::SecretKey new_key = keys::SecretKey::generate();
  const auto holding = [](const keys::SecretKey& key) {
    return Terms{std::make_shared<const Credentials>(Credentials{.keys = {TunnelKey(key)}})};
  };
  const Terms client = holding(keys::SecretKey::generate());
  client_->open(at_client_.near, {}, now_);
  dial({client, old_key.public_key()}, one_service(holding(new_key)), Retry::kIfSafe);
  run_for(0s);
  ASSERT_TRUE(is_stranded());
  EXPECT_EQ(client_->link()->outcome().cause, Cause::kRefused);
  dial({client, new_key.public_key()}, one_service(holding(new_key)));
  run_for(0s);
  EXPECT_TRUE(server_->wants_target());
  EXPECT_EQ(client_->link()->parties().peer, new_key.public_key());
}

}  // namespace
}  // namespace gcmcrypt::tunnel
