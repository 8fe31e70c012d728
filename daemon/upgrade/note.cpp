#include "daemon/upgrade/note.h"

#include "app/json.h"
#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

using Requests = std::vector<RequestServer::Unanswered>;

// Paths and requests are bytes, which JSON cannot hold.
std::string encoded(std::string_view bytes) { return to_hex(as_bytes(bytes)); }
std::string decoded(const Json& hex) {
  return std::string(as_text(from_hex(hex.get<std::string>()).value_or(SecretBytes())));
}

Json json_of(const Requests& requests) {
  Json list = Json::array();
  for (const auto& [descriptor, received] : requests)
    list.push_back({{"descriptor", descriptor}, {"received", encoded(received)}});
  return list;
}

Requests requests_in(const Json& list) {
  Requests requests;
  for (const Json& entry : list) requests.push_back({entry.at("descriptor"), decoded(entry.at("received"))});
  return requests;
}

}  // namespace

Note Note::parse(std::string_view text) try {
  const Json json = Json::parse(text);
  return {.program = decoded(json.at("program")),
          .program_descriptor = json.at("program_descriptor"),
          .checked_files = json.at("checked_files"),
          .start_time = json.at("start_time"),
          .upgrades = json.at("upgrades"),
          .lost_log_lines = json.at("lost_log_lines"),
          .callers = json.at("callers").get<std::vector<int>>(),
          .control = requests_in(json.at("control")),
          .http = requests_in(json.at("http"))};
} catch (const Json::exception&) {
  throw Error(Failure::kDamaged, "the note in the saved state is malformed");
}

std::string Note::text() const {
  return json_text({{"program", encoded(program)},
                    {"program_descriptor", program_descriptor},
                    {"checked_files", checked_files},
                    {"start_time", start_time},
                    {"upgrades", upgrades},
                    {"lost_log_lines", lost_log_lines},
                    {"callers", callers},
                    {"control", json_of(control)},
                    {"http", json_of(http)}});
}

std::vector<int> Note::descriptors() const {
  std::vector<int> all = callers;
  all.push_back(checked_files);
  for (const Requests* requests : {&control, &http}) {
    for (const auto& request : *requests) all.push_back(request.descriptor);
  }
  return all;
}

}  // namespace gcmcrypt::daemon
