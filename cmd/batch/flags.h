// The command-line flags that fill in the options of job.h.
#pragma once

#include "app/command_line.h"
#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

enum class BatchUse {
  kWrite,
  kVerify,   // no --dry-run
  kInspect,  // nor -v, and --progress is not listed
};
void add_batch_options(CommandLine& command, BatchOptions& options, BatchUse use = BatchUse::kWrite);

// The decrypting ones also get --sparse.
enum class OutputUse { kEncrypt, kDecrypt, kCbcEncrypt, kCbcDecrypt };
void add_output_options(CommandLine& command, OutputOptions& options, OutputUse use);

// Checks that the options suit each other, the operands and their permissions, and applies -q. Call it before
// loading keys, which may need typing. No operand means "-".
JobPlan plan_jobs(const CommandLine& command, Words operands, Naming naming, const BatchOptions& options,
                  const OutputOptions& output = {});

}  // namespace gcmcrypt::cmd
