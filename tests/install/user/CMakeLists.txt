# A user's project, which knows only the installed package.
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(kerntape 0.1 REQUIRED)

add_executable(count_records ../../hosts/count_records.c)
target_link_libraries(count_records PRIVATE kerntape::reader)
add_executable(flush flush.c)
target_link_libraries(flush PRIVATE kerntape::headers)
file(GENERATE OUTPUT preload CONTENT $<TARGET_FILE:kerntape::preload>)
