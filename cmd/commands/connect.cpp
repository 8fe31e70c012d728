#include <unistd.h>

#include <csignal>

#include "app/duration.h"
#include "base/random.h"
#include "base/text.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/key_loader.h"
#include "cmd/process/stdio_stream.h"
#include "keys/key_text.h"
#include "net/network_watch.h"
#include "net/resumer.h"

namespace gcmcrypt::cmd {
namespace {

using tunnel::AbortReason;
using tunnel::Cause;

constexpr const char* kConnectDetails = R"(
ADDRESS is a gcmcryptd server: host:port, [IPv6]:port or unix:/path. It exits 0 only once both ends have
finished and every byte has been delivered; 3 if the server refuses the key; 4 for a damaged stream.

Examples:
  gcmcrypt connect -k db.key --probe db.example:7000
  ssh -o ProxyCommand='gcmcrypt connect -k my.key --peer gcm1... %h:7022' host.example
)";

// How long a probe waits for the target to close in its turn, which spares the server an abort.
constexpr net::Duration kProbeGrace = std::chrono::seconds(1);

// How long an abort may take to reach the server before we leave.
constexpr net::Duration kLeavingGrace{200};

Error error_of(const tunnel::Outcome& outcome, const std::string& server, const StdioStream& stdio) {
  if (outcome.cause == Cause::kAbortedHere && outcome.reason == AbortReason::kApplicationReset) {
    return {Failure::kSystem, std::string(stdio.failed_side()) + ": " + outcome.detail};
  }
  const std::string message = server + ": " + describe(outcome);
  if (outcome.cause == Cause::kRefused) {
    return {Failure::kWrongKey, message,
            "check the key, --peer and --service; the server's log has the cause"};
  }
  if (outcome.cause == Cause::kAbortedByPeer &&
      (outcome.reason == AbortReason::kKeyRevoked || outcome.reason == AbortReason::kNotAuthorised)) {
    return {Failure::kWrongKey, message,
            "the server must list this key; `gcmcrypt pubkey` prints its public half"};
  }
  if (outcome.cause == Cause::kWrongKey) return {Failure::kUsage, message};
  const bool damaged = outcome.cause == Cause::kProtocolError || outcome.cause == Cause::kBadReply ||
                       outcome.cause == Cause::kNotATunnel;
  return {damaged ? Failure::kDamaged : Failure::kSystem, message};
}

// ssh fills in "%h:7022" without brackets. The port is never optional, so it is what follows the last colon.
net::Endpoint parse_server(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string host = text.substr(0, colon);
  const auto address = net::Address::numeric(host.substr(0, host.find('%')), 1);
  const bool is_bare_ipv6 = colon != std::string::npos && address && address->family() == AF_INET6;
  return net::parse_endpoint(is_bare_ipv6 ? "[" + host + "]" + text.substr(colon) : text);
}

class Client {
 public:
  Client(net::Connector::Plan plan, std::string server, bool probe)
      : server_(std::move(server)),
        probe_(probe),
        pump_(scheduler_, [this] { on_progress(); }),
        probe_end_(loop_, [this] { give_up(); }),
        leaving_(loop_, [this] { loop_.stop(); }) {
    if (probe) {
      const File nothing = File::open("/dev/null", O_RDWR);
      probe_output_ = File::open("/dev/null", O_WRONLY);
      carry(nothing.number(), probe_output_->number());
    } else {
      carry(STDIN_FILENO, STDOUT_FILENO);
    }
    if (plan.terms.resume_timeout != net::Duration()) prepare_to_resume(plan);
    plan.on_dialled = [this] { on_progress(); };
    connector_.emplace(scheduler_, transport_, std::move(plan), std::bind_front(&Client::on_connected, this));
  }

