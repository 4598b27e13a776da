/* Turns the orders that --deep reports into lock-order findings. */
#pragma once

#include "analysis/tracker.h"
#include "waits/look.h"

struct orders;

struct orders *orders_create(struct look *look, struct tracker *tracker);
void orders_destroy(struct orders *orders);

/* Takes a RECORD_LOCK_ORDER or RECORD_ORDERS_RETRACTED. False if an order went unchecked. */
bool orders_take_record(struct orders *orders, const struct record_header *record);
/*
 * After a look. An inversion is found as its second thread asks for the lock, which is also how a
 * deadlock begins; so it waits until its threads have gone on, unless this is the `last` chance.
 */
void orders_announce(struct orders *orders, bool last);
