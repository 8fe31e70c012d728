pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium>=1.0.18)
pkg_check_modules(MD REQUIRED IMPORTED_TARGET libmd)

add_layer(keys)
target_link_libraries(gcmcrypt_keys PUBLIC gcmcrypt_base PRIVATE PkgConfig::MD PkgConfig::SODIUM PkgConfig::UTF8PROC)
