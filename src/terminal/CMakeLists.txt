perch_module(terminal
  SOURCES annotation_view.c coverage_text.c human.c page.c progress.c shorten.c summary.c table_view.c terminal.c
          text.c tree_view.c
          counts_view.c diff_view.c screen.c top.c top_keys.c top_view.c
          layout_picture.c layout_view.c
  USES layout dep::ncurses)
