set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(bench-floor floor.cpp)
target_compile_options(bench-floor PRIVATE -O3 -march=native)
target_link_libraries(bench-floor PRIVATE Threads::Threads)

add_executable(bench-make-checkpoint make_checkpoint.cpp)
target_link_libraries(bench-make-checkpoint PRIVATE checkpoint-maker)

add_executable(bench-make-matrix make_matrix.cpp)
target_link_libraries(bench-make-matrix PRIVATE checkpoint-maker)

add_executable(bench-window window.cpp)
target_link_libraries(bench-window PRIVATE shardlens-ui shardlens-process)
add_dependencies(bench-window shardlens-torch)

add_executable(bench-kernels kernels.cpp)
target_link_libraries(bench-kernels PRIVATE shardlens-core LibTorch::ATen)

add_library(bench-slow-reads MODULE slow_reads.cpp)
set_target_properties(bench-slow-reads PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

set(tools bench-floor bench-make-matrix bench-kernels bench-window bench-slow-reads)
set_target_properties(${tools} PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD OFF)
add_custom_target(bench DEPENDS ${tools} bench-make-checkpoint shardlens-cli)
