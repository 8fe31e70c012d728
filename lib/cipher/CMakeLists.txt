add_layer(cipher active_kernel.cpp cbc.cpp counter_table.cpp gcm.cpp record_cipher.cpp speed.cpp)
target_link_libraries(gcmcrypt_cipher PUBLIC gcmcrypt_kernels)
