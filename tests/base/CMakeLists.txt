perch_test(base cursor)
perch_test(base error)
perch_test(base file)
perch_test(base intern)
perch_test(base map)
perch_test(base parse)
perch_test(base vector)

perch_fuzzer(base parse)
