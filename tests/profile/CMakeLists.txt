perch_test(profile catalog)
perch_test(profile translate)
