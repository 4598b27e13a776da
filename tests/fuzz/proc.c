/*
 * The text of /proc that a target can shape: its maps, its cgroup's path, and its threads' names.
 */
#include "fuzz.h"

#include "process/place.h"
#include "sources/procfs/task.h"
#include "util/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    auto_maps maps = {.file = fmemopen(text, size, "r")};
    struct place place = {0};
    struct map_line line;
    struct task_status status;

    while (maps_next(&maps, &line))
        g_assert(!strchr(line.path, '\n'));
    place_set_from_lines(&place, NULL, text);
    place_set(&place, text);
    g_assert(!place.container || strstr(text, place.container));
    place_clear(&place);
    g_free(place_service(text));
    g_assert(!task_parse_status(text, &status) || strlen(status.name) < sizeof status.name);
    task_parse_stat(text, &(struct task_stat){0});
    task_parse_call(text, &(struct thread_state){0});
    return 0;
}
