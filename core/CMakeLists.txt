find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
if(SHARDLENS_STATIC_CLI)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
    # Only libtorch's headers, which are the same for every processor.
    find_path(LibTorch_INCLUDE_DIR c10/util/Half.h PATH_SUFFIXES torch/include REQUIRED)
    add_library(LibTorch::Headers INTERFACE IMPORTED)
    target_include_directories(LibTorch::Headers INTERFACE ${LibTorch_INCLUDE_DIR})
else()
    find_package(LibTorch REQUIRED)
endif()
find_package(ZLIB REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/core/api/|/torch_arithmetic.cpp$")
add_library(shardlens-core STATIC ${sources})
target_include_directories(shardlens-core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(shardlens-core
    PUBLIC $<IF:$<BOOL:${SHARDLENS_STATIC_CLI}>,fmt::fmt-header-only,fmt::fmt> nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE LibTorch::Headers ZLIB::ZLIB ${DEFLATE_LIBRARY} ${RE2_LIBRARY} ${CMAKE_DL_LIBS})

# With AVX-512, its CRC is four times as fast as libdeflate's. Debian has no static build of it.
if(NOT SHARDLENS_STATIC_CLI)
    find_library(ISAL_LIBRARY isal REQUIRED)
    target_link_libraries(shardlens-core PRIVATE ${ISAL_LIBRARY})
    target_compile_definitions(shardlens-core PRIVATE SHARDLENS_ISAL)
endif()

# The table of architectures is compiled in, so that the static program stays one file.
set(table_file ${PROJECT_SOURCE_DIR}/resources/architectures/table.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table_file})
file(READ ${table_file} table)
file(CONFIGURE OUTPUT generated/architectures.inc CONTENT "R\"json(@table@)json\"\n" @ONLY)
target_include_directories(shardlens-core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Two programs talk only if their cores were built from the same sources.
file(GLOB_RECURSE digested CONFIGURE_DEPENDS *.cpp *.h)
add_custom_command(OUTPUT generated/source_digest.inc DEPENDS ${digested} ${table_file}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=generated/source_digest.inc
            -P ${PROJECT_SOURCE_DIR}/packaging/cmake/SourceDigest.cmake VERBATIM)
target_sources(shardlens-core PRIVATE generated/source_digest.inc)

target_compile_definitions(shardlens-core PUBLIC SHARDLENS_VERSION="${PROJECT_VERSION}")
if(NOT SHARDLENS_STATIC_CLI)
    target_compile_definitions(shardlens-core PRIVATE
        SHARDLENS_PLUGIN_FROM_BIN="../${SHARDLENS_PLUGIN_DIR}/libshardlens-torch.so")
endif()

# In a unity build, one translation unit per folder, so that the heavy headers are parsed once each.
set_target_properties(shardlens-core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_source_files_properties(remote/wire/build.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # any edit rebuilds it
set_source_files_properties(numeric/cast.cpp numeric/fp8.cpp numeric/kernels.cpp numeric/plain_arithmetic.cpp numeric/transpose.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off")

if(SHARDLENS_STATIC_CLI)
    return() # the rest links libtorch
endif()

add_library(shardlens-arithmetic OBJECT numeric/torch_arithmetic.cpp)
target_include_directories(shardlens-arithmetic PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shardlens-arithmetic PUBLIC LibTorch::ATen)

add_library(shardlens-torch MODULE)
target_link_libraries(shardlens-torch PRIVATE shardlens-arithmetic)
target_link_options(shardlens-torch PRIVATE LINKER:--no-undefined) # it cannot reach the rest of the core
set_target_properties(shardlens-torch PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SHARDLENS_PLUGIN_DIR}
    INSTALL_RPATH_USE_LINK_PATH ON)

# The library for other programs. All but its one header is hidden.
add_library(shardlens-library SHARED api/shardlens.cpp api/translation.cpp)
add_library(Shardlens::Shardlens ALIAS shardlens-library)
target_sources(shardlens-library PUBLIC FILE_SET HEADERS BASE_DIRS api/include FILES api/include/shardlens/shardlens.h)
target_link_libraries(shardlens-library PUBLIC LibTorch::ATen PRIVATE shardlens-core shardlens-arithmetic)
target_compile_features(shardlens-library PUBLIC cxx_std_17)
set_target_properties(shardlens-library PROPERTIES
    OUTPUT_NAME shardlens EXPORT_NAME Shardlens VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH_USE_LINK_PATH ON)
