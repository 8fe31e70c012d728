add_library(poor_system MODULE poor_system.cpp)
target_compile_options(poor_system PRIVATE -fvisibility=default -U_FILE_OFFSET_BITS)
target_link_libraries(poor_system PRIVATE ${CMAKE_DL_LIBS})

add_library(scarce_memory MODULE scarce_memory.cpp)
target_compile_options(scarce_memory PRIVATE -fvisibility=default)
