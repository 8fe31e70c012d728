add_layer(tunnel buffers.cpp channel.cpp noise.cpp opening.cpp outcome.cpp record_keys.cpp session.cpp
          session_closing.cpp)
target_link_libraries(gcmcrypt_tunnel PUBLIC gcmcrypt_cipher gcmcrypt_keys)
