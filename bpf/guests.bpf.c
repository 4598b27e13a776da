#include "guests.h"

struct pid_set guests SEC(".maps");
bool has_guests;
