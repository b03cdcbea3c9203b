# The BPF program is compiled by clang whatever compiles the rest, and embedded as a skeleton.
find_program(BPF_CLANG NAMES clang REQUIRED)
find_program(BPFTOOL NAMES bpftool PATHS /usr/sbin /sbin REQUIRED)

set(skeleton_dir ${CMAKE_CURRENT_BINARY_DIR}/skeleton)
add_custom_command(
  OUTPUT ${skeleton_dir}/sampler.skel.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${skeleton_dir}
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -I${PROJECT_SOURCE_DIR}/src
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/sampler.bpf.c -o sampler.debug.o
  COMMAND ${BPFTOOL} gen object sampler.o sampler.debug.o # drops the DWARF
  COMMAND ${BPFTOOL} gen skeleton sampler.o name sampler_bpf > ${skeleton_dir}/sampler.skel.h
  DEPENDS sampler.bpf.c ${PROJECT_SOURCE_DIR}/src/wire/stack_record.h
  COMMENT "Building the BPF program")

perch_module(capture
  SOURCES attach.c bpf_record.c bpf_sampler.c call_site.c capture.c checkup.c command.c counters.c engine.c
          event.c event_spec.c perf_access.c perf_record.c perf_ring.c perf_set.c stack_sizer.c
          tracing.c ${skeleton_dir}/sampler.skel.h
  USES process dep::bpf dep::pfm dep::tracefs)
target_include_directories(capture SYSTEM PRIVATE ${skeleton_dir})
