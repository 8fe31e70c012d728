add_layer(api)
target_link_libraries(gcmcrypt_api PUBLIC gcmcrypt_format)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS GCMCRYPT_VERSION="${PROJECT_VERSION}")

add_library(libgcmcrypt SHARED $<TARGET_OBJECTS:gcmcrypt_api>)
target_link_libraries(libgcmcrypt PRIVATE gcmcrypt_format)
# Not this folder, whose private headers would hide other people's.
configure_file(gcmcrypt.h ${PROJECT_BINARY_DIR}/include/gcmcrypt.h COPYONLY)
target_include_directories(libgcmcrypt INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(libgcmcrypt PROPERTIES
  OUTPUT_NAME gcmcrypt EXPORT_NAME gcmcrypt VERSION ${PROJECT_VERSION} SOVERSION 1 LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/gcmcrypt.map)
# Threads run its destructors as they end, so dlclose must not unmap it.
target_link_options(libgcmcrypt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/gcmcrypt.map LINKER:-z,nodelete)
