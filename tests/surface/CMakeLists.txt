if(KERNTAPE_PYTHON)
  include(../suites.cmake)
  pytest_suites(surface. TIMEOUT 600)
endif()
