add_executable(bench_library EXCLUDE_FROM_ALL main.cpp)
target_include_directories(bench_library PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(bench_library PRIVATE libgcmcrypt gcmcrypt_cipher)
