# add_layer(NAME SOURCE...) makes the static library gcmcrypt_NAME from the current folder.
#
# Its headers are reached as "NAME/header.h" through an include directory that holds this
# folder alone, so including a layer that a target does not link fails to compile.
function(add_layer name)
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  add_library(gcmcrypt_${name} STATIC ${ARGN})
  target_include_directories(gcmcrypt_${name} PUBLIC ${include_root})
endfunction()
