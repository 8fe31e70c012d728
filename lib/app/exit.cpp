#include "app/exit.h"

namespace gcmcrypt {

Exit exit_code(const Error& error) {
  switch (error.failure()) {
    case Failure::kSystem:
      break;
    case Failure::kUsage:
      return Exit::kUsage;
    case Failure::kWrongKey:
      return Exit::kWrongKey;
    case Failure::kDamaged:
      return Exit::kDamaged;
    case Failure::kSender:
      return Exit::kSender;
  }
  return Exit::kSystem;
}

std::string hint_for(const Error& error) {
  switch (error.reason()) {
    case Reason::kOther:
      break;
  }
  return error.hint();
}

}  // namespace gcmcrypt
