add_layer(io)
target_link_libraries(gcmcrypt_io PUBLIC gcmcrypt_base)
