perch_test(clock anchor)
