find_path(KERNTAPE_IBERTY_INCLUDE libiberty/demangle.h REQUIRED)
find_library(KERNTAPE_IBERTY libiberty.a REQUIRED)

add_library(kt_analyze STATIC
  busy.c demangle.c distribution.c dump.c estimate.c filter.c info.c memory.c names.c scan.c
  stats.c strata.c timeline.c totals.c)
target_include_directories(kt_analyze SYSTEM PUBLIC ${KERNTAPE_IBERTY_INCLUDE})
target_link_libraries(kt_analyze PUBLIC kt_tape ${KERNTAPE_IBERTY} m PRIVATE kt_strict)
