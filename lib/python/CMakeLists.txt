# pip builds the extension, by pyproject.toml. Other builds only know of it, for the lint's sake.
if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(NOT CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  return()
endif()

Python_add_library(python_native MODULE native.cpp)
target_compile_definitions(python_native PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(python_native PRIVATE gcmcrypt_api)
# libgcc_s stays shared: the C library needs it too, and ends threads with it.
target_link_options(python_native PRIVATE
  -static-libstdc++ LINKER:--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native.map)
set_target_properties(python_native PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so EXCLUDE_FROM_ALL ON)

if(SKBUILD)
  install(TARGETS python_native DESTINATION gcmcrypt)
endif()
