if(NOT KERNTAPE_PYTHON)
  return()
endif()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE test_ command. name ${name})
  add_test(NAME ${name} COMMAND ${KERNTAPE_PYTHON} -m pytest -q ${file}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT KERNTAPE_BUILD=${PROJECT_BINARY_DIR}
                       LABELS command TIMEOUT 600)
endforeach()
