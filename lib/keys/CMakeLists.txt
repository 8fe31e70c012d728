pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium>=1.0.18)

add_layer(keys bech32.cpp derive.cpp key.cpp key_file.cpp key_text.cpp passphrase.cpp)
target_link_libraries(gcmcrypt_keys PUBLIC gcmcrypt_base PRIVATE PkgConfig::SODIUM PkgConfig::UTF8PROC)
