add_layer(file
  armor.cpp base64.cpp command_source.cpp foreign.cpp header.cpp payload.cpp pipeline.cpp range.cpp reader.cpp
  salvage.cpp sink.cpp slots.cpp source.cpp whole_file.cpp
  openssl_decrypt.cpp openssl_encrypt.cpp openssl_key.cpp)
target_link_libraries(gcmcrypt_file PUBLIC gcmcrypt_cipher gcmcrypt_keys)
