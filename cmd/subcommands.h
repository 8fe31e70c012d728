// Each adds its options to the command, parses it, and does its work.
#pragma once

#include "cmd/command.h"

namespace gcmcrypt::cmd {

Exit keygen(Command& command);
Exit pubkey(Command& command);
Exit encrypt(Command& command);
Exit decrypt(Command& command);
Exit verify(Command& command);
Exit inspect(Command& command);
Exit rekey(Command& command);
Exit cbc(Command& command);
Exit connect(Command& command);
Exit bench(Command& command);

}  // namespace gcmcrypt::cmd
