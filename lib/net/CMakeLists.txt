pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv>=1.44)

add_layer(net address.cpp destination.cpp dialer.cpp endpoint.cpp loop.cpp origin.cpp relay.cpp socket.cpp
          stdio_stream.cpp)
target_link_libraries(gcmcrypt_net PUBLIC gcmcrypt_tunnel PRIVATE PkgConfig::UV)
