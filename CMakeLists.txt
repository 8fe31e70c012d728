cmake_minimum_required(VERSION 3.25)
project(gcmcrypt VERSION 1.2.0 LANGUAGES CXX)

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Layers.cmake)

option(BUILD_TESTING "Build the tests" ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

if(SKBUILD) # pip is building the wheel, which must need no system package
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

add_subdirectory(lib/base)
add_subdirectory(lib/kernels)
add_subdirectory(lib/cipher)
add_subdirectory(lib/keys)
add_subdirectory(lib/io)
add_subdirectory(lib/format)
add_subdirectory(lib/api)
add_subdirectory(lib/python)
if(SKBUILD)
  return()
endif()

add_subdirectory(lib/tunnel)
add_subdirectory(lib/net)
add_subdirectory(lib/app)
add_subdirectory(daemon)
add_subdirectory(cmd)
add_subdirectory(packaging/static)

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
