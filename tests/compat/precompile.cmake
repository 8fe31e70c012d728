# Gives the previous release's build today's precompiled headers, which it lacks. Parsing those is most of the
# work of an unoptimised build.
function(precompile_headers)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(precompiled_headers STATIC ${PROJECT_BINARY_DIR}/empty.cpp)
  target_precompile_headers(precompiled_headers PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../cmake/precompiled.h)
  foreach(layer base cipher keys io format tunnel net app daemon cmd)
    target_precompile_headers(gcmcrypt_${layer} REUSE_FROM precompiled_headers)
  endforeach()
endfunction()
cmake_language(DEFER CALL precompile_headers)
