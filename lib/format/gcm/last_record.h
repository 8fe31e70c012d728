// Finding where a file ends when other bytes follow it, as on a block device.
#pragma once

#include "format/gcm/payload.h"
#include "io/source.h"

namespace gcmcrypt::format {

// If record `number` is the last and stands at the front of `bytes`, its chunk, within `buffer`. Nothing says
// how long it is, so this tries each size, which takes as long as decrypting 128 MiB.
std::optional<MutableBytes> open_as_last_record(RecordOpener& opener, uint64_t number, ByteView bytes,
                                                MutableBytes buffer);

// Makes a device end after its last record. If damage hides that record, reading will fail there.
void end_device_at_last_record(io::Source& device, RecordOpener opener);

}  // namespace gcmcrypt::format
