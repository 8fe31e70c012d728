# What `cmake --install` and the Debian packages hold.

install(TARGETS gcmcrypt gcmcryptd)
include(cmake/InstallLibrary.cmake)

install(FILES docs/man/gcmcrypt.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/man/gcmcryptd.toml.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES docs/man/gcmcryptd.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(DIRECTORY docs/ TYPE DOC)
install(FILES CHANGELOG.md SECURITY.md TYPE DOC)
install(DIRECTORY config/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

# systemd looks in lib, whatever the system's library directory.
install(FILES systemd/gcmcryptd.socket DESTINATION lib/systemd/system)
install(FILES systemd/gcmcrypt.sysusers DESTINATION lib/sysusers.d RENAME gcmcrypt.conf)
install(PROGRAMS packaging/completions/candidates DESTINATION ${CMAKE_INSTALL_DATADIR}/gcmcrypt)

install(CODE "
  set(SOURCE_DIR [[${PROJECT_SOURCE_DIR}]])
  set(BINDIR [[${CMAKE_INSTALL_BINDIR}]])
  set(DATADIR [[${CMAKE_INSTALL_DATADIR}]])")
install(SCRIPT cmake/InstallTemplates.cmake)
