/* A structure drawn a cache line to a row: as it is, and beside that as it could be. */
#pragma once

#include "layout/picture.h"
#include "terminal/page.h"

void print_picture(struct page *page, const struct advice *advice);
void print_picture_legend(struct page *page);

/* Adds `columns` cells of that heat. */
void print_heat(struct page *page, enum heat heat, size_t columns);
