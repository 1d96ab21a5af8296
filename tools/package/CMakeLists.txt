# What is installed, and the packages that CPack makes of it. pip has the same rules put into a wheel.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  install(TARGETS kt_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
  set(descriptions ${CMAKE_INSTALL_DATADIR}) # nothing would look in the wheel's folder of libraries
else()
  install(TARGETS kt_command)
  set(descriptions ${CMAKE_INSTALL_LIBDIR})
endif()

set_target_properties(kerntape_preload PROPERTIES EXPORT_NAME preload)
set_target_properties(kerntape_reader PROPERTIES EXPORT_NAME reader)
add_library(kerntape_headers INTERFACE) # for kerntape.h and blocks.cuh
set_target_properties(kerntape_headers PROPERTIES EXPORT_NAME headers)
target_link_libraries(kerntape_headers INTERFACE ${CMAKE_DL_LIBS})
install(TARGETS kerntape_preload kerntape_reader kerntape_headers EXPORT kerntape
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/kerntape TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

install(EXPORT kerntape NAMESPACE kerntape:: FILE kerntape-config.cmake
        DESTINATION ${descriptions}/cmake/kerntape)
write_basic_package_version_file(kerntape-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kerntape-config-version.cmake
        DESTINATION ${descriptions}/cmake/kerntape)

# Its paths count from the file's own place, so that the tree can be moved.
get_filename_component(pc_folder ${descriptions}/pkgconfig ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH way_to_libraries ${pc_folder} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH way_to_headers ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" way_to_libraries ${way_to_libraries})
configure_file(kerntape.pc.in kerntape.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kerntape.pc DESTINATION ${descriptions}/pkgconfig)

# Code that sets `glibc`, once the binaries are built.
set(find_glibc "execute_process(COMMAND [[${CMAKE_CURRENT_SOURCE_DIR}/oldest-glibc]]
  [[$<TARGET_FILE:kt_command>]] [[$<TARGET_FILE:kerntape_preload>]] [[$<TARGET_FILE:kerntape_reader>]]
  OUTPUT_VARIABLE glibc OUTPUT_STRIP_TRAILING_WHITESPACE)")
install(CODE "${find_glibc}\nmessage(STATUS \"This build runs with glibc \${glibc} or later\")")

include(help.cmake)
include(notices.cmake)
include(cpack.cmake)
