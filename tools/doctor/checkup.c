#include "checkup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int kt_memory_file(void)
{
    int low = (int)syscall(SYS_memfd_create, "kerntape-doctor", 0);
    if (low < 0 || low > STDERR_FILENO)
        return low;
    /* We were started without a standard stream, and a child will replace those. */
    int descriptor = fcntl(low, F_DUPFD, STDERR_FILENO + 1);
    close(low);
    return descriptor;
}

kt_checkup *kt_checkup_inherit(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) || status.st_size != sizeof(kt_checkup))
        return NULL;
    void *memory =
        mmap(NULL, sizeof(kt_checkup), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

kt_checkup *kt_checkup_new(void)
{
    int descriptor = kt_memory_file();
    if (descriptor < 0)
        return NULL;
    kt_checkup *checkup =
        ftruncate(descriptor, sizeof *checkup) ? NULL : kt_checkup_inherit(descriptor);
    if (!checkup) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return NULL;
    }
    checkup->descriptor = descriptor;
#define UNKNOWN(name, unit) checkup->vitals.name = -1;
    KT_VITAL_NUMBERS(UNKNOWN)
    return checkup;
}

static kt_diagnosis *make_room(kt_checkup *checkup)
{
    if (checkup->count < KT_MOST_DIAGNOSES)
        return &checkup->diagnoses[checkup->count++];
    /* The check that has said the most gives way first, so that none is left silent. */
    size_t said[KT_CHECK_COUNT] = {0};
    kt_check most = 0;
    kt_diagnosis *all = checkup->diagnoses, *mildest = NULL;
    for (kt_diagnosis *each = all; each < all + KT_MOST_DIAGNOSES; each++)
        if (++said[each->check] > said[most])
            most = each->check;
    for (kt_diagnosis *each = all; each < all + KT_MOST_DIAGNOSES; each++)
        if (each->check == most && (!mildest || each->grade >= mildest->grade))
            mildest = each;
    return mildest;
}

void kt_diagnose(kt_checkup *checkup, kt_check check, kt_grade grade, const char *remedy,
                 const char *format, ...)
{
    kt_diagnosis added = {.check = check, .grade = grade};
    KT_SET_TEXT(added.remedy, remedy ? remedy : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added.finding, sizeof added.finding, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < checkup->count; i++)
        if (checkup->diagnoses[i].check == check &&
            strcmp(checkup->diagnoses[i].finding, added.finding) == 0)
            return;
    *make_room(checkup) = added;
}

kt_grade kt_checkup_worst(const kt_checkup *checkup, kt_check check)
{
    kt_grade worst = KT_GRADE_COUNT;
    for (size_t i = 0; i < checkup->count; i++)
        if (checkup->diagnoses[i].check == check && checkup->diagnoses[i].grade < worst)
            worst = checkup->diagnoses[i].grade;
    return worst;
}

void kt_checkup_free(kt_checkup *checkup)
{
    close(checkup->descriptor);
    munmap(checkup, sizeof *checkup);
}
