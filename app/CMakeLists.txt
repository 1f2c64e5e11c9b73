find_package(CLI11 REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(shardlens-cli ${cli_sources})
target_link_libraries(shardlens-cli PRIVATE shardlens-core CLI11::CLI11)
set_source_files_properties(cli/arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)

if(SHARDLENS_DESKTOP)
    add_executable(shardlens desktop/main.cpp)
    target_link_libraries(shardlens PRIVATE shardlens-ui)
    target_compile_definitions(shardlens PRIVATE SHARDLENS_SAMPLE_DIR="${SHARDLENS_SAMPLE_DIR}")
    file(COPY ${PROJECT_SOURCE_DIR}/resources/sample/tiny-llama/ DESTINATION ${PROJECT_BINARY_DIR}/${SHARDLENS_SAMPLE_DIR})
endif()
