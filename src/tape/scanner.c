#include "tape/scanner.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "tape/marker.h"

enum { READ_BYTES = 1 << 16, FOREIGN_AFTER_BYTES = 32 << 20 };

bool kt_scanner_open(kt_scanner *scanner, const char *path, bool fleeting)
{
    *scanner = (kt_scanner){.path = strdup(path), .fd = -1};
    if (!scanner->path || (scanner->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0 ||
        fstat(scanner->fd, &scanner->status) != 0)
        return false;
    if (fleeting && S_ISREG(scanner->status.st_mode)) {
        close(scanner->fd);
        scanner->fd = -1;
    }
    return true;
}

void kt_scanner_rewind(kt_scanner *scanner, uint64_t offset)
{
    ZSTD_freeDCtx(scanner->zstd);
    kt_bytes_free(&scanner->window);
    scanner->zstd = NULL;
    scanner->window = (kt_bytes){0};
    scanner->at = 0;
    scanner->at_end = false;
    scanner->offset = offset;
}

void kt_scanner_close(kt_scanner *scanner)
{
    if (scanner->fd >= 0)
        close(scanner->fd);
    kt_scanner_rewind(scanner, 0);
    free(scanner->path);
}

static size_t ahead(const kt_scanner *scanner)
{
    return scanner->window.size - scanner->at;
}

static void advance(kt_scanner *scanner, size_t bytes)
{
    scanner->at += bytes;
    scanner->offset += bytes;
}

static ssize_t read_on(kt_scanner *scanner, uint8_t *to)
{
    off_t from = (off_t)(scanner->offset + ahead(scanner));
    if (!S_ISREG(scanner->status.st_mode))
        return read(scanner->fd, to, READ_BYTES);
    if (scanner->fd >= 0)
        return pread(scanner->fd, to, READ_BYTES, from);
    int fd = open(scanner->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno != ENOENT)
        return -1;
    struct stat now;
    scanner->gone |= fd < 0 || fstat(fd, &now) != 0 || now.st_ino != scanner->status.st_ino ||
                     now.st_size < (off_t)scanner->offset;
    ssize_t got = scanner->gone ? 0 : pread(fd, to, READ_BYTES, from);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return got;
}

/* Reads until `wanted` bytes lie ahead or the file ends. False on an error. */
static bool fill(kt_scanner *scanner, size_t wanted)
{
    kt_bytes *window = &scanner->window;
    if (ahead(scanner) >= wanted || scanner->at_end)
        return true;
    /* Waiting until half is spent keeps the copying linear in the file's size. */
    if (scanner->at > window->size / 2) {
        window->size = ahead(scanner);
        memmove(window->data, window->data + scanner->at, window->size);
        scanner->at = 0;
    }
    while (ahead(scanner) < wanted && !scanner->at_end) {
        if (!kt_bytes_reserve(window, READ_BYTES))
            return false;
        ssize_t got = read_on(scanner, window->data + window->size);
        if (got < 0 && errno != EINTR)
            return false;
        window->size += got > 0 ? (size_t)got : 0;
        scanner->at_end = got == 0;
    }
    return true;
}

static void skip_to_next_tag(kt_scanner *scanner)
{
    const uint8_t *here = scanner->window.data + scanner->at;
    const uint8_t *tag = memmem(here + 1, ahead(scanner) - 1, KT_MARKER_TAG, KT_MARKER_TAG_BYTES);
    /* A tag may straddle the window's end. */
    advance(scanner, tag ? (size_t)(tag - here) : ahead(scanner) - (KT_MARKER_TAG_BYTES - 1));
}

/* KT_SCAN_END here means that the frame is damaged. */
static kt_scan decompress(kt_scanner *scanner, size_t frame_bytes, kt_bytes *content)
{
    enum { DESCRIPTOR_AT = 4, CHECKSUM_FLAG = 4 }; /* in a zstd frame's header */
    if (frame_bytes <= DESCRIPTOR_AT || frame_bytes > KT_MAX_FRAME_BYTES)
        return KT_SCAN_END;
    if (!fill(scanner, sizeof(kt_marker) + frame_bytes))
        return KT_SCAN_FAILED;
    if (ahead(scanner) < sizeof(kt_marker) + frame_bytes)
        return KT_SCAN_END;
    const uint8_t *frame = scanner->window.data + scanner->at + sizeof(kt_marker);
    unsigned long long size = ZSTD_getFrameContentSize(frame, frame_bytes);
    if (size > KT_MAX_FRAME_BYTES || !(frame[DESCRIPTOR_AT] & CHECKSUM_FLAG))
        return KT_SCAN_END;
    content->size = 0;
    errno = ENOMEM;
    if ((!scanner->zstd && !(scanner->zstd = ZSTD_createDCtx())) ||
        !kt_bytes_reserve(content, size))
        return KT_SCAN_FAILED;
    if (ZSTD_decompressDCtx(scanner->zstd, content->data, size, frame, frame_bytes) != size)
        return KT_SCAN_END;
    content->size = size;
    return KT_SCAN_FRAME;
}

/* Less than a marker is left. A file that is just the start of one is a tape that was cut. */
static kt_scan finish(kt_scanner *scanner)
{
    size_t left = ahead(scanner);
    if (scanner->offset == 0 &&
        memcmp(scanner->window.data, KT_MARKER_TAG,
               left < KT_MARKER_TAG_BYTES ? left : KT_MARKER_TAG_BYTES) == 0)
        scanner->recognised = true;
    advance(scanner, left);
    return scanner->recognised ? KT_SCAN_END : KT_SCAN_FOREIGN;
}

/* A compressor stores what it cannot shrink, so some of a tape's frames would show through. A tape
 * that has lost its first marker begins as zstd's files do, so there the name decides. */
static bool is_packed(const kt_scanner *scanner)
{
    /* Of gzip, zip, xz, 7-Zip and LZ4. */
    static const char *const starts[] = {"\x1f\x8b\x08", "PK\3\4", "\3757zXZ", "7z\xbc\xaf",
                                         "\x04\x22\x4d\x18"};
    const uint8_t *head = scanner->window.data;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (memcmp(head, starts[i], strlen(starts[i])) == 0)
            return true;
    return memcmp(head, "\x28\xb5\x2f\xfd", 4) == 0 && !fnmatch("*zst", scanner->path, 0);
}

kt_scan kt_scanner_next(kt_scanner *scanner, kt_bytes *content)
{
    for (;; skip_to_next_tag(scanner)) {
        kt_marker marker;
        if (!fill(scanner, sizeof marker))
            return KT_SCAN_FAILED;
        if (ahead(scanner) < sizeof marker)
            return finish(scanner);
        if (!scanner->recognised &&
            (scanner->offset ? scanner->offset > FOREIGN_AFTER_BYTES : is_packed(scanner)))
            return KT_SCAN_FOREIGN;
        memcpy(&marker, scanner->window.data + scanner->at, sizeof marker);
        if (!kt_marker_is_intact(&marker))
            continue;
        scanner->recognised = true;
        scanner->version = marker.version;
        if (marker.version > KT_FORMAT_VERSION)
            return KT_SCAN_NEWER;
        kt_scan outcome = decompress(scanner, marker.frame_bytes, content);
        if (outcome == KT_SCAN_END)
            continue;
        scanner->frame_offset = scanner->offset;
        if (outcome == KT_SCAN_FRAME)
            advance(scanner, sizeof marker + marker.frame_bytes);
        return outcome;
    }
}
