# CPack runs this on the staged files. It gives two of them the form that Debian expects.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
if(EXISTS ${share}/man/man1/kerntape.1)
  execute_process(COMMAND gzip -9 --no-name ${share}/man/man1/kerntape.1)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
