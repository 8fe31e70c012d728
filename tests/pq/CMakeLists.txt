add_executable(pq_driver driver.cpp)
target_include_directories(pq_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(pq_driver PRIVATE gcmcrypt_keys)