  // Returns the signal that ended it, if one did.
  std::optional<int> run() {
    std::optional<int> caught;
    // ssh ends its proxy with SIGHUP. The server is told, so that it does not report a lost connection.
    std::vector<net::SignalWatcher> watchers;
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
      struct sigaction current {};
      if (sigaction(signal, nullptr, &current) != 0 || current.sa_handler == SIG_IGN) continue;
      watchers.emplace_back(loop_, signal, [&, signal] {
        caught = signal;
        give_up();
      });
    }
    loop_.run();
    if (failure_) std::rethrow_exception(failure_);
    const tunnel::Flow& flow = pump_.flow();
    if (!caught && flow.has_failed() && !(probe_ && flow.is_ready()))
      throw error_of(flow.outcome(), server_, *stdio_);
    return caught;
  }

 private:
  void carry(int input, int output) {
    auto stream = std::make_unique<StdioStream>(loop_, input, output);
    stdio_ = stream.get();
    pump_.open(std::move(stream), {});
  }

  void prepare_to_resume(const net::Connector::Plan& plan) {
    resumer_.emplace(
        scheduler_, transport_, pump_, server_address_, [plan] { return plan; },
        [this](bool) { on_progress(); });
    network_.emplace(loop_, [this] {
      pump_.doubt();
      resumer_->hurry();
      on_progress();
    });
    network_->watch({plan.proxy ? plan.proxy->destination : plan.destination});
  }

  void on_connected(net::Pump* holder, const tunnel::Outcome& failure) {
    server_address_ = connector_->address();
    holder != nullptr ? pump_.take_link(*holder, tunnel::Retry::kNo) : pump_.drop(failure);
    if (resumer_ && pump_.flow().is_open() && !pump_.flow().link()->features().resume)
      warn(server_ + " does not agree to resume, so the connection will end with its wire");
    on_progress();
  }

  void on_progress() try {
    if (probe_) print_stages();
    if (resumer_) resumer_->set_searching(pump_.flow().wants_new_link());
    if (pump_.flow().is_finished()) loop_.stop();
  } catch (const Error&) {
    failure_ = std::current_exception();
    give_up();
  }

  void print_stages() {
    const auto reach = [&](int stage, bool reached, const std::string& text) {
      if (!reached || stages_ >= stage) return false;
      stages_ = stage;
      print(text + " (" + std::to_string((loop_.now() - start_).count()) + " ms)\n");
      return true;
    };
    reach(1, connector_ && connector_->address().size() != 0, "connected to " + server_);
    const tunnel::Link* link = pump_.flow().link();
    if (link == nullptr) return;
    reach(2, pump_.flow().is_open(),
          "handshake done: the server has the right key, and the connection is " +
              std::string(link->features().hybrid ? "post-quantum" : "not post-quantum"));
    if (reach(3, pump_.flow().is_ready(), "ready: the server accepted this client and reached its target")) {
      probe_end_.fire_after(kProbeGrace);
    }
  }

  void give_up() {
    pump_.abort(AbortReason::kShuttingDown);
    // A server that is not told would keep a resumable connection for long.
    const net::Duration grace = pump_.flow().ticket() != nullptr ? tunnel::kAbortGrace : kLeavingGrace;
    leaving_.fire_after(pump_.flow().is_finished() ? net::Duration() : grace);
    if (resumer_) resumer_->hurry();
  }

