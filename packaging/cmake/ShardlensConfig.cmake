# Defines Shardlens::Shardlens. The program must use the libtorch that Shardlens was built with.

list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
find_package(LibTorch QUIET)
list(POP_FRONT CMAKE_MODULE_PATH)

if(NOT LibTorch_FOUND)
    set(Shardlens_FOUND FALSE)
    set(Shardlens_NOT_FOUND_MESSAGE "Shardlens needs libtorch: install libtorch-dev, or add its folder to CMAKE_PREFIX_PATH.")
    return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/ShardlensTargets.cmake")
