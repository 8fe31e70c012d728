// The size of a file's data, with no key.
#include "fixture.h"

namespace gcmcrypt::test {
namespace {

TEST_F(Api, TheDatasSizeNeedsNoKey) {
  for (const unsigned flags : {0U, unsigned{GCMCRYPT_ARMOR}}) {
    must(gcmcrypt_options_set_flags(options.get(), flags, &error));
    for (const size_t expected : {size_t{0}, kChunk - 1, kChunk, kChunk + 1, data.size()}) {
      file = encrypted(keys.get(), ByteView(data).first(expected), options.get());
      uint64_t size = 1;
      must(gcmcrypt_data_size(read_from, &file, file.size(), &size, &error));
      EXPECT_EQ(size, expected);
    }
  }
}

TEST_F(Api, WhatCannotBeAFileHasNoSize) {
  uint64_t size = 1;
  EXPECT_TRUE(fails(gcmcrypt_data_size(read_from, &file, file.size() - 116, &size, &error),
                    GCMCRYPT_E_DAMAGED, "truncated"));
  EXPECT_EQ(size, 0);
  out = data;
  EXPECT_EQ(gcmcrypt_data_size(read_from, &out, out.size(), &size, &error), GCMCRYPT_E_DAMAGED);
  EXPECT_TRUE(refused(gcmcrypt_data_size(nullptr, &file, file.size(), &size, &error), "read_at is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_data_size(read_from, &file, file.size(), nullptr, &error), "size is NULL"));
}

TEST_F(Api, AReaderTellsArmorFromOtherRefusals) {
  must(gcmcrypt_options_set_flags(options.get(), GCMCRYPT_ARMOR, &error));
  file = encrypted(keys.get(), data, options.get());
  EXPECT_EQ(open(file), GCMCRYPT_E_USAGE);
  EXPECT_EQ(error.system_errno, ESPIPE);
}

}  // namespace
}  // namespace gcmcrypt::test
