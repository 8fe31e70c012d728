add_layer(kernels dispatch.cpp known_answers.cpp)
target_sources(gcmcrypt_kernels PRIVATE software/key_schedule.cpp software/portable.cpp)
set_source_files_properties(software/bitsliced.cpp software/portable.cpp PROPERTIES COMPILE_OPTIONS "-O3;-U_FORTIFY_SOURCE")
target_link_libraries(gcmcrypt_kernels PUBLIC gcmcrypt_base)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(gcmcrypt_kernels PRIVATE software/bitsliced.cpp)
  set(x86_kernels x86/aesni.cpp x86/avx2.cpp x86/avx512.cpp)
  target_sources(gcmcrypt_kernels PRIVATE ${x86_kernels})
  if(NOT GCMCRYPT_SANITIZED)
    # In every build type, since vectors stay in registers only with the optimiser. Fortify's wrappers make
    # GCC 12 keep arrays of them on the stack.
    set_source_files_properties(${x86_kernels} PROPERTIES COMPILE_OPTIONS "-O3;-U_FORTIFY_SOURCE")
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  target_sources(gcmcrypt_kernels PRIVATE arm/armv8.cpp)
  # The compiler uses these instructions only where their intrinsics ask, so shared inline code stays safe.
  set_source_files_properties(arm/armv8.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=armv8-a+crypto")
endif()
