# Finds Debian's libtorch, conda-forge's, or the one inside a pip-installed torch, and defines
#   LibTorch::Headers  the header-only parts, which load nothing
#   LibTorch::ATen     tensors and arithmetic on the CPU
# Torch's own TorchConfig.cmake would demand a CUDA toolkit wherever torch was built with one.

# The suffixes let CMAKE_PREFIX_PATH be site-packages, its torch folder, or torch.utils.cmake_prefix_path.
find_path(LibTorch_INCLUDE_DIR ATen/ATen.h PATH_SUFFIXES torch/include ../../include)
find_library(LibTorch_CPU_LIBRARY torch_cpu PATH_SUFFIXES torch/lib ../../lib)
find_library(LibTorch_C10_LIBRARY c10 PATH_SUFFIXES torch/lib ../../lib)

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
