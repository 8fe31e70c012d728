# Language, warnings, hardening and sanitizers for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(GCMCRYPT_WERROR "Treat warnings as errors" OFF)
set(GCMCRYPT_SANITIZERS "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

add_compile_options(-Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${GCMCRYPT_WERROR}>:-Werror>)
add_compile_definitions(_FILE_OFFSET_BITS=64)
# GCC 12 wrongly sees an overlap in "text" + std::string.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()

include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fstack-protector-strong -fstack-clash-protection -fvisibility=hidden)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)

if(GCMCRYPT_SANITIZERS OR CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(GCMCRYPT_SANITIZED ON)
  add_compile_definitions(GCMCRYPT_SANITIZED)
endif()
if(GCMCRYPT_SANITIZERS)
  add_compile_options(-fsanitize=${GCMCRYPT_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # That check opens a pipe, so it reports false faults in the tests that use up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${GCMCRYPT_SANITIZERS})
elseif(NOT CMAKE_CXX_FLAGS MATCHES "_FORTIFY_SOURCE")
  # Fortify needs the optimiser, and hides calls from the sanitizers.
  add_compile_options("$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()
