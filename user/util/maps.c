#include "util/maps.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

struct maps maps_open(int tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);

    return (struct maps){.file = fopen(path, "re")};
}

bool maps_next(struct maps *maps, struct map_line *line)
{
    static const char deleted[] = " (deleted)";
    char access[5];
    unsigned major;
    unsigned minor;
    int path_at = 0;

    if (!maps->file || getline(&maps->line, &maps->capacity, maps->file) < 0 ||
        sscanf(maps->line, "%lx-%lx %4s %lx %x:%x %lu %n", &line->start, &line->end, access,
               &line->offset, &major, &minor, &line->inode, &path_at) != 7)
        return false;

    char *path = maps->line + path_at;

    path[strcspn(path, "\n")] = '\0';
    if (g_str_has_suffix(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
    line->path = path;
    line->device = makedev(major, minor);
    line->executable = access[2] == 'x';
    line->shared = access[3] == 's';
    return true;
}

void maps_close(struct maps *maps)
{
    g_clear_pointer(&maps->file, fclose);
    g_clear_pointer(&maps->line, free);
}

bool maps_are_readable(int tid)
{
    auto_maps maps = maps_open(tid);
    struct map_line line;

    return maps_next(&maps, &line);
}
