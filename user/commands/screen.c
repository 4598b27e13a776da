#include "commands/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "commands/terminal.h"
#include "output/pen.h"
#include "util/escape.h"

#define ESCAPE_DELAY_MS 50
#define NO_MEANING      0x01
#define STREAMS         3

struct screen {
    SCREEN *curses;
    FILE *input;
    FILE *output;
    FILE *captured;     /* a temporary file for what would have gone to the terminal */
    int saved[STREAMS]; /* the standard streams that were the terminal; -1 for the others */
    bool colour;
};

/* A style's number is also that of its colour pair. */
static const struct {
    attr_t attributes;
    short colour; /* -1 for the terminal's own */
} appearances[STYLES] = {
    [STYLE_PLAIN] = {A_NORMAL, -1},
    [STYLE_STRONG] = {A_BOLD, -1},
    [STYLE_FAINT] = {A_DIM, -1},
    [STYLE_BAD] = {A_BOLD, COLOR_RED},
    [STYLE_WARNING] = {A_BOLD, COLOR_YELLOW},
    [STYLE_GOOD] = {A_NORMAL, COLOR_GREEN},
    [STYLE_NAME] = {A_NORMAL, COLOR_CYAN},
    [STYLE_SELECTED] = {A_REVERSE, -1},
    [STYLE_ALARM] = {A_BOLD | A_REVERSE, COLOR_RED},
};

static const struct {
    bool function; /* a KEY_ code rather than a character */
    wint_t code;
    gunichar key;
} keys[] = {
    {true, KEY_UP, TOP_UP},         {true, KEY_DOWN, TOP_DOWN},
    {true, KEY_PPAGE, TOP_PAGE_UP}, {true, KEY_NPAGE, TOP_PAGE_DOWN},
    {true, KEY_HOME, TOP_HOME},     {true, KEY_END, TOP_END},
    {true, KEY_ENTER, TOP_ENTER},   {true, KEY_RIGHT, TOP_ENTER},
    {false, '\n', TOP_ENTER},       {true, KEY_LEFT, TOP_BACK},
    {false, '\033', TOP_BACK},      {true, KEY_BACKSPACE, TOP_ERASE},
    {false, '\b', TOP_ERASE},       {false, '\177', TOP_ERASE},
};

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STREAMS);
}

static void divert_streams(struct screen *screen)
{
    auto_close int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    fcntl(fileno(screen->captured), F_SETFD, FD_CLOEXEC);
    for (int fd = 0; fd < STREAMS; fd++) {
        if (isatty(fd)) {
            screen->saved[fd] = duplicate(fd);
            dup2(fd == STDIN_FILENO ? nothing : fileno(screen->captured), fd);
        }
    }
}

static void restore_streams(struct screen *screen)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        if (screen->saved[fd] >= 0)
            dup2(screen->saved[fd], fd);
        close_fd(&screen->saved[fd]);
    }
}

static void set_up_curses(struct screen *screen)
{
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    screen->colour = terminal_wants_colour(fileno(screen->output)) && has_colors() &&
                     start_color() == OK && use_default_colors() == OK;
    for (short style = STYLE_PLAIN + 1; screen->colour && style < STYLES; style++)
        init_pair(style, appearances[style].colour, -1);
}

struct screen *screen_open(GError **error)
{
    if (!isatty(STDIN_FILENO) || !terminal_is_capable(STDOUT_FILENO)) {
        fail(error, "top needs a terminal; without one, use `lockbpf TARGET -d 10`");
        return NULL;
    }

    struct screen *screen = g_new(struct screen, 1);

    *screen = (struct screen){
        .input = fdopen(duplicate(STDIN_FILENO), "r"),
        .output = fdopen(duplicate(STDOUT_FILENO), "w"),
        .captured = tmpfile(),
        .saved = {-1, -1, -1},
    };
    if (screen->input && screen->output && screen->captured) {
        divert_streams(screen);
        return screen;
    }
    fail_errno(error, "cannot open a temporary file for the output that top keeps back");
    screen_close(screen);
    return NULL;
}

bool screen_start(struct screen *screen, GError **error)
{
    setlocale(LC_CTYPE, "");
    screen->curses = newterm(NULL, screen->output, screen->input);
    if (!screen->curses)
        return fail(error, "the terminal type '%s' is unknown here; try TERM=xterm",
                    g_getenv("TERM") ?: "");
    set_up_curses(screen);
    return true;
}

static void replay(FILE *captured)
{
    char piece[BUFSIZ];
    size_t size;

    rewind(captured);
    while ((size = fread(piece, 1, sizeof piece, captured)) > 0)
        fwrite(piece, 1, size, stdout);
    fflush(stdout);
}

void screen_close(struct screen *screen)
{
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    restore_streams(screen);
    if (screen->captured)
        replay(screen->captured);
    g_clear_pointer(&screen->captured, fclose);
    g_clear_pointer(&screen->input, fclose);
    g_clear_pointer(&screen->output, fclose);
    g_free(screen);
}

int screen_input(const struct screen *screen)
{
    return fileno(screen->input);
}

gunichar screen_key(struct screen *screen)
{
    wint_t code;
    int kind = get_wch(&code);

    /* After a hang-up poll() always finds the terminal readable, so tell the caller. */
    if (kind == ERR)
        return isatty(screen_input(screen)) ? 0 : TOP_HANG_UP;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i].code == code && keys[i].function == (kind == KEY_CODE_YES))
            return keys[i].key;
    }
    if (kind == KEY_CODE_YES || code == 0)
        return NO_MEANING;
    return code;
}

/* Applies the style whose escape code begins `text`, and returns the text after it. */
static const char *apply_style(const struct screen *screen, const char *text)
{
    for (enum style style = 0; style < STYLES; style++) {
        if (strncmp(text, style_codes[style], strlen(style_codes[style])) == 0) {
            attr_set(appearances[style].attributes, screen->colour ? (short)style : 0, NULL);
            return text + strlen(style_codes[style]);
        }
    }
    return text;
}

static void draw_line(const struct screen *screen, const char *line, int row)
{
    size_t room = COLS;

    move(row, 0);
    attr_set(A_NORMAL, 0, NULL);
    while (*(line = apply_style(screen, line)) && room > 0) {
        g_autofree char *piece = g_strndup(line, strcspn(line, "\033"));
        g_autofree gunichar *wide =
            g_utf8_to_ucs4_fast(piece, (long)text_bytes_within(piece, room), NULL);

        /* Outside a UTF-8 locale ncurses cannot place other characters than ASCII. */
        for (gunichar *character = wide; *character; character++)
            *character = wcwidth((wchar_t)*character) < 0 ? '?' : *character;
        addwstr((wchar_t *)wide);
        room -= MIN(room, text_columns(piece));
        line += strlen(piece);
    }
}

void screen_draw(struct screen *screen, struct top_view *view)
{
    g_autoptr(GString) text = g_string_new(NULL);

    top_view_draw(view, text, COLS, LINES);

    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);

    erase();
    for (int row = 0; row < LINES && lines[row]; row++)
        draw_line(screen, lines[row], row);
    refresh();
}
