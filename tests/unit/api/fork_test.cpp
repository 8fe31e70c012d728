// What a child of fork() can and cannot do with what it inherits.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "fixture.h"

namespace gcmcrypt::test {
namespace {

// Runs no handler of pthread_atfork().
pid_t bare_fork() { return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)); }

bool succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// A child that hangs is ended, and has failed.
bool holds_in_child(const auto& check, pid_t (*make_child)() = fork) {
  const pid_t child = make_child();
  if (child != 0) return succeeded(child);
  alarm(60);
  _exit(check() ? 0 : 1);
}

TEST_F(Api, AStreamFailsInAChildAndGoesOnInItsParent) {
  for (const auto make_child : {+[] { return fork(); }, bare_fork}) {
    for (const auto function : {gcmcrypt_encrypt_begin, gcmcrypt_decrypt_begin}) {
      const bool encrypts = function == gcmcrypt_encrypt_begin;
      const ByteView in = encrypts ? data : file;
      Bytes made;
      must(begin(function, append_to, &made));
      must(update(in.first(1000)));
      const size_t size = made.size();
      const auto is_refused = [&](gcmcrypt_status status) {
        return refused(status, "fork()") && made.size() == size;
      };
      EXPECT_TRUE(holds_in_child([&] { return is_refused(update(in.subspan(1000))); }, make_child));
      EXPECT_TRUE(holds_in_child([&] { return is_refused(finish()); }, make_child));
      must(update(in.subspan(1000)));
      must(finish());
      if (encrypts) must(decrypt(made));
      EXPECT_EQ(encrypts ? out : made, data);
    }
  }
}

TEST_F(Api, AChildsOwnStreamRevivesNoOtherAndFailsInAGrandchild) {
  must(begin(gcmcrypt_encrypt_begin, append_to, &out));
  EXPECT_TRUE(holds_in_child([&] {
    const auto inherited = std::move(stream);
    return begin(gcmcrypt_encrypt_begin, append_to, &out) == GCMCRYPT_OK &&
           refused(gcmcrypt_stream_finish(inherited.get(), &error), "fork()") &&
           holds_in_child([&] { return refused(finish(), "fork()"); }) && finish() == GCMCRYPT_OK;
  }));
}

TEST_F(Api, ACallbackCanForkAndItsStreamStopsInTheChild) {
  const auto fork_here = [](void* child, const void*, size_t size) {
    *static_cast<pid_t*>(child) = fork();
    return static_cast<int64_t>(size);
  };
  pid_t child = -1;
  const gcmcrypt_status status = begin(gcmcrypt_encrypt_begin, fork_here, &child);
  if (child == 0) _exit(refused(status, "fork()") ? 0 : 1);
  EXPECT_EQ(status, GCMCRYPT_OK);
  EXPECT_TRUE(succeeded(child));
}

TEST_F(Api, AForkDoesNotWaitForAnotherThreadsCallback) {
  const auto await_fork = [](void*, const void*, size_t size) {
    const bool forked =
        std::async(std::launch::async, [] { return holds_in_child([] { return true; }); }).get();
    return forked ? static_cast<int64_t>(size) : -1;
  };
  EXPECT_EQ(begin(gcmcrypt_encrypt_begin, await_fork, nullptr), GCMCRYPT_OK);
}

TEST_F(Api, AChildReadsWithAnInheritedReaderAndDrawsItsOwnRandomness) {
  must(open(file));
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  EXPECT_TRUE(holds_in_child([&] {
    Bytes all(data.size());
    size_t got = 0;
    const Bytes theirs = encrypted(keys.get(), {});
    return gcmcrypt_reader_read(reader.get(), 0, all.data(), all.size(), &got, &error) == GCMCRYPT_OK &&
           all == data && write(ends[1], theirs.data(), theirs.size()) > 0;
  }));
  close(ends[1]);
  const Bytes ours = encrypted(keys.get(), {});
  Bytes theirs(ours.size());
  ASSERT_EQ(read(ends[0], theirs.data(), theirs.size()), ours.size());
  close(ends[0]);
  // All is random but the prefix, and the types and sizes of the slots.
  for (size_t at = 14; at + 8 <= ours.size(); ++at)
    EXPECT_NE(std::memcmp(&ours[at], &theirs[at], 8), 0) << at;
}

TEST_F(Api, AChildInheritsNoLockFromAThreadThatWasInArgon2) {
  must(gcmcrypt_keys_add_passphrase(keys.get(), "x", 1, &error));
  must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 4096, &error));
  const auto encrypts = [&] { return !encrypted(keys.get(), {}, options.get()).empty(); };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) encrypts();
  });
  for (int round = 0; round < 20; ++round) ASSERT_TRUE(holds_in_child(encrypts));
}

}  // namespace
}  // namespace gcmcrypt::test
