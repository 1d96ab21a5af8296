# The manual page and the completions, which are made from what the command prints as help.

set(KERNTAPE_HOST_COMMAND "" CACHE FILEPATH
    "When cross-compiling without an emulator, a kerntape of the same source that runs here")
if(KERNTAPE_HOST_COMMAND)
  set(command ${KERNTAPE_HOST_COMMAND})
elseif(KERNTAPE_SANITIZE)
  return() # such a command may not start outside tools/test, and nobody installs it
elseif(NOT CMAKE_CROSSCOMPILING)
  set(command $<TARGET_FILE:kt_command>)
elseif(CMAKE_CROSSCOMPILING_EMULATOR)
  set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:kt_command>)
else()
  message(WARNING "The manual page and the completions are left out, since the command cannot run "
                  "here. Set CMAKE_CROSSCOMPILING_EMULATOR or KERNTAPE_HOST_COMMAND.")
  return()
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT kerntape.1 VERBATIM COMMAND ${here}/manual ${made}/kerntape.1 ${command}
                   DEPENDS kt_command manual help.sh ${PROJECT_SOURCE_DIR}/docs/variables.md)
add_custom_command(OUTPUT kerntape.bash _kerntape kerntape.fish VERBATIM
                   COMMAND ${here}/completions ${made} ${command}
                   DEPENDS kt_command completions help.sh completion.bash completion.zsh completion.fish)
add_custom_target(kt_help ALL DEPENDS kerntape.1 kerntape.bash)

install(FILES ${made}/kerntape.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/kerntape.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME kerntape)
install(FILES ${made}/_kerntape DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${made}/kerntape.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
