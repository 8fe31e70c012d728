# The target `static` links both programs again, from the same objects, into static/ of the build tree.

# The layers' targets would bring their shared libraries, so this names their archives.
add_library(static_runtime INTERFACE)
set(archives)
foreach(layer base kernels cipher keys io format tunnel net app daemon cmd)
  list(APPEND archives $<TARGET_FILE:gcmcrypt_${layer}>)
  add_dependencies(static_runtime gcmcrypt_${layer})
endforeach()
pkg_check_modules(UV_ARCHIVE QUIET libuv-static) # whose name differs between releases
target_link_libraries(static_runtime INTERFACE
  -Wl,--start-group ${archives} -Wl,--end-group sodium md utf8proc ${UV_ARCHIVE_LDFLAGS})
# Among the libraries, so that it follows the -pie that CMake adds. The last of the two counts.
target_link_libraries(static_runtime INTERFACE -static-pie)
target_link_options(static_runtime INTERFACE -s LINKER:--gc-sections)

add_executable(gcmcrypt_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:gcmcrypt> name_services.cpp)
add_executable(gcmcryptd_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:gcmcryptd> name_services.cpp no_systemd.cpp toml.cpp)
foreach(program gcmcrypt gcmcryptd)
  target_link_libraries(${program}_static PRIVATE static_runtime)
  set_target_properties(${program}_static PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
endforeach()
add_custom_target(static DEPENDS gcmcrypt_static gcmcryptd_static)
