add_library(kt_output STATIC
  csv.c escape.c json.c labels.c short_name.c terminal.c text.c units.c writer.c)
target_link_libraries(kt_output PUBLIC kt_analyze PRIVATE kt_strict)
