pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
find_path(UTFCPP_INCLUDE_DIR utf8/checked.h PATH_SUFFIXES utf8cpp REQUIRED)

add_layer(base)
target_include_directories(gcmcrypt_base SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(gcmcrypt_base PUBLIC Threads::Threads PRIVATE PkgConfig::UTF8PROC)
