/* Defines what guests.h declares. */
#include "guests.h"

struct pid_set guests SEC(".maps");
bool has_guests;
