find_package(GTest REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(fuzz_support STATIC support.cpp)
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_compile_options(fuzz_support PUBLIC -O1)
target_link_libraries(fuzz_support PUBLIC gcmcrypt_base OpenSSL::Crypto)

add_executable(unit_corpus corpus_test.cpp)
target_compile_definitions(unit_corpus PRIVATE CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
target_link_libraries(unit_corpus PRIVATE GTest::gtest_main)
add_test(NAME unit_corpus COMMAND unit_corpus)

if(GCMCRYPT_FUZZERS)
  add_custom_target(fuzzers)
  # Following the checks' own branches, or the kernels' loop conditions, would take most of the time.
  target_compile_options(fuzz_support PUBLIC
    -fno-sanitize=fuzzer-no-link -fno-profile-instr-generate -fno-coverage-mapping)
  target_compile_options(gcmcrypt_kernels PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()

# add_fuzzer(NAME LIBRARY...) puts check_NAME() of NAME.cpp into unit_corpus, and into the program fuzz_NAME.
function(add_fuzzer name)
  add_library(check_${name} STATIC ${name}.cpp)
  target_link_libraries(check_${name} PUBLIC fuzz_support PRIVATE ${ARGN})
  target_link_libraries(unit_corpus PRIVATE check_${name})
  if(GCMCRYPT_FUZZERS)
    configure_file(main.cpp.in fuzz_${name}.cpp @ONLY)
    add_executable(fuzz_${name} fuzz_${name}.cpp)
    target_include_directories(fuzz_${name} PRIVATE .)
    target_link_libraries(fuzz_${name} PRIVATE check_${name} -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endif()
endfunction()

add_library(fuzz_peer STATIC peer.cpp)
target_link_libraries(fuzz_peer PUBLIC fuzz_support gcmcrypt_tunnel)

add_fuzzer(armor gcmcrypt_format)
add_fuzzer(cbc gcmcrypt_format)
add_fuzzer(config gcmcrypt_daemon)
add_fuzzer(file gcmcrypt_format)
add_fuzzer(handshake fuzz_peer)
add_fuzzer(kernels gcmcrypt_cipher)
add_fuzzer(keys gcmcrypt_keys)
add_fuzzer(records fuzz_peer)
add_fuzzer(requests gcmcrypt_daemon)
add_fuzzer(values gcmcrypt_cmd gcmcrypt_daemon)
