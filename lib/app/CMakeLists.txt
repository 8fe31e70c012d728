find_path(CLI11_INCLUDE_DIR CLI/App.hpp REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_layer(app)
target_include_directories(gcmcrypt_app SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(gcmcrypt_app PUBLIC gcmcrypt_base nlohmann_json::nlohmann_json)
target_compile_definitions(gcmcrypt_app PUBLIC GCMCRYPT_VERSION="${PROJECT_VERSION}")
