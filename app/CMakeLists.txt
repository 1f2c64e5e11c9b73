find_package(CLI11 REQUIRED)

add_library(shardlens-process STATIC process/interrupts.cpp process/remote_access.cpp process/setup.cpp)
target_link_libraries(shardlens-process PUBLIC shardlens-core)
target_compile_definitions(shardlens-process PRIVATE SHARDLENS_STATIC_DIR="${SHARDLENS_STATIC_DIR}")

# All but main, so that tests can parse a command line.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(shardlens-commands STATIC ${cli_sources})
target_link_libraries(shardlens-commands PUBLIC shardlens-core PRIVATE CLI11::CLI11)
set_source_files_properties(cli/arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Os)

add_executable(shardlens-cli cli/main.cpp)
target_link_libraries(shardlens-cli PRIVATE shardlens-commands shardlens-process)
if(SHARDLENS_STATIC_CLI)
    target_link_options(shardlens-cli PRIVATE -static -s)
    install(TARGETS shardlens-cli DESTINATION bin)
else()
    add_dependencies(shardlens-cli shardlens-torch)
endif()

if(SHARDLENS_DESKTOP)
    add_executable(shardlens desktop/askpass.cpp desktop/main.cpp)
    target_link_libraries(shardlens PRIVATE shardlens-ui shardlens-process)
    target_compile_definitions(shardlens PRIVATE SHARDLENS_SAMPLE_DIR="${SHARDLENS_SAMPLE_DIR}")
    add_dependencies(shardlens shardlens-torch)
    file(COPY ${PROJECT_SOURCE_DIR}/resources/sample/tiny-llama/ DESTINATION ${PROJECT_BINARY_DIR}/${SHARDLENS_SAMPLE_DIR})
endif()
