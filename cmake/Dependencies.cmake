# Every outside library, as an imported target named dep::NAME.
find_package(PkgConfig REQUIRED)

function(perch_pkg_config name module)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET GLOBAL ${module})
  add_library(dep::${name} ALIAS PkgConfig::${name})
endfunction()

# For the libraries that ship no pkg-config file.
function(perch_plain_library name library)
  find_library(${name}_LIBRARY ${library} REQUIRED)
  add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(dep::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
endfunction()

perch_pkg_config(bpf libbpf>=1.1)
perch_pkg_config(deflate libdeflate)
perch_pkg_config(dw libdw)
perch_pkg_config(elf libelf)
perch_pkg_config(jansson jansson)
perch_pkg_config(lzma liblzma)
perch_pkg_config(sqlite sqlite3)
perch_pkg_config(tracefs libtracefs)
perch_pkg_config(xxhash libxxhash)
perch_pkg_config(zlib zlib)
perch_pkg_config(zstd libzstd)
perch_plain_library(iberty iberty)
perch_plain_library(pfm pfm)
perch_plain_library(zydis Zydis)

if(PERCH_TESTS)
  perch_pkg_config(cmocka cmocka)
endif()
