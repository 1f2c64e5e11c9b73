find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(checkpoint-maker STATIC support/python_value.cpp support/synthetic.cpp)
target_link_libraries(checkpoint-maker PUBLIC shardlens-core)

add_library(test-support STATIC
    support/helpers.cpp support/runs.cpp support/ssh_host.cpp support/suites.cpp support/torch_save.cpp)
target_link_libraries(test-support PUBLIC checkpoint-maker shardlens-commands Qt6::Test)
target_compile_definitions(test-support PUBLIC SHARDLENS_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data"
    SHARDLENS_CLI="$<TARGET_FILE:shardlens-cli>")
target_compile_options(test-support PUBLIC -O0) # the tests spend their time in the product

# One program from the *_test.cpp files of some folders, and one CTest test for each file.
function(add_test_program program label)
    list(TRANSFORM ARGN APPEND "/*_test.cpp" OUTPUT_VARIABLE patterns)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    add_executable(${program} ${sources})
    set_target_properties(${program} PROPERTIES AUTOMOC ON)
    target_link_libraries(${program} PRIVATE test-support)
    foreach(source IN LISTS sources)
        cmake_path(GET source STEM suite)
        add_test(NAME ${suite} COMMAND ${program} ${suite})
        set_tests_properties(${suite} PROPERTIES LABELS ${label} TIMEOUT 600 ENVIRONMENT QT_QPA_PLATFORM=offscreen)
    endforeach()
endfunction()

add_test_program(core-tests core core/base core/io core/service core/formats core/model core/layouts core/transform core/analysis core/export core/remote app)
target_sources(core-tests PRIVATE support/core_main.cpp support/faults.cpp fuzz/answers.cpp fuzz/targets.cpp)
add_dependencies(core-tests shardlens-cli)
foreach(call open opendir readdir preadv pwrite fallocate fsync sync_file_range close rename mkdir unlink rmdir stat lstat fstat statvfs fcntl)
    target_link_options(core-tests PRIVATE LINKER:--wrap=${call}) # see support/faults.cpp
endforeach()

if(SHARDLENS_STATIC_CLI)
    return() # the rest links libtorch
endif()

add_test_program(torch-tests torch core/numeric core/api)
target_sources(torch-tests PRIVATE support/core_main.cpp)
target_link_libraries(torch-tests PRIVATE Shardlens::Shardlens)
set_target_properties(torch-tests PROPERTIES UNITY_BUILD OFF) # libtorch must come before Qt in each file

# A program that was compiled with the first release's header, and runs with today's library.
add_executable(released-consumer consumer/main.cpp)
target_include_directories(released-consumer BEFORE PRIVATE data/release-0.1/include)
target_link_libraries(released-consumer PRIVATE Shardlens::Shardlens)
add_test(NAME released_header COMMAND sh -c "rm -rf released-out && exec \"$0\" \"$1\" released-out"
    $<TARGET_FILE:released-consumer> ${CMAKE_CURRENT_SOURCE_DIR}/data/checkpoints/z3-bf16-w3)

if(SHARDLENS_DESKTOP)
    add_test_program(window-tests window ui)
    target_sources(window-tests PRIVATE ui/driver.cpp)
    target_link_libraries(window-tests PRIVATE shardlens-ui)
    add_dependencies(window-tests shardlens-cli shardlens-torch)
    # The same suites with every checkpoint on a host, and exports there or to here. See ui/driver.h.
    file(GLOB suites RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ui ui/*_test.cpp)
    list(TRANSFORM suites REPLACE "\\.cpp$" "")
    list(REMOVE_ITEM suites hosts_test)
    foreach(suite IN LISTS suites)
        foreach(where there here)
            if(where STREQUAL "there" OR suite MATCHES "export|queue|frameworks|command")
                add_test(NAME ${suite}-${where} COMMAND window-tests ${suite})
                set_tests_properties(${suite}-${where} PROPERTIES
                    LABELS remote-window TIMEOUT 600 ENVIRONMENT "QT_QPA_PLATFORM=offscreen;SHARDLENS_TEST_REMOTE=${where}")
            endif()
        endforeach()
    endforeach()
    add_subdirectory(bench)
    add_test(NAME mpirun COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster/three-tasks ${PROJECT_BINARY_DIR} mpirun --oversubscribe -n 3)
    set_tests_properties(mpirun PROPERTIES TIMEOUT 300 ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
endif()
