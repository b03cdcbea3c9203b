# Built by the benchmark that uses it. The other programs here need nothing of Perch's.
add_executable(month EXCLUDE_FROM_ALL month.c)
target_link_libraries(month PRIVATE store m)
