pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

add_layer(base cpus.cpp descriptor.cpp error.cpp output_file.cpp path.cpp random.cpp secret.cpp signals.cpp text.cpp)
target_link_libraries(gcmcrypt_base PUBLIC Threads::Threads PRIVATE PkgConfig::UTF8PROC)
