/* What `lockbpf top` shows and how keys change it. It knows no terminal and no session. */
#pragma once

#include "output/render.h"
#include "report/classes.h"

enum top_page {
    PAGE_LOCKS,
    PAGE_STACKS,
    PAGE_FINDINGS,
    PAGE_THREADS,
    PAGE_HELP,
};

enum top_list {
    LIST_LOCKS,
    LIST_IDLE,
    LIST_BLOCKED,
    LISTS
};

enum top_order {
    ORDER_TOTAL,
    ORDER_RECENT,
    ORDER_WAITS,
    ORDER_P99,
    ORDER_MAX,
    ORDER_WAITING,
    ORDERS
};

/* Keys are Unicode characters, or one of these. */
enum top_key {
    TOP_UP = 0x110000,
    TOP_DOWN,
    TOP_PAGE_UP,
    TOP_PAGE_DOWN,
    TOP_HOME,
    TOP_END,
    TOP_ENTER,
    TOP_BACK,
    TOP_ERASE,
    TOP_HANG_UP, /* the terminal has gone */
};

struct top_row {
    const struct lock_class *class;
    char *label;
    double figures[ORDERS]; /* ORDER_RECENT and ORDER_WAITS are per second since the last report */
};

struct top_view {
    struct render_options options;
    struct report *report; /* NULL until the first comes */
    struct report *previous;
    struct report *snapshot; /* NULL on PAGE_THREADS asks the caller for a new one */
    struct finding *banner;  /* the gravest active finding, or NULL */
    GPtrArray *classes;      /* of the report's `list` */
    GPtrArray *rows;         /* of struct top_row: those that pass the filter, in order */
    char *selected;          /* the identity of a lock in the row; NULL follows the first row */
    GString *filter;
    enum top_page page;
    enum top_list list;
    enum top_order order;
    int scroll;    /* the first line shown of a page other than the locks */
    int page_size; /* as last drawn */
    bool typing;   /* keys go to the filter */
    bool paused;
};

void top_view_init(struct top_view *view, const struct render_options *options);
void top_view_deinit(struct top_view *view);

/* Takes the newest report, whose figures count from the start. */
void top_view_update(struct top_view *view, struct report *report);
/* Raises or lowers the banner. That works during a pause too. */
void top_view_alert(struct top_view *view, const struct finding *finding);
/* False if the key asks to quit. */
bool top_view_press(struct top_view *view, gunichar key);
/* The index of the selected row; 0 if there are none. */
guint top_view_selection(const struct top_view *view);

/* Needs a report. Lines are written with a pen, and the caller cuts any that are too long. */
void top_view_draw(struct top_view *view, GString *out, int width, int height);
