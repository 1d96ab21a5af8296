add_executable(kt_command
  ctl.c dump.c flags.c info.c inputs.c job.c main.c messages.c reading.c run.c stats.c summary.c)
set_target_properties(kt_command PROPERTIES OUTPUT_NAME kerntape)
target_link_libraries(kt_command PRIVATE kt_strict kt_output)
