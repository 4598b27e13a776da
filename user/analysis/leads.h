/* Every kind of lead: which detector finds it, and what it says. */
#pragma once

#include "analysis/detector.h"

/*
 * Runs each detector whose part the scene has. Those of SCENE_REPORT replace their earlier leads.
 */
void leads_detect(const struct scene *scene);
