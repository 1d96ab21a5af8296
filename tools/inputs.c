#include "inputs.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

#include "analyze/last_frame.h"
#include "analyze/memory.h"
#include "messages.h"

enum { IDENTITY_BYTES = sizeof(dev_t) + sizeof(ino_t) };

struct kt_file_identity {
    char device_and_inode[IDENTITY_BYTES];
    UT_hash_handle hh;
};

const char *kt_default_folder(void)
{
    const char *folder = getenv("KERNTAPE_DIR");
    return folder && *folder ? folder : "kerntape-out";
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Those that were named before their first file. */
static void drop_segments(kt_inputs *inputs, const char *first)
{
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        kt_path head;
        if (kt_segment_of(inputs->paths[i], &head) && is_same_file(head.text, first))
            free(inputs->paths[i]);
        else
            inputs->paths[kept++] = inputs->paths[i];
    }
    inputs->count = kept;
}

static bool was_seen(kt_inputs *inputs, const struct stat *status, bool add)
{
    char key[IDENTITY_BYTES];
    memcpy(key, &status->st_dev, sizeof(dev_t));
    memcpy(key + sizeof(dev_t), &status->st_ino, sizeof(ino_t));
    struct kt_file_identity *identity;
    HASH_FIND(hh, inputs->seen, key, sizeof key, identity);
    if (identity || !add)
        return identity != NULL;
    identity = XNEW(struct kt_file_identity);
    memcpy(identity->device_and_inode, key, sizeof key);
    HASH_ADD(hh, inputs->seen, device_and_inode, sizeof key, identity);
    return false;
}

/* A link to a long tape's first file need not have the others beside it. */
static char *path_to_read(const char *path, const struct stat *status)
{
    struct stat own;
    if (!S_ISREG(status->st_mode) || lstat(path, &own) != 0 || !S_ISLNK(own.st_mode))
        return xstrdup(path);
    char *real = lrealpath(path);
    return kt_last_frame_ns(real) > kt_last_frame_ns(path) ? real : reconcat(real, path, NULL);
}

static void add_file(kt_inputs *inputs, const char *path, const struct stat *status)
{
    if (was_seen(inputs, status, true))
        return;
    inputs->bytes += (uint64_t)status->st_size;
    kt_path head;
    struct stat head_status;
    if (kt_segment_of(path, &head)) {
        /* By name too, since a running job may just have replaced that file. */
        if ((inputs->count && strcmp(inputs->paths[inputs->count - 1], head.text) == 0) ||
            (stat(head.text, &head_status) == 0 && was_seen(inputs, &head_status, false)))
            return;
        inputs->has_segments = true;
    } else if (inputs->has_segments) {
        drop_segments(inputs, path);
    }
    KT_RESERVE(inputs->paths, inputs->capacity, inputs->count + 1);
    inputs->paths[inputs->count++] = path_to_read(path, status);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void add_folder(kt_inputs *inputs, const char *folder)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        kt_error("%s: %s", folder, strerror(errno));
        return;
    }
    bool empty = true;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        bool tape = fnmatch("*" KT_TAPE_ENDING, entry->fts_name, 0) == 0;
        if (tape && kind == FTS_NS && entry->fts_errno == ENOENT)
            continue; /* a running job has just summarised it */
        if (tape && kind == FTS_F)
            add_file(inputs, entry->fts_path, entry->fts_statp);
        else if (kind == FTS_DNR || kind == FTS_ERR || (tape && kind == FTS_NS))
            kt_error("%s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (tape && kind == FTS_SLNONE)
            kt_error("%s: the link leads nowhere", entry->fts_path);
        else
            continue;
        empty = false;
    }
    fts_close(walk);
    if (empty && !inputs->may_be_empty)
        kt_error("%s: this folder holds no tapes (*" KT_TAPE_ENDING ")", folder);
}

void kt_inputs_add(kt_inputs *inputs, const char *path)
{
    kt_outlines_free(inputs->outlines, inputs->count);
    inputs->outlines = NULL;
    struct stat status;
    if (stat(path, &status))
        kt_error("%s: %s", path, strerror(errno));
    else if (S_ISDIR(status.st_mode))
        add_folder(inputs, path);
    else
        add_file(inputs, path, &status);
}

void kt_inputs_add_named(kt_inputs *inputs, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        kt_inputs_add(inputs, paths[i]);
    if (!count)
        kt_inputs_add(inputs, kt_default_folder());
}

kt_outline *kt_inputs_outlines(kt_inputs *inputs)
{
    if (!inputs->outlines)
        inputs->outlines = kt_outlines_of(inputs->paths, inputs->count);
    return inputs->outlines;
}

void kt_inputs_keep(kt_inputs *inputs, const bool *stays)
{
    kt_outline *outlines = kt_inputs_outlines(inputs);
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (stays[i]) {
            outlines[kept] = outlines[i];
            inputs->paths[kept++] = inputs->paths[i];
            continue;
        }
        uint64_t bytes = outlines[i].bytes;
        inputs->bytes -= bytes <= inputs->bytes ? bytes : 0;
        kt_outline_free(&outlines[i]);
        free(inputs->paths[i]);
    }
    inputs->count = kept;
}

void kt_inputs_free(kt_inputs *inputs)
{
    KT_HASH_FREE(inputs->seen, free);
    kt_outlines_free(inputs->outlines, inputs->count);
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->paths[i]);
    free(inputs->paths);
}
