add_subdirectory(unit)
add_subdirectory(bench/software)
add_subdirectory(leaks)
