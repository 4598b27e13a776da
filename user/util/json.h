/* Jansson, with a clean-up for g_autoptr. */
#pragma once

#include <jansson.h>

#include "util/base.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
