# packages/ builds the product three more times, so only `tools/test --packages` runs that.
if(KERNTAPE_PYTHON AND NOT KERNTAPE_SANITIZE)
  include(../suites.cmake)
  pytest_suites(install_ LABELS install TIMEOUT 600 RESOURCE_LOCK installing)
endif()
