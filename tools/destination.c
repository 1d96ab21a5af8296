#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef KT_HAVE_ZLIB
#include <zlib.h>
#endif

#include "analyze/memory.h"
#include "drafts.h"
#include "messages.h"

enum { BIG_BYTES = 500 * 1000 * 1000, GZIP_PIECE_BYTES = 1 << 20 };

static const char *_Atomic open_draft;

static int make_draft(void *path)
{
    int descriptor = mkostemp(path, O_CLOEXEC);
    open_draft = descriptor < 0 ? NULL : path;
    return descriptor;
}

static void remove_draft(void)
{
    const char *draft = open_draft;
    if (draft)
        unlink(draft);
}

bool kt_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && !strcasecmp(text + length - tail, ending);
}

static ssize_t write_some(kt_destination *own, const char *bytes, size_t count)
{
#ifdef KT_HAVE_ZLIB
    if (own->gzip)
        return gzwrite(own->gzip, bytes,
                       count < GZIP_PIECE_BYTES ? (unsigned)count : GZIP_PIECE_BYTES);
#endif
    return write(own->descriptor, bytes, count);
}

static ssize_t write_all(void *state, const char *bytes, size_t count)
{
    kt_destination *own = state;
    for (size_t done = 0; done < count && !own->error;) {
        errno = 0;
        ssize_t more = write_some(own, bytes + done, count - done);
        if (more > 0)
            done += (size_t)more;
        else
            own->error = errno ? errno : EIO;
    }
    if (own->if_big && own->bytes < BIG_BYTES && own->bytes + count >= BIG_BYTES)
        kt_warn("%s", own->if_big);
    own->bytes += count;
    return own->error ? 0 : (ssize_t)count;
}

static bool is_input(const struct stat *file, const kt_inputs *inputs)
{
    struct stat input;
    for (size_t i = 0; i < inputs->count; i++)
        if (!stat(inputs->paths[i], &input) && input.st_dev == file->st_dev &&
            input.st_ino == file->st_ino)
            return true;
    return false;
}

/* `old` is the file to be replaced, or NULL. */
static int open_draft_for(kt_destination *own, const struct stat *old)
{
    own->path = old ? realpath(own->name, NULL) : xstrdup(own->name); /* a link stays one */
    if (!own->path || (old && access(own->path, W_OK)))
        return -1;
    own->draft =
        xasprintf("%.*s.kerntape-XXXXXX", (int)(lbasename(own->path) - own->path), own->path);
    int descriptor = kt_begin_drafts(make_draft, own->draft, remove_draft);
    if (descriptor < 0)
        return -1;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, old ? old->st_mode & 0777 : 0666 & ~mask);
    return descriptor;
}

/* Returns NULL, or why not. */
static const char *open_named(kt_destination *own, const kt_inputs *inputs)
{
    struct stat old;
    bool exists = !stat(own->name, &old);
    if (exists && is_input(&old, inputs))
        return "it is one of the inputs";
    if (kt_ends_with(own->name, KT_TAPE_ENDING))
        return "that ending is for tapes";
#ifndef KT_HAVE_ZLIB
    if (kt_ends_with(own->name, KT_GZIP_ENDING))
        return "this kerntape was built without zlib; leave out " KT_GZIP_ENDING;
#endif
    own->descriptor = exists && !S_ISREG(old.st_mode) ? open(own->name, O_WRONLY | O_CLOEXEC)
                                                      : open_draft_for(own, exists ? &old : NULL);
    if (own->descriptor < 0)
        return strerror(errno);
#ifdef KT_HAVE_ZLIB
    if (kt_ends_with(own->name, KT_GZIP_ENDING) &&
        !(own->gzip = gzdopen(dup(own->descriptor), "wb3")))
        own->error = errno;
#endif
    return NULL;
}

bool kt_destination_open(kt_destination *own, const char *name, const kt_inputs *inputs)
{
    bool named = name && strcmp(name, "-") != 0;
    *own = (kt_destination){.name = named ? name : "standard output", .descriptor = STDOUT_FILENO};
    const char *refusal = named ? open_named(own, inputs) : NULL;
    if (refusal) {
        kt_error("cannot write to %s: %s", own->name, refusal);
        free(own->path);
        free(own->draft);
        return false;
    }
    own->file = fopencookie(own, "w", (cookie_io_functions_t){.write = write_all});
    if (!own->file)
        xmalloc_failed(sizeof(FILE));
    return true;
}

static void note_failure(kt_destination *own, bool failed)
{
    if (failed && !own->error)
        own->error = errno ? errno : EIO;
}

bool kt_destination_close(kt_destination *own)
{
    note_failure(own, fclose(own->file));
#ifdef KT_HAVE_ZLIB
    note_failure(own, own->gzip && gzclose(own->gzip) != Z_OK);
#endif
    note_failure(own, own->draft && !kt_had_error() && fsync(own->descriptor));
    note_failure(own, own->descriptor != STDOUT_FILENO && close(own->descriptor));
    if (own->draft && !own->error && !kt_had_error())
        note_failure(own, rename(own->draft, own->path));
    if (own->error)
        kt_error("cannot write to %s: %s", own->name, strerror(own->error));
    else if (own->draft && kt_had_error())
        kt_say("%s was not written", own->name);
    if (kt_had_error())
        remove_draft();
    open_draft = NULL;
    free(own->path);
    free(own->draft);
    return !kt_had_error();
}
