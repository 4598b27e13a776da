#include "session/probes.h"

#include "process/procfs.h"
#include "session/libraries.h"
#include "util/notes.h"

/* One instrument in one image of one process. */
struct attachment {
    const struct instrument *instrument;
    struct image *image;
    struct uprobes *uprobes; /* NULL if the kernel refused them */
};

struct probes {
    const struct settings *settings;
    struct capture *capture;
    struct process_table *processes;
    GPtrArray *notes;
    GHashTable *attached; /* a pid to a GArray of struct attachment; it outlasts an exec */
};

struct probes *probes_create(const struct settings *settings, struct capture *capture,
                             struct process_table *processes, GPtrArray *notes)
{
    struct probes *probes = g_new(struct probes, 1);

    *probes =
        (struct probes){settings, capture, processes, notes,
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return probes;
}

static void detach(struct probes *probes, const GArray *attachments)
{
    each_element (struct attachment, attachment, attachments) {
        if (attachment->uprobes)
            capture_detach_uprobes(probes->capture, attachment->uprobes);
        image_unref(attachment->image);
    }
}

void probes_destroy(struct probes *probes)
{
    each_value (const GArray, attachments, probes->attached)
        detach(probes, attachments);
    g_hash_table_unref(probes->attached);
    g_free(probes);
}

void probes_forget(struct probes *probes, int pid)
{
    const GArray *attachments = g_hash_table_lookup(probes->attached, GINT_TO_POINTER(pid));

    if (attachments)
        detach(probes, attachments);
    g_hash_table_remove(probes->attached, GINT_TO_POINTER(pid));
}

static const GArray *choice_of(const struct probes *probes, const struct instrument *instrument,
                               struct image *image)
{
    GArray *chosen = g_datalist_get_data(image_attachments(image), instrument->program);

    if (!chosen) {
        chosen = g_array_new(false, false, sizeof(struct uprobe));
        instrument->choose(image, !capture_has_multi_links(probes->capture), chosen);
        g_datalist_set_data_full(image_attachments(image), instrument->program, chosen,
                                 (GDestroyNotify)g_array_unref);
    }
    return chosen;
}

/* Returns whether the probes are new. */
static bool attach(struct probes *probes, int pid, const struct instrument *instrument,
                   struct image *image)
{
    GArray *attachments = g_hash_table_lookup(probes->attached, GINT_TO_POINTER(pid));
    const GArray *chosen = choice_of(probes, instrument, image);
    g_autoptr(GError) error = NULL;

    if (chosen->len == 0)
        return false;
    if (!attachments) {
        attachments = g_array_new(false, false, sizeof(struct attachment));
        g_hash_table_insert(probes->attached, GINT_TO_POINTER(pid), attachments);
    }
    each_element (const struct attachment, known, attachments) {
        if (known->instrument == instrument && known->image == image)
            return false;
    }

    struct attachment attachment = {instrument, image_ref(image),
                                    capture_attach_uprobes(probes->capture, instrument->program,
                                                           pid, image_fd(image), chosen, &error)};

    g_array_append_val(attachments, attachment);
    if (error && procfs_is_alive(pid))
        notes_add(probes->notes, "The %s probes are missing from %s: %s.", instrument->title,
                  image_name(image), error->message);
    else if (!procfs_is_alive(pid) && procfs_living_thread(pid))
        notes_add(probes->notes,
                  "The %s probes cannot fire in pid %d, whose first thread has "
                  "exited.",
                  instrument->title, pid);
    return true;
}

static void attach_all(struct probes *probes, int pid, struct image *image, bool was_running)
{
    for (const struct instrument *const *instrument = instruments; *instrument; instrument++) {
        if ((probes->settings->deep || !(*instrument)->needs_deep) &&
            attach(probes, pid, *instrument, image) && was_running)
            notes_add(probes->notes,
                      "The %s probes reach a new process or library a moment after "
                      "it starts; calls before that were not seen.",
                      (*instrument)->title);
    }
}

void probes_prepare(struct probes *probes, int pid, const char *program)
{
    g_auto(GStrv) paths = libraries_of(program);
    struct root *root = root_of_host();

    for (char **path = paths; *path; path++) {
        struct image *image =
            image_open(probes->processes->images, open_regular_file(*path), root, *path);

        attach_all(probes, pid, image, false);
        image_unref(image);
    }
    root_unref(root);
}

void probes_follow(struct probes *probes, struct process *process, bool was_running)
{
    if (probes->settings->once || !process->is_target || process->ended_ns ||
        process->probed_version == process->modules_version)
        return;
    process->probed_version = process->modules_version;
    each_element (const struct module, module, process->modules)
        attach_all(probes, process->id.pid, module->image, was_running);
}
