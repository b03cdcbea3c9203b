perch_module(export SOURCES address_info.c copy.c diff_document.c documents.c folded.c json.c jsonl.c USES query dep::jansson)
