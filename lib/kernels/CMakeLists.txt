add_layer(kernels dispatch.cpp known_answers.cpp)
target_sources(gcmcrypt_kernels PRIVATE software/ghash_multiply.cpp software/key_schedule.cpp software/portable.cpp)
target_link_libraries(gcmcrypt_kernels PUBLIC gcmcrypt_base)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(gcmcrypt_kernels PRIVATE software/bitsliced.cpp)
  target_sources(gcmcrypt_kernels PRIVATE x86/aesni.cpp)
  set_source_files_properties(x86/aesni.cpp PROPERTIES COMPILE_OPTIONS "-msse4.1;-maes;-mpclmul")
endif()
