#include "cmd/readers/description.h"

#include <ctime>

#include "app/json.h"
#include "base/text.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {
namespace {

using format::SlotType;

// RFC 3339 has no later time, and a sender may claim any.
constexpr uint64_t kEndOfYear9999 = 253402300799;

std::string time_text(uint64_t seconds) {
  const auto time = static_cast<time_t>(std::min(seconds, kEndOfYear9999));
  tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&time, &parts))};
}

Json slot_as_json(const format::Slot& slot) {
  Json json{{"type", std::string(format::name_of(slot.type))}};
  if (!format::is_known(slot.type)) json["id"] = static_cast<int>(slot.type);
  if (slot.type == SlotType::kPassphrase) {
    const auto [passes, memory_kib] = format::argon2_parameters_of(slot).cost;
    json["passes"] = passes;
    json["memory_kib"] = memory_kib;
  }
  return json;
}

std::string slot_as_text(const format::Slot& slot) {
  std::string name(format::name_of(slot.type));
  if (!format::is_known(slot.type))
    return name + " (type " + std::to_string(static_cast<int>(slot.type)) + ")";
  if (slot.type != SlotType::kPassphrase) return name;
  const auto [passes, memory_kib] = format::argon2_parameters_of(slot).cost;
  return name + " (Argon2id, memory: " + format_size(1024.0 * memory_kib) +
         ", passes: " + std::to_string(passes) + ")";
}

void add_sealed(Json& json, const Description::Sealed& sealed, const Names& names) {
  Json named = Json::object();
  const auto text_of = [&](const keys::AnyKey& key) {
    std::string text = keys::public_text(key);
    if (const std::string name = names.name_of(key); !name.empty()) named[text] = name;
    return text;
  };
  json["recipients"] = sealed.recipients ? Json::array() : Json();
  for (const keys::AnyKey& key : sealed.recipients.value_or(Keys()))
    json["recipients"].push_back(text_of(key));
  const auto& provenance = sealed.provenance;
  json["sender"] = provenance ? Json(text_of(provenance->sender)) : Json();
  json["sent"] = provenance ? Json(time_text(provenance->time)) : Json();
  if (!named.empty()) json["names"] = std::move(named);
}

}  // namespace

Description::Sealed describe_sealed(const format::UnlockedHeader& file) {
  Description::Sealed sealed{std::nullopt, file.sender()};
  Keys listed;
  for (const format::FileReader& reader : file.readers()) {
    if (reader.is_hidden) return sealed;
    if (reader.is_listed) listed.push_back(reader.key.value());
  }
  sealed.recipients = std::move(listed);
  return sealed;
}

std::string as_json(const Description& file, const Names& names) {
  Json slots = Json::array();
  for (const format::Slot& slot : file.header.slots()) {
    if (slot.type != SlotType::kFiller) slots.push_back(slot_as_json(slot));
  }
  Json json{{"file", file.path},          {"version", format::kVersion},
            {"armored", file.is_armored}, {"data_size", file.data_size},
            {"slots", std::move(slots)},  {"post_quantum", file.header.is_post_quantum()}};
  if (file.sealed) add_sealed(json, *file.sealed, names);
  return json_text(json) + "\n";
}

std::string as_lines(const Description& file, const Names& names) {
  std::string text = printable(file.path) + ":\n";
  text +=
      "  format:     version " + std::to_string(format::kVersion) + (file.is_armored ? ", armored\n" : "\n");
  text += "  data size:  " + counted(file.data_size, "byte") + "\n";
  for (const format::Slot& slot : file.header.slots()) {
    if (slot.type != SlotType::kFiller) text += "  slot:       " + slot_as_text(slot) + "\n";
  }
  if (!file.sealed) return text;

  const auto& [recipients, provenance] = *file.sealed;
  if (!recipients) text += "  recipients: hidden\n";
  for (const keys::AnyKey& key : recipients.value_or(Keys()))
    text += "  recipient:  " + names.in_full(key) + "\n";
  if (provenance) {
    text += "  sender:     " + names.in_full(provenance->sender) + "\n";
    text += "  sent:       " + time_text(provenance->time) + "\n";
  } else if (file.header.find(SlotType::kSender) != nullptr) {
    text += "  sender:     unchecked: the key that opened it has no proof\n";
  }
  return text;
}

}  // namespace gcmcrypt::cmd
