# Compiler settings and the layout of the build folder, which mirrors an installation.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(SHARDLENS_PLUGIN_DIR lib/shardlens)
set(SHARDLENS_STATIC_DIR lib/shardlens/static)
set(SHARDLENS_SAMPLE_DIR share/shardlens/tiny-llama)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
# With no preset, as under FetchContent, build the translation units that the tests are built from.
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set(CMAKE_UNITY_BUILD ON)
endif()
# -O3 doubles the build time and helps only the numeric loops, which ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # The same results as on x86-64, where char is signed and a product is rounded before it is added.
    add_compile_options(-fsigned-char -ffp-contract=off -Wno-psabi)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # GCC bug 105329: false alarms inside std::string
endif()
if(SHARDLENS_WERROR)
    add_compile_options(-Werror)
endif()
