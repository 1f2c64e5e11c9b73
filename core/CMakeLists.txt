find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LibTorch REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/core/api/|/torch_arithmetic.cpp$")
add_library(shardlens-core STATIC ${sources})
target_include_directories(shardlens-core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(shardlens-core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE LibTorch::Headers ZLIB::ZLIB ${ISAL_LIBRARY} ${RE2_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(shardlens-core
    PUBLIC SHARDLENS_VERSION="${PROJECT_VERSION}"
    PRIVATE SHARDLENS_PLUGIN_FROM_BIN="../${SHARDLENS_PLUGIN_DIR}/libshardlens-torch.so")

# One translation unit per folder, so that the heavy headers are parsed once each.
set_target_properties(shardlens-core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_source_files_properties(numeric/cast.cpp numeric/kernels.cpp numeric/plain_arithmetic.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off")

add_library(shardlens-arithmetic OBJECT numeric/torch_arithmetic.cpp)
target_include_directories(shardlens-arithmetic PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shardlens-arithmetic PUBLIC LibTorch::ATen)

add_library(shardlens-torch MODULE)
target_link_libraries(shardlens-torch PRIVATE shardlens-arithmetic)
set_target_properties(shardlens-torch PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SHARDLENS_PLUGIN_DIR}
    INSTALL_RPATH_USE_LINK_PATH ON)
