// Each adds its options to the command, parses it, and does its work.
#pragma once

#include "app/command_line.h"

namespace gcmcrypt::cmd {

Exit keygen(CommandLine& command);
Exit pubkey(CommandLine& command);
Exit encrypt(CommandLine& command);
Exit decrypt(CommandLine& command);
Exit verify(CommandLine& command);
Exit inspect(CommandLine& command);
Exit rekey(CommandLine& command);
Exit edit(CommandLine& command);
Exit cbc(CommandLine& command);
Exit connect(CommandLine& command);
Exit bench(CommandLine& command);

}  // namespace gcmcrypt::cmd
