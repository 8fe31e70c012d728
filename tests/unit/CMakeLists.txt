find_package(GTest REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# What every suite shares: main(), the flags, and the precompiled headers.
add_library(unit_main STATIC ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(unit_main PUBLIC GTest::gtest_main)
target_precompile_headers(unit_main PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h <gtest/gtest.h>)
# The code under test is optimised; optimising the tests too would only slow the build.
target_compile_options(unit_main PUBLIC $<$<NOT:$<CONFIG:Debug>>:-O1>)
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC}) # as the headers were compiled

add_custom_target(unit_suites)

# add_unit_tests(FOLDER LIBRARY...) builds every source in FOLDER into the program unit_FOLDER.
function(add_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(unit_${folder} ${sources})
  target_include_directories(unit_${folder} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(unit_${folder} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(unit_${folder} PRIVATE unit_main ${ARGN})
  target_precompile_headers(unit_${folder} REUSE_FROM unit_main)
  compile_in_batches(unit_${folder} 6)
  add_dependencies(unit_suites unit_${folder})
  add_test(NAME unit_${folder} COMMAND unit_${folder})
endfunction()

add_unit_tests(kernels gcmcrypt_kernels OpenSSL::Crypto)
add_unit_tests(cipher gcmcrypt_cipher OpenSSL::Crypto)
add_unit_tests(ghash_methods ghash_methods OpenSSL::Crypto)
add_unit_tests(file gcmcrypt_format)
add_unit_tests(batch gcmcrypt_cmd)
add_unit_tests(tunnel gcmcrypt_tunnel)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
add_unit_tests(net gcmcrypt_net PkgConfig::UV)
add_unit_tests(daemon gcmcrypt_daemon)
add_unit_tests(api gcmcrypt_api OpenSSL::Crypto)
# operator new and delete, for api/memory_test.cpp.
foreach(symbol _Znwm _Znam _ZnwmSt11align_val_t _ZnwmRKSt9nothrow_t
               _ZdlPv _ZdlPvm _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t)
  target_link_options(unit_api PRIVATE LINKER:--wrap=${symbol})
endforeach()
add_unit_tests(keys gcmcrypt_keys OpenSSL::Crypto)
add_unit_tests(pq gcmcrypt_keys)
