/*
 * The parts of --html. The page's words are the text's, written by a pen with a sheet, so the two
 * cannot disagree. What is added here is layout, folding and pictures. All of it is in the markup:
 * scripts only search and zoom.
 */
#pragma once

#include "output/markup.h"
#include "output/text.h"
#include "output/text_parts.h"

struct page {
    struct pen pen; /* writes the body, and has the options */
    struct sheet sheet;
    const struct report_view *view;
    GString *links; /* to the sections so far */
};

/* A section's lines stop after `most_bytes`, which keeps a page of any report quick to open. */
void page_begin_section(struct page *page, const char *id, const char *title, size_t most_bytes);
/* Says how many lines were left out, if any were. */
void page_end_section(struct page *page);

/*
 * Begins a part that folds, whose title is the pen's next line. Returns false, and begins nothing,
 * if the section is full. `id` may be NULL.
 */
bool page_begin_fold(struct page *page, const char *class, const char *id, bool is_open);
void page_end_fold(struct page *page);

/* The story as bars on a line of time. */
void page_story(struct page *page);
/* The cycle of a finding's waits, or their path to a holder. Draws nothing if they form neither. */
void page_cycle(struct page *page, const struct finding *finding);

/* The verdict on the working time, or failing that, what locks cost. */
void page_workload(struct page *page);
/* `counts` has HISTOGRAM_BUCKETS. Draws nothing if all are 0. */
void page_histogram(struct page *page, const char *caption, const uint64_t *counts);

/* Each of these writes a whole section, or nothing if the report has nothing for it. */
void page_ranks(struct page *page);
void page_threads(struct page *page);
void page_locks(struct page *page);
void page_flames(struct page *page);

/* The id of the fold of one of the view's `groups`, by its index. */
#define GROUP_ID "group-%u"
