/* What is said about a profile as a whole: above a view, below it, and by `perch info`. */
#pragma once

#include "query/gaps.h"
#include "terminal/human.h"
#include "terminal/page.h"

/* A weight in its event's unit: "1.50 s" or "12.3k". */
struct human human_weight(const struct event_info *event, uint64_t weight);

/* The target, the totals of the first event, and whatever makes them less than the whole truth. */
void print_heading(const struct terminal *terminal, const struct profile_info *info);

void print_note(struct page *page, const char *text);

/* What would give more names and lines. Prints nothing if there are no gaps. */
void print_advice(const struct terminal *terminal, const struct gaps *gaps);

void print_info(const struct terminal *terminal, const struct profile_info *info);
