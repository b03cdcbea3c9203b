perch_module(export SOURCES address_info.c copy.c diff_document.c documents.c folded.c json.c jsonl.c
          layout_document.c layout_page.c markup.c
  USES layout dep::jansson)
