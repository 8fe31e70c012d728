pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3.3)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_layer(daemon)
target_link_libraries(gcmcrypt_daemon PUBLIC gcmcrypt_app gcmcrypt_net PRIVATE PkgConfig::SYSTEMD PkgConfig::TOML)

add_executable(gcmcryptd main.cpp)
target_link_libraries(gcmcryptd PRIVATE gcmcrypt_daemon)
