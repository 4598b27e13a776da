/* `lockbpf agent TARGET`: watches for as long as it runs, and serves what it sees. */
#include "agent/agent.h"
#include "commands/command.h"
#include "commands/tracing.h"

#define MAX_WORKLOADS 100000

#define SETTING(member) offsetof(struct agent_arguments, agent.member)

struct agent_arguments {
    struct settings tracing;
    struct agent_settings agent;
};

static bool parse_size(void *field, const char *text, GError **error)
{
    static const char units[] = "KMG";
    size_t digits = strspn(text, "0123456789");
    const char *suffix = text + digits;
    const char *unit = strlen(suffix) == 1 ? strchr(units, *suffix) : NULL;
    g_autofree char *number = g_strndup(text, digits);
    guint64 count;

    if (!unit || !g_ascii_string_to_unsigned(number, 10, 1, UINT32_MAX, &count, NULL))
        return fail_usage(error, "'%s' is not a size; write one like 500K, 256M or 2G", text);
    *(uint64_t *)field = count << 10 * (unit - units + 1);
    return true;
}

static bool parse_workloads(void *field, const char *text, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, 0, MAX_WORKLOADS, field, NULL) ||
           fail_usage(error, "'%s' is not a number from 0 to %d", text, MAX_WORKLOADS);
}

static bool parse_budget(void *field, const char *text, GError **error)
{
    bool is_number = g_regex_match_simple("^(\\d+\\.?\\d*|\\.\\d+)%?\\z", text, G_REGEX_RAW, 0);
    double percent = is_number ? g_ascii_strtod(text, NULL) : 0;

    if (percent <= 0 || percent > 100)
        return fail_usage(error, "'%s' is not a percentage above 0 and up to 100", text);
    *(double *)field = percent < 100 ? percent / 100 : 0;
    return true;
}

static int run_agent(void *data, const struct operands *operands, GError **error)
{
    struct agent_arguments *arguments = data;

    if (!tracing_choose_target(&arguments->tracing, operands, error))
        return STATUS_USAGE;
    /* A host has thousands of idle threads, and only --deep can find a deadlock among them. */
    arguments->tracing.spares_idle = !arguments->tracing.deep;
    /* The uprobes of --deep cost far more than any budget, and rely on seeing every wait. */
    if (arguments->tracing.deep)
        arguments->tracing.budget = 0;
    arguments->tracing.needs_bpf = true;
    return agent_run(&arguments->agent, &arguments->tracing, error);
}

static const struct option_spec agent_specs[] = {
    {0, "listen", "ADDR:PORT", address_parse, SETTING(address), .help = "serve HTTP here",
     .initial = "127.0.0.1:9464"},
    {0, "token-file", "FILE", option_text, SETTING(token_file),
     .help = "serve those who give the token in FILE, and no others"},
    {0, "max-workloads", "N", parse_workloads, SETTING(max_workloads),
     .help = "label sets in each metric", .initial = "50"},
    {0, "budget", "PERCENT", parse_budget, offsetof(struct agent_arguments, tracing.budget),
     .help = "what measuring may cost; 100 keeps totals exact", .initial = "1"},
    {0, "spool", "PATH", option_text, SETTING(spool),
     .help = "save a report in this folder every period"},
    {0, "spool-size", "SIZE", parse_size, SETTING(spool_bytes),
     .help = "remove the oldest reports beyond SIZE", .initial = "256M"},
    {0, "period", "T", option_duration, SETTING(period_ns), .help = "what each report covers",
     .initial = "1m"},
    {0, "debug-size", "SIZE", parse_size, offsetof(struct agent_arguments, tracing.max_debug_bytes),
     .help = "debug information to hold for lines", .initial = "128M"},
    {0, "arguments", NULL, option_flag, offsetof(struct agent_arguments, tracing.reads_arguments),
     .help = "put command lines in snapshots, with secrets masked"},
    {0},
};

static const struct option_group agent_options = {.title = "Agent:", .options = agent_specs};

static const struct option_use agent_uses[] = {
    {&target_options, offsetof(struct agent_arguments, tracing)},
    {&tracing_options, offsetof(struct agent_arguments, tracing)},
    {&agent_options, 0},
    {0},
};

const struct command agent_command = {
    .name = "agent",
    .usage = "TARGET",
    .summary = "monitor for Prometheus and pprof",
    .epilogue =
        "Examples:\n"
        "  sudo lockbpf agent --all --spool /var/lib/lockbpf\n"
        "  sudo curl localhost:9464/findings\n"
        "  sudo curl -o mutex.pprof 'localhost:9464/debug/pprof/mutex?seconds=10'\n"
        "\n"
        "Without a token, /metrics is for anybody, and stacks are for root and its own user.\n"
        "A JSON line goes to standard output when a finding begins, and when it clears.\n"
        "SIGINT and SIGTERM stop it with status 0, unless they cut a COMMAND short.\n",
    .options = agent_uses,
    .size = sizeof(struct agent_arguments),
    .run = run_agent,
};
