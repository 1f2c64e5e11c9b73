# A project outside Shardlens. It uses the installed library, or with -DSHARDLENS_REPOSITORY=URL builds its own.
cmake_minimum_required(VERSION 3.25)
project(Consumer CXX)

if(SHARDLENS_REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(Shardlens GIT_REPOSITORY ${SHARDLENS_REPOSITORY} GIT_TAG main)
    FetchContent_MakeAvailable(Shardlens)
else()
    find_package(Shardlens REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE Shardlens::Shardlens)
