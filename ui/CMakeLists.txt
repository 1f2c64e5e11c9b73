find_package(QCustomPlotQt6 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(shardlens-ui STATIC ${sources})
set_target_properties(shardlens-ui PROPERTIES AUTOMOC ON UNITY_BUILD_BATCH_SIZE 12)
target_link_libraries(shardlens-ui PUBLIC shardlens-core Qt6::Widgets Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)
target_compile_definitions(shardlens-ui PUBLIC QCUSTOMPLOT_USE_LIBRARY)
qt_add_resources(shardlens-ui icons PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources FILES ${PROJECT_SOURCE_DIR}/resources/icons/shardlens.png)
file(GLOB manual CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/docs/images/*.png)
qt_add_resources(shardlens-ui manual PREFIX / BASE ${PROJECT_SOURCE_DIR} FILES ${manual})
target_compile_options(shardlens-ui PRIVATE $<$<CONFIG:Release>:-O1>) # a third faster to build; the work is in the core
