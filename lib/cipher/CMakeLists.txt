add_layer(cipher active_kernel.cpp cbc.cpp gcm.cpp record_cipher.cpp)
target_link_libraries(gcmcrypt_cipher PUBLIC gcmcrypt_kernels)
