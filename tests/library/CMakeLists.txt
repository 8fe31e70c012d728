# It links the shared library, and borrows only headers from the layers.
add_executable(api_driver driver.cpp)
target_include_directories(api_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(api_driver PRIVATE libgcmcrypt)
