find_library(BEARSSL_LIBRARY bearssl)
find_library(IPSEC_MB_LIBRARY IPSec_MB)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

if(BEARSSL_LIBRARY AND IPSEC_MB_LIBRARY)
  add_executable(bench_kernels EXCLUDE_FROM_ALL main.cpp ours.cpp peers.cpp race.cpp report.cpp)
  target_include_directories(bench_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(bench_kernels PRIVATE ghash_methods gcmcrypt_cipher OpenSSL::Crypto ${BEARSSL_LIBRARY}
                                              ${IPSEC_MB_LIBRARY})
else()
  message(STATUS "BearSSL or Intel IPsec-MB is missing: there is no bench_kernels target")
endif()
