add_subdirectory(unit)
add_subdirectory(bench/software)
add_subdirectory(leaks)
add_subdirectory(bench/kernels)
