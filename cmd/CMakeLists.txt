add_layer(cmd)
target_link_libraries(gcmcrypt_cmd PUBLIC gcmcrypt_app gcmcrypt_format gcmcrypt_net)

add_executable(gcmcrypt main.cpp)
target_link_libraries(gcmcrypt PRIVATE gcmcrypt_cmd)
