pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

add_layer(base)
target_link_libraries(gcmcrypt_base PUBLIC Threads::Threads PRIVATE PkgConfig::UTF8PROC)
