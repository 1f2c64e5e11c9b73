cmake_minimum_required(VERSION 3.25)
project(Shardlens VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Inspect and export DeepSpeed checkpoints")

option(SHARDLENS_DESKTOP "Build the desktop app" ${PROJECT_IS_TOP_LEVEL})
option(SHARDLENS_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(SHARDLENS_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(SHARDLENS_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/packaging/cmake)
include(GNUInstallDirs)
include(ProjectSettings)

add_subdirectory(core)
add_subdirectory(app)
