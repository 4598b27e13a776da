#include "util/duration.h"

static const struct {
    const char *suffix;
    uint64_t ns;
} units[] = {
    {"ns", 1},      {"us", NS_PER_US},    {"ms", NS_PER_MS},      {"s", NS_PER_S},
    {"", NS_PER_S}, {"m", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}, {"d", 86400 * NS_PER_S},
};

bool duration_parse(const char *text, uint64_t *ns)
{
    const char *suffix = text + strspn(text, "0123456789.");
    char *end;
    double number = g_ascii_strtod(text, &end);

    if (end != suffix || end == text)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        double value = number * (double)units[i].ns + 0.5;

        if (strcmp(suffix, units[i].suffix) == 0 && value >= 1 && value < 0x1p62) {
            *ns = (uint64_t)value;
            return true;
        }
    }
    return false;
}

struct duration_text duration_format(uint64_t ns)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    struct duration_text out;
    uint64_t seconds = ns / NS_PER_S;
    double value = (double)ns;
    size_t unit = 0;

    if (seconds >= 3600) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600,
                 seconds / 60 % 60);
        return out;
    }
    if (seconds >= 120) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 " min %" PRIu64 " s", seconds / 60,
                 seconds % 60);
        return out;
    }
    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(names); unit++)
        value /= 1000;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && value < 99.95, value, names[unit]);
    return out;
}
