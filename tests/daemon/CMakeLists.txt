perch_test(daemon budget)
perch_test(daemon config)
perch_test(daemon cpu_model)

perch_fuzzer(daemon config)
