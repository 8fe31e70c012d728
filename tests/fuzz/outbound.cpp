// A proxy's URL, and its answer. The input is both.
#include "net/outbound_proxy.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using net::ProxyDialogue;

// How much of the answer it takes for the proxy's own, if that opens the way.
std::optional<size_t> answer_size(ProxyDialogue::Protocol protocol, ByteView answer, size_t piece) {
  const SecretBytes credentials = net::parse_proxy_credentials(as_bytes("user:password"));
  ProxyDialogue dialogue(protocol, *net::Address::of_name("server.example", 7000), credentials);
  size_t taken = 0;
  while (dialogue.wanted() != 0 && taken < answer.size()) {
    require(dialogue.wanted() <= ProxyDialogue::kMostWanted && taken <= 17 * kKiB, "an answer is bounded");
    const ByteView bytes = answer.subspan(taken, std::min({dialogue.wanted(), piece, answer.size() - taken}));
    if (failure_of({Failure::kSystem}, [&] { dialogue.receive(bytes); })) return std::nullopt;
    taken += bytes.size();
  }
  return dialogue.wanted() == 0 ? std::optional(taken) : std::nullopt;
}

}  // namespace

void check_outbound(ByteView input) {
  failure_of({Failure::kUsage}, [&] {
    const std::string text = net::parse_proxy(as_text(input)).text();
    require(text.find('@') == std::string::npos, "credentials are not shown");
    require_safe_to_show(text);
  });
  for (const auto protocol : {ProxyDialogue::Protocol::kHttp, ProxyDialogue::Protocol::kSocks5}) {
    require(answer_size(protocol, input, 1) == answer_size(protocol, input, SIZE_MAX),
            "an answer may come a byte at a time");
  }
}

}  // namespace gcmcrypt::fuzz
