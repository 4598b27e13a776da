/* The text of /proc that a target can shape: lines of its maps, and the path of its cgroup. */
#include "fuzz.h"

#include "process/place.h"
#include "util/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    auto_maps maps = {.file = fmemopen(text, size, "r")};
    struct place place = {0};
    struct map_line line;

    while (maps_next(&maps, &line))
        g_assert(!strchr(line.path, '\n'));
    place_set_from_lines(&place, NULL, text);
    place_set(&place, text);
    g_assert(!place.container || strstr(text, place.container));
    place_clear(&place);
    g_free(place_service(text));
    return 0;
}
