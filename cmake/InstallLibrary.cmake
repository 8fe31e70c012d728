# libgcmcrypt, as the components `library` and `development`. Its files find each other by relative paths.

include(CMakePackageConfigHelpers)

install(TARGETS libgcmcrypt EXPORT gcmcrypt
  LIBRARY COMPONENT library NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES lib/api/gcmcrypt.h TYPE INCLUDE COMPONENT development)
install(FILES docs/man/libgcmcrypt.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT development)

file(RELATIVE_PATH INCLUDEDIR_FROM_LIBDIR ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(lib/api/gcmcrypt.pc.in gcmcrypt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gcmcrypt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/gcmcrypt)
install(EXPORT gcmcrypt NAMESPACE gcmcrypt:: FILE gcmcryptConfig.cmake DESTINATION ${package_directory}
  COMPONENT development)
write_basic_package_version_file(package/gcmcryptConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/gcmcryptConfigVersion.cmake DESTINATION ${package_directory}
  COMPONENT development)
