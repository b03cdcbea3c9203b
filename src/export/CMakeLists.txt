perch_module(export SOURCES copy.c documents.c folded.c json.c jsonl.c USES query dep::jansson)
