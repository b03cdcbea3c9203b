perch_module(cli
  SOURCES console.c flags.c
  USES terminal)

add_executable(perch main.c)
target_link_libraries(perch PRIVATE cli)
target_compile_definitions(perch PRIVATE PERCH_VERSION="${PROJECT_VERSION}")
set_target_properties(perch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(PERCH_WERROR)
  target_compile_options(perch PRIVATE -Werror)
endif()
