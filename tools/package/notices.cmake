# Our licence, and those of the libraries inside our binaries. Their texts come from the same packages
# as their code.

set(licences ${CMAKE_INSTALL_DOCDIR}/licences)
file(READ ${PROJECT_SOURCE_DIR}/LICENSE notice)
string(APPEND notice "

These libraries are linked into the command statically, and stay under their own licences. The two
shared libraries hold only Zstandard and uthash. kerntape's whole source is under the licence above,
so you may link it with a changed library, and may reverse-engineer it to debug your change.
")

get_property(bundled GLOBAL PROPERTY kt_bundled)
foreach(name ${bundled})
  get_property(about GLOBAL PROPERTY kt_about_${name})
  list(POP_FRONT about title licence home include debian fedora)
  string(APPEND notice "\n${title}\n  licence  ${licence}\n  source   ${home}\n")
  string(REGEX REPLACE "-(static|devel)$" "" fedora ${fedora})
  set(share ${include}/../share)
  file(GLOB texts LIST_DIRECTORIES false ${share}/doc/${debian}/copyright
       ${share}/licenses/${fedora}/* ${share}/licenses/${fedora}-devel/*)
  if(NOT texts)
    message(STATUS "No licence text was found for ${title}: add it before you pass this build on")
    continue()
  endif()
  string(APPEND notice "  notices  licences/${name}/\n")
  foreach(text ${texts})
    get_filename_component(text ${text} REALPATH)
    install(FILES ${text} DESTINATION ${licences}/${name})
  endforeach()
endforeach()

# Debian's notices only point to these.
foreach(licence LGPL-2.1 GPL-2 GPL-3)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${licences} OPTIONAL)
endforeach()

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${notice}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
