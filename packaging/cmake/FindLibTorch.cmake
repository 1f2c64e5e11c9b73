# Finds Debian's libtorch, conda-forge's, or the one inside a pip-installed torch, and defines
#   LibTorch::Headers  the header-only parts, which load nothing
#   LibTorch::ATen     tensors and arithmetic on the CPU
# Torch's own TorchConfig.cmake would demand a CUDA toolkit wherever torch was built with one.

# The suffixes let CMAKE_PREFIX_PATH be site-packages, its torch folder, or torch.utils.cmake_prefix_path.
find_library(LibTorch_CPU_LIBRARY torch_cpu PATH_SUFFIXES torch/lib ../../lib NO_SYSTEM_ENVIRONMENT_PATH)
if(LibTorch_CPU_LIBRARY)
    # The rest must be of the same release, so it is looked for beside that library first.
    file(REAL_PATH "${LibTorch_CPU_LIBRARY}" LibTorch_FOLDER)
    cmake_path(GET LibTorch_FOLDER PARENT_PATH LibTorch_FOLDER)
    find_library(LibTorch_C10_LIBRARY c10 PATHS "${LibTorch_FOLDER}" NO_DEFAULT_PATH)
    find_path(LibTorch_INCLUDE_DIR ATen/ATen.h
        PATHS "${LibTorch_FOLDER}/../include" "${LibTorch_FOLDER}/../../include" NO_DEFAULT_PATH)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
    REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR)

if(LibTorch_FOUND AND NOT TARGET LibTorch::ATen)
    add_library(LibTorch::Headers INTERFACE IMPORTED GLOBAL)
    target_include_directories(LibTorch::Headers INTERFACE ${LibTorch_INCLUDE_DIR})
    add_library(LibTorch::ATen INTERFACE IMPORTED GLOBAL)
    target_link_libraries(LibTorch::ATen INTERFACE
        LibTorch::Headers ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
endif()
