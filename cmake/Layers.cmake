file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(precompiled_headers STATIC ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(precompiled_headers PRIVATE ${CMAKE_CURRENT_LIST_DIR}/precompiled.h)

# Sources that share many templates compile in half the time when they are joined. A name that is private to one
# of them must then be unique in its target. The linter, which has no precompiled headers, needs each file alone.
function(compile_in_batches target size)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${size})
  endif()
endfunction()

# add_layer(NAME [SOURCE...]) makes the static library gcmcrypt_NAME from the current folder: by default from
# every source below it but main.cpp, so that tests and fuzzers can link it.
#
# Its headers are reached as "NAME/header.h" through an include directory that holds this
# folder alone, so including a layer that a target does not link fails to compile.
function(add_layer name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
  endif()
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  add_library(gcmcrypt_${name} STATIC ${sources})
  target_include_directories(gcmcrypt_${name} PUBLIC ${include_root})
  if(NOT name STREQUAL kernels) # which have flags of their own
    target_precompile_headers(gcmcrypt_${name} REUSE_FROM precompiled_headers)
  endif()
  # No byte of data passes through these two, so they are not worth -O3's time.
  if(name MATCHES "^(daemon|cmd)$")
    target_compile_options(gcmcrypt_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
  if(name MATCHES "^(tunnel|net|daemon|cmd)$")
    compile_in_batches(gcmcrypt_${name} 12)
    # With so much to inline, GCC 12 sees faults in std::string and std::shared_ptr that are not there.
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
      target_compile_options(gcmcrypt_${name} PRIVATE -Wno-array-bounds -Wno-stringop-overflow
                             -Wno-stringop-overread -Wno-maybe-uninitialized)
    endif()
  endif()
endfunction()
