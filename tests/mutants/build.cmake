# What tests/mutations.py changes in the build of its copy.
function(prepare_for_mutants)
  # A mutant then costs one source, and not its whole batch.
  list(TRANSFORM MUTATED PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${MUTATED} DIRECTORY lib/tunnel lib/net daemon cmd PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # The Python package is imported from its sources.
  set_target_properties(python_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/lib/python/gcmcrypt)
endfunction()
cmake_language(DEFER CALL prepare_for_mutants)
