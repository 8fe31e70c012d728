# Installs the files that name an installed path. It runs at install time, when `--prefix` is known.

cmake_policy(VERSION 3.25)

# A prefix of / arrives empty, and one from `--prefix` may be relative.
function(installed_path result path)
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${prefix}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(install_template source destination)
  installed_path(path "${destination}")
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  configure_file("${SOURCE_DIR}/${source}" "$ENV{DESTDIR}${path}" @ONLY NO_SOURCE_PERMISSIONS)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

installed_path(DAEMON "${BINDIR}/gcmcryptd")
installed_path(CANDIDATES "${DATADIR}/gcmcrypt/candidates")
if("${DAEMON}${CANDIDATES}" MATCHES "['\"\\\\]")
  message(FATAL_ERROR "systemd cannot run a program whose path has a quote or a backslash: ${DAEMON}")
endif()
string(REPLACE "%" "%%" DAEMON "${DAEMON}")
if(DAEMON MATCHES " ")
  set(DAEMON "\"${DAEMON}\"")
endif()

set(DESCRIPTION "Encrypted tunnels")
set(CONFIG_NAME gcmcryptd)
set(RUNTIME_NAME gcmcrypt)
install_template(systemd/gcmcryptd.service.in lib/systemd/system/gcmcryptd.service)

set(DESCRIPTION "Encrypted tunnels (%i)")
set(CONFIG_NAME %i)
set(RUNTIME_NAME gcmcrypt-%i)
install_template(systemd/gcmcryptd.service.in lib/systemd/system/gcmcryptd@.service)

foreach(PROGRAM gcmcrypt gcmcryptd)
  install_template(packaging/completions/bash.in "${DATADIR}/bash-completion/completions/${PROGRAM}")
  install_template(packaging/completions/zsh.in "${DATADIR}/zsh/site-functions/_${PROGRAM}")
  install_template(packaging/completions/fish.in "${DATADIR}/fish/vendor_completions.d/${PROGRAM}.fish")
endforeach()