  std::string server_;
  net::Address server_address_;
  bool probe_;
  std::optional<File> probe_output_;
  net::Loop loop_;
  net::Scheduler scheduler_{loop_};
  net::Pump pump_;
  net::Transport transport_{loop_};
  std::optional<net::Connector> connector_;
  std::optional<net::Resumer> resumer_;
  std::optional<net::NetworkWatch> network_;
  const StdioStream* stdio_ = nullptr;  // the pump owns it
  net::Timer probe_end_;
  net::Timer leaving_;
  net::Time start_ = loop_.now();
  int stages_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Exit connect(CommandLine& command) {
  command.describe("-k FILE [--peer PUBLIC] [OPTION...] ADDRESS", kConnectDetails);
  KeyOptions key_options;
  KeyList& key = key_options.list;
  Words peers;
  std::optional<std::string> service;
  std::optional<std::string> resume;
  std::optional<std::string> proxy;
  std::optional<std::string> proxy_credentials;
  bool probe = false;
  command.repeatable("-k,--key", "FILE", key.key_files, "A shared key, or this client's secret key");
  command.repeatable("-i,--identity", "FILE", key.identity_files, "The same as -k");
  command.repeatable("--key-env", "NAME", key.key_variables, "The same from an environment variable");
  command.repeatable("--peer", "PUBLIC", peers,
                     "With a secret key: the server's public key; several are tried in turn");
  command.option("--service", "NAME", service, "The server's service, if it has one");
  command.option("--resume", "DURATION", resume, "Outlive a lost wire for this long, such as 8h");
  command.option("--proxy", "URL", proxy, "Dial through http://HOST:PORT or socks5://HOST:PORT");
  command.option("--proxy-credentials", "FILE", proxy_credentials, "The proxy's USER:PASSWORD");
  command.flag("--probe", probe, "Print each stage of connecting, and carry no data");
  command.group("For a locked key file");
  add_unlocking_options(command, key_options);
  const Words operands = command.parse(1);
  if (operands.empty()) throw command.usage_error("the server's address is missing");
  if (!key.has_secrets()) throw command.usage_error("no key was given; use -k FILE");
  const net::Endpoint server = parse_server(operands.front());
  if (server.kind == net::Endpoint::Kind::kSystemd)
    throw command.usage_error("systemd: addresses are only for listening");
  const auto resume_timeout = parse_duration(resume.value_or("0"));
  if (!resume_timeout) throw command.usage_error("--resume takes a duration, such as 90s or 8h");
  if (proxy_credentials && !proxy) throw command.usage_error("--proxy-credentials needs --proxy");

  tunnel::Credentials credentials{.keys = {}, .service = service.value_or("")};
  std::vector<keys::PublicKey> server_keys;
  for (const std::string& peer : peers) server_keys.push_back(keys::parse_peer(peer, "--peer").key);
  const bool has_peer = !peers.empty();
  KeyLoader loader(command, key_options);
  {
    const keys::SecretKeys found = loader.tunnel_keys(key);
    if (has_peer && found.secret.empty())
      throw command.usage_error("--peer goes with a secret key, and this is a shared one");
    if (!has_peer && found.shared.empty())
      throw command.usage_error("a secret key needs --peer, the server's public key");
    credentials.keys.push_back(has_peer ? tunnel::TunnelKey(found.secret.front())
                                        : tunnel::TunnelKey(found.shared.front()));
  }
  const auto through = proxy ? std::make_shared<net::Proxy>(net::parse_proxy(*proxy)) : nullptr;
  if (proxy_credentials) {
    net::refuse_password_as_name(*proxy_credentials);
    through->credentials = net::parse_proxy_credentials(loader.sources().read(*proxy_credentials).content);
  }
  if (!probe && loader.sources().has_drained(File::duplicate(STDIN_FILENO, "standard input").status())) {
    throw command.usage_error("standard input cannot carry both a key or passphrase and the data");
  }

  cipher::active_kernel();  // reports a bad GCMCRYPT_KERNEL now, and not from inside the loop
  tunnel::Terms terms{.credentials = std::make_shared<const tunnel::Credentials>(std::move(credentials)),
                      .timeouts = {.peer = tunnel::kDefaultPeerTimeout},
                      .echo = true,
                      .resume_timeout = *resume_timeout};
  fill_random(terms.instance);
  net::Connector::Plan plan{
      .destination = std::make_shared<net::Destination>(through ? net::behind_proxy(server) : server),
      .terms = std::move(terms),
      .server_keys = std::move(server_keys),
      .proxy = through};
  const std::optional<int> signal = Client(std::move(plan), server.text(), probe).run();
  if (!signal) return Exit::kOk;
  std::raise(*signal);
  return Exit::kSystem;
}

}  // namespace gcmcrypt::cmd
