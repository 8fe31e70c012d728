find_path(CLI11_INCLUDE_DIR CLI/App.hpp REQUIRED)

add_layer(cmd
  batch.cpp command.cpp console.cpp jobs.cpp key_options.cpp key_sources.cpp numbers.cpp output.cpp
  passphrase_option.cpp progress.cpp prompt.cpp unlocker.cpp
  cbc.cpp cbc_lanes.cpp cbc_options.cpp
  bench.cpp connect.cpp decrypt.cpp encrypt.cpp inspect.cpp keygen.cpp pubkey.cpp rekey.cpp verify.cpp)
target_include_directories(gcmcrypt_cmd SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(gcmcrypt_cmd PUBLIC gcmcrypt_file gcmcrypt_net)

add_executable(gcmcrypt main.cpp)
target_compile_definitions(gcmcrypt PRIVATE GCMCRYPT_VERSION="${PROJECT_VERSION}")
target_link_libraries(gcmcrypt PRIVATE gcmcrypt_cmd)

# GCC 12 wrongly sees an overlap in "text" + std::string.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(gcmcrypt_cmd PRIVATE -Wno-restrict)
endif()
