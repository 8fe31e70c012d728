pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv>=1.44)

add_layer(net)
target_link_libraries(gcmcrypt_net PUBLIC gcmcrypt_tunnel PRIVATE PkgConfig::UV)
