add_executable(bench_ml_kem EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(bench_ml_kem PRIVATE gcmcrypt_keys ${CMAKE_DL_LIBS})
