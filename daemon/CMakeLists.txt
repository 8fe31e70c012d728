pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3.3)

# Everything but main(), so that tests and fuzzers can link it.
add_layer(daemon config.cpp connection.cpp control_client.cpp daemon.cpp duration.cpp limits.cpp listeners.cpp
          log.cpp reports.cpp request_server.cpp requests.cpp settings.cpp systemd.cpp tunnel_state.cpp worker.cpp)
target_link_libraries(gcmcrypt_daemon PUBLIC gcmcrypt_net PRIVATE PkgConfig::TOML)
target_compile_definitions(gcmcrypt_daemon PUBLIC GCMCRYPT_VERSION="${PROJECT_VERSION}")

add_executable(gcmcryptd main.cpp)
target_link_libraries(gcmcryptd PRIVATE gcmcrypt_daemon)

# GCC 12 wrongly sees an overlap in "text" + std::string.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(gcmcrypt_daemon PUBLIC -Wno-restrict)
endif()
