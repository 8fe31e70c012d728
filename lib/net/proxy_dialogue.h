// What a client says to an HTTP or SOCKS5 proxy to reach a server. It does no I/O.
#pragma once

#include <utility>

#include "base/secret.h"
#include "net/address.h"

namespace gcmcrypt::net {

class ProxyDialogue {
 public:
  enum class Protocol { kHttp, kSocks5 };
  static constexpr size_t kMostWanted = 257;

  // `credentials` are USER:PASSWORD, or empty, and must outlive it.
  ProxyDialogue(Protocol protocol, const Address& server, ByteView credentials);

  SecretBytes take_output() { return std::exchange(output_, {}); }
  // How many more bytes are sure to be the proxy's own. 0 once the way is open.
  size_t wanted() const { return wanted_; }
  // At most wanted(). Throws Failure::kSystem for a refusal or junk.
  void receive(ByteView bytes);

 private:
  enum class Awaited { kHttpHead, kMethod, kPasswordVerdict, kReplyStart, kReply };

  void follow_http();
  void follow_socks();
  void request_by_socks();
  void await(Awaited awaited, size_t size);

  Address server_;
  ByteView credentials_;
  SecretBytes output_;
  Bytes input_;
  Awaited awaited_ = Awaited::kHttpHead;
  size_t wanted_ = 0;
};

}  // namespace gcmcrypt::net
