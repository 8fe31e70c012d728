// Type 6: an age plugin, which wraps a secret of 16 bytes in stanzas of its own.
#include "keys/kinds/plugin.h"

#include "base/random.h"
#include "format/gcm/cache.h"
#include "format/gcm/slots/kind.h"
#include "keys/derive.h"

namespace gcmcrypt::format {
namespace {

// The files of one run of `encrypt` share an answer.
constexpr size_t kRememberedAnswers = 4096;

// Plugins share the terminal, and often a token.
std::mutex one_at_a_time;

// A plugin's result or failure. Neither is asked for twice, since asking may cost the user a touch or a PIN.
template <class Result>
class Answer {
 public:
  template <class Ask>
  explicit Answer(Ask ask) {
    try {
      result_ = ask();
    } catch (const Error& error) {
      failure_ = error;
    }
  }

  bool has_failed() const { return failure_.has_value(); }
  const Result& get() const {
    if (failure_) throw Error(*failure_);
    return result_;
  }

 private:
  Result result_;
  std::optional<Error> failure_;
};

class PluginKey : public Recipient, public Identity {
 public:
  PluginKey(keys::AnyKey key, std::shared_ptr<Plugins> plugins)
      : key_(std::move(key)), plugins_(std::move(plugins)) {
    if (!plugins_) throw refusal(Failure::kUsage, "plugins cannot be run here");
    if (keys::is_bare_plugin_name(key_)) throw refusal(Failure::kUsage, "its name alone is no recipient");
  }

  Wrapping wrap(Encapsulation encapsulation) const override {
    std::unique_lock lock(one_at_a_time);
    const bool is_fresh = encapsulation == Encapsulation::kFresh;
    std::optional<Answer<Wrapped>>& answer = is_fresh ? latest_fresh_ : shared_;
    if (!answer || (is_fresh && !answer->has_failed())) answer.emplace([&] { return ask_to_wrap(); });
    const Wrapped wrapped = answer->get();
    lock.unlock();
    return wrap_salted(SlotType::kPlugin, wrapped.stanzas, wrapped.secret);
  }

  std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const override {
    std::vector<const Slot*> candidates;
    std::vector<ByteView> stanzas;
    for (const Slot& slot : slots) {
      if (slot.type != SlotType::kPlugin) continue;
      candidates.push_back(&slot);
      stanzas.push_back(ByteView(slot.body).first(slot.body.size() - kSaltedEndSize));
    }
    if (candidates.empty()) return std::nullopt;
    const Answer<Plugins::Found> answer = ask_to_unwrap(stanzas);
    if (!answer.get()) return std::nullopt;
    // Some plugins always report the first slot, so the secret is tried on each.
    for (const Slot* slot : candidates) {
      if (auto unwrapped = unwrap_salted(header, *slot, *answer.get())) return unwrapped;
    }
    return std::nullopt;
  }

 private:
  struct Wrapped {
    PluginSecret secret;
    Bytes stanzas;
  };

  Error refusal(Failure failure, const std::string& cause) const {
    return {failure, "age-plugin-" + keys::plugin_name(key_) + ": " + cause};
  }

  Wrapped ask_to_wrap() const {
    Wrapped wrapped;
    fill_random(wrapped.secret);
    wrapped.stanzas = plugins_->wrap(key_, wrapped.secret);
    if (wrapped.stanzas.empty() || wrapped.stanzas.size() > kMaxSlotBodySize - kSaltedEndSize)
      throw refusal(Failure::kSystem, "its stanzas do not fit in a slot");
    return wrapped;
  }

  Answer<Plugins::Found> ask_to_unwrap(const std::vector<ByteView>& stanzas) const {
    Bytes question;
    for (const ByteView each : stanzas) {
      append(question, big_endian(static_cast<uint16_t>(each.size())));
      append(question, each);
    }
    const std::string digest(as_text(keys::sha256({question})));
    if (auto known = answers_.find(digest)) return *known;
    const std::lock_guard lock(one_at_a_time);
    return answers_.get(digest, [&] { return Answer<Plugins::Found>([&] { return run_plugin(stanzas); }); });
  }

  // A token allows few tries of its PIN, and plugins report a wrong one in many ways. So until an identity
  // has worked, any failure is final.
  Plugins::Found run_plugin(const std::vector<ByteView>& stanzas) const {
    if (refused_) throw Error(*refused_);
    try {
      Plugins::Found found = plugins_->unwrap(key_, stanzas);
      has_worked_ |= found.has_value();
      return found;
    } catch (const Error& error) {
      if (!has_worked_ || error.reason() == Reason::kRefusedIdentity)
        refused_ = error.restated(
            error.failure(), std::string(error.what()) + " (for an earlier file, so it was not asked again)");
      throw;
    }
  }

  keys::AnyKey key_;
  std::shared_ptr<Plugins> plugins_;
  mutable std::optional<Answer<Wrapped>> shared_;
  mutable std::optional<Answer<Wrapped>> latest_fresh_;
  mutable bool has_worked_ = false;
  mutable std::optional<Error> refused_;
  mutable Cache<std::string, Answer<Plugins::Found>> answers_{kRememberedAnswers};
};

std::unique_ptr<Recipient> make_recipient(const keys::AnyKey& key, const std::shared_ptr<Plugins>& plugins) {
  auto recipient = std::make_unique<PluginKey>(key, plugins);
  plugins->require(key);
  return recipient;
}

std::unique_ptr<Identity> make_identity(const keys::AnyKey& key, const std::shared_ptr<Plugins>& plugins) {
  return std::make_unique<PluginKey>(key, plugins);
}

}  // namespace

constexpr SlotKind kPluginSlot{
    .type = SlotType::kPlugin,
    .name = "plugin",
    .has_valid_size = [](size_t size) { return size > kSaltedEndSize; },
    .is_post_quantum = false,
    .opened_by = "plugin key",
    .key_kind = &keys::kPluginKey,
    .recipient = make_recipient,
    .identity = make_identity,
    .listed_as = 2,
    .is_interactive = true,
};

}  // namespace gcmcrypt::format
