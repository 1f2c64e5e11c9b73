# What `cmake --install` and the .deb hold. The programs find the plug-in and the sample relative to bin/.

include(CMakePackageConfigHelpers)

install(TARGETS shardlens-cli DESTINATION bin)
install(TARGETS shardlens-torch DESTINATION ${SHARDLENS_PLUGIN_DIR})
# From packaging/build-static, for other hosts. As they are not targets, nothing strips them or sets a search path.
foreach(processor x86_64 aarch64)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/${SHARDLENS_STATIC_DIR}/shardlens-cli-${processor}
            DESTINATION ${SHARDLENS_STATIC_DIR} OPTIONAL)
endforeach()
install(FILES packaging/linux/shardlens-cli.1 DESTINATION share/man/man1)
install(FILES packaging/linux/completion.bash DESTINATION share/bash-completion/completions RENAME shardlens-cli)
install(FILES README.md packaging/cluster/export.sbatch DESTINATION share/doc/shardlens)
install(FILES LICENSE DESTINATION share/doc/shardlens RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/shardlens)

if(SHARDLENS_DESKTOP)
    install(TARGETS shardlens DESTINATION bin)
    install(DIRECTORY resources/sample/tiny-llama/ DESTINATION ${SHARDLENS_SAMPLE_DIR})
    install(FILES packaging/linux/shardlens.1 DESTINATION share/man/man1)
    install(FILES packaging/linux/shardlens.desktop DESTINATION share/applications)
    install(FILES packaging/linux/app.shardlens.Shardlens.metainfo.xml DESTINATION share/metainfo)
    install(FILES resources/icons/shardlens.svg DESTINATION share/icons/hicolor/scalable/apps)
    install(FILES resources/icons/shardlens.png DESTINATION share/icons/hicolor/256x256/apps)
endif()

install(TARGETS shardlens-library EXPORT ShardlensTargets LIBRARY DESTINATION lib FILE_SET HEADERS DESTINATION include)
install(EXPORT ShardlensTargets NAMESPACE Shardlens:: DESTINATION lib/cmake/Shardlens)
write_basic_package_version_file(ShardlensConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES packaging/cmake/ShardlensConfig.cmake packaging/cmake/FindLibTorch.cmake
              ${PROJECT_BINARY_DIR}/ShardlensConfigVersion.cmake
        DESTINATION lib/cmake/Shardlens)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Shardlens project")
set(CPACK_PACKAGE_DESCRIPTION "Opens the files that DeepSpeed or FSDP scatters a model over, shows and checks
the weights, and exports them as safetensors or pytorch_model.bin, without
Python. Holds the desktop app, the command line and the C++ library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, qt6-wayland")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0-openmp, openssh-client, xdg-utils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libtorch-dev)
include(CPack)
