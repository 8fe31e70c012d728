// Runs each fuzzer's check on its corpus, without libFuzzer.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "checks.h"

namespace gcmcrypt::fuzz {
namespace {

void replay(const char* name, Check& check) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(CORPUS_DIR) / name)) {
    Bytes input(entry.file_size());
    std::ifstream file(entry.path(), std::ios::binary);
    ASSERT_TRUE(file.read(reinterpret_cast<char*>(input.data()), static_cast<std::streamsize>(input.size())));
    EXPECT_NO_THROW(check(input)) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0U);
}

TEST(Corpus, Api) { replay("api", check_api); }
TEST(Corpus, Armor) { replay("armor", check_armor); }
TEST(Corpus, Cbc) { replay("cbc", check_cbc); }
TEST(Corpus, Config) { replay("config", check_config); }
TEST(Corpus, Datagrams) { replay("datagrams", check_datagrams); }
TEST(Corpus, File) { replay("file", check_file); }
TEST(Corpus, Handover) { replay("handover", check_handover); }
TEST(Corpus, Handshake) { replay("handshake", check_handshake); }
TEST(Corpus, Kernels) { replay("kernels", check_kernels); }
TEST(Corpus, Keys) { replay("keys", check_keys); }
TEST(Corpus, Outbound) { replay("outbound", check_outbound); }
TEST(Corpus, Proxy) { replay("proxy", check_proxy); }
TEST(Corpus, Records) { replay("records", check_records); }
TEST(Corpus, Requests) { replay("requests", check_requests); }
TEST(Corpus, Resume) { replay("resume", check_resume); }
TEST(Corpus, Reuse) { replay("reuse", check_reuse); }
TEST(Corpus, Socks) { replay("socks", check_socks); }
TEST(Corpus, State) { replay("state", check_state); }
TEST(Corpus, Stanzas) { replay("stanzas", check_stanzas); }
TEST(Corpus, Values) { replay("values", check_values); }

}  // namespace
}  // namespace gcmcrypt::fuzz
