add_layer(base error.cpp secret.cpp)
target_link_libraries(gcmcrypt_base PUBLIC Threads::Threads)
