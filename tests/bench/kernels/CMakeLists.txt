find_library(BEARSSL_LIBRARY bearssl)
find_library(IPSEC_MB_LIBRARY IPSec_MB)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
set(GCMCRYPT_PREVIOUS_SOURCE "" CACHE PATH "The tree of release 1.1.0, for bench_kernels to compare with")

if(NOT BEARSSL_LIBRARY OR NOT IPSEC_MB_LIBRARY)
  message(STATUS "BearSSL or Intel IPsec-MB is missing: there is no bench_kernels target")
  return()
endif()

add_executable(bench_kernels EXCLUDE_FROM_ALL cipher_calls.cpp main.cpp ours.cpp peers.cpp race.cpp report.cpp ring.cpp
                                              work.cpp)
target_include_directories(bench_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(bench_kernels PRIVATE ghash_methods gcmcrypt_cipher OpenSSL::Crypto ${BEARSSL_LIBRARY}
                                            ${IPSEC_MB_LIBRARY} ${CMAKE_DL_LIBS})

if(GCMCRYPT_PREVIOUS_SOURCE)
  set(lib ${GCMCRYPT_PREVIOUS_SOURCE}/lib)
  file(GLOB kernels ${lib}/kernels/*.cpp ${lib}/kernels/software/*.cpp ${lib}/kernels/x86/*.cpp)
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O3;-U_FORTIFY_SOURCE")
  set(others base/error.cpp base/secret.cpp base/text.cpp cipher/active_kernel.cpp cipher/cbc.cpp
             cipher/counter_table.cpp cipher/gcm.cpp cipher/record_cipher.cpp)
  list(TRANSFORM others PREPEND ${lib}/)

  pkg_check_modules(UTF8PROC_PREVIOUS REQUIRED IMPORTED_TARGET libutf8proc)
  add_library(bench_previous STATIC EXCLUDE_FROM_ALL cipher_calls.cpp ${kernels} ${others})
  target_include_directories(bench_previous PRIVATE ${lib})
  target_compile_definitions(bench_previous PRIVATE gcmcrypt=gcmcrypt_previous INTERFACE GCMCRYPT_WITH_PREVIOUS)
  target_link_libraries(bench_previous PRIVATE PkgConfig::UTF8PROC_PREVIOUS)
  target_link_libraries(bench_kernels PRIVATE bench_previous)
endif()
