#include "nvtx.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

#include "record/options.h"
#include "record/ranges.h"
#include "record/say.h"
#include "record/utf8.h"

#define VARIABLE "NVTX_INJECTION64_PATH"

enum { MOST_KEPT_BYTES = 16 << 20, MOST_DOMAINS = 256 };

/* NCCL puts a range round each of its calls, which have records of their own. */
static const char muted_domain[] = "NCCL";

typedef char name_buffer[KT_LONGEST_RANGE + 1];

static const char *narrow(const wchar_t *wide, name_buffer text)
{
    size_t length = 0;
    for (; wide && *wide && length + KT_LONGEST_UTF8 <= KT_LONGEST_RANGE; wide++)
        length += kt_put_utf8((uint32_t)*wide, text + length);
    text[length] = 0;
    return text;
}

/* The handle of a registered string, or of a domain, is its text. */
static const char *keep(const char *text)
{
    typedef struct kept {
        struct kept *next; /* so that a job's leak checker finds none */
        char text[];
    } kept;
    static _Atomic(kept *) all;
    static atomic_size_t all_bytes;
    int job_errno = errno;
    size_t length = text ? strnlen(text, KT_LONGEST_RANGE) : 0, bytes = sizeof(kept) + length + 1;
    kept *added = atomic_fetch_add(&all_bytes, bytes) < MOST_KEPT_BYTES ? calloc(1, bytes) : NULL;
    errno = job_errno;
    if (!added)
        return "(too many names)";
    memcpy(added->text, text ? text : "", length);
    added->next = atomic_exchange(&all, added);
    return added->text;
}

static const char *message_of(const nvtxEventAttributes_t *event, name_buffer text)
{
    if (!event || event->size < offsetof(nvtxEventAttributes_t, message) + sizeof event->message)
        return "";
    return event->messageType == NVTX_MESSAGE_TYPE_ASCII     ? event->message.ascii
           : event->messageType == NVTX_MESSAGE_TYPE_UNICODE ? narrow(event->message.unicode, text)
           : event->messageType == NVTX_MESSAGE_TYPE_REGISTERED
               ? (const char *)event->message.registered
               : "";
}

/* The four forms in which NVTX gives a name. */
#define FORMS(type, name, call)                                                          \
    static type name##_ascii(const char *text)                                           \
    {                                                                                    \
        return (type)call(NULL, text);                                                   \
    }                                                                                    \
    static type name##_wide(const wchar_t *wide)                                         \
    {                                                                                    \
        name_buffer text;                                                                \
        return (type)call(NULL, narrow(wide, text));                                     \
    }                                                                                    \
    static type name##_in_domain(const char *domain, const nvtxEventAttributes_t *event) \
    {                                                                                    \
        name_buffer text;                                                                \
        return domain == muted_domain ? 0 : (type)call(domain, message_of(event, text)); \
    }                                                                                    \
    static type name##_event(const nvtxEventAttributes_t *event)                         \
    {                                                                                    \
        return name##_in_domain(NULL, event);                                            \
    }

FORMS(int, push, kt_ranges_push)
FORMS(nvtxRangeId_t, start, kt_ranges_start)
FORMS(int, mark, kt_ranges_mark) /* NVTX ignores what these return */

static int pop_in_domain(const char *domain)
{
    return domain == muted_domain ? 0 : kt_ranges_pop(domain);
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static void end_in_domain(const char *domain, nvtxRangeId_t id)
{
    (void)domain;
    kt_ranges_end(id);
}

static const char *register_ascii(const char *domain, const char *text)
{
    (void)domain;
    return keep(text);
}

static const char *register_wide(const char *domain, const wchar_t *wide)
{
    name_buffer text;
    return register_ascii(domain, narrow(wide, text));
}

/* One name is one domain, whichever library creates it. */
static const char *create_domain(const char *name)
{
    static _Atomic(const char *) domains[MOST_DOMAINS] = {muted_domain};
    for (size_t i = 0; name && i < MOST_DOMAINS; i++) {
        const char *known = domains[i];
        if (!known && atomic_compare_exchange_strong(&domains[i], &known, keep(name)))
            return domains[i];
        if (strncmp(known, name, KT_LONGEST_RANGE) == 0)
            return known;
    }
    return "(other domains)";
}

static const char *create_wide_domain(const wchar_t *wide)
{
    name_buffer text;
    return create_domain(narrow(wide, text));
}

#define CORE(id, function)                                                        \
    {                                                                             \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##id, (NvtxFunctionPointer)(function) \
    }
#define DOMAIN(id, function)                                                              \
    {                                                                                     \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_Domain##id, (NvtxFunctionPointer)(function) \
    }
static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} callbacks[] = {
    CORE(RangePushA, push_ascii),
    CORE(RangePushW, push_wide),
    CORE(RangePushEx, push_event),
    CORE(RangePop, pop),
    CORE(RangeStartA, start_ascii),
    CORE(RangeStartW, start_wide),
    CORE(RangeStartEx, start_event),
    CORE(RangeEnd, kt_ranges_end),
    CORE(MarkA, mark_ascii),
    CORE(MarkW, mark_wide),
    CORE(MarkEx, mark_event),
    DOMAIN(RangePushEx, push_in_domain),
    DOMAIN(RangePop, pop_in_domain),
    DOMAIN(RangeStartEx, start_in_domain),
    DOMAIN(RangeEnd, end_in_domain),
    DOMAIN(MarkEx, mark_in_domain),
    DOMAIN(RegisterStringA, register_ascii),
    DOMAIN(RegisterStringW, register_wide),
    DOMAIN(CreateA, create_domain),
    DOMAIN(CreateW, create_wide_domain),
};

/* Each copy of NVTX in the process calls this once. 0 makes all of that copy's calls do nothing. */
__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of)
{
    const NvtxExportTableCallbacks *tables = table_of(NVTX_ETID_CALLBACKS);
    if (!kt_options_want_nvtx() || !tables || tables->struct_size < sizeof *tables)
        return 0;
    for (size_t i = 0; i < sizeof callbacks / sizeof *callbacks; i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (tables->GetModuleFunctionTable(callbacks[i].module, &table, &size) &&
            callbacks[i].id < size && table[callbacks[i].id])
            *table[callbacks[i].id] = callbacks[i].function;
    }
    return 1;
}

#ifdef NVTX_EXT_PAYLOAD_MODULEID
/* Its name is inside the payload, which we do not read. */
static int push_payload(const char *domain)
{
    return domain == muted_domain ? 0 : kt_ranges_push(domain, "(payload)");
}

/* A range that was begun plainly may be ended with a payload, and would stay open without this. */
__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    if (!kt_options_want_nvtx() || module->moduleId != NVTX_EXT_PAYLOAD_MODULEID ||
        module->compatId >> 8 != NVTX_EXT_PAYLOAD_COMPATID >> 8 || !module->segmentsCount ||
        module->segments->slotCount <= NVTX3EXT_CBID_nvtxRangeEndPayload)
        return 0;
    /* Each ignores the payloads, which are the last arguments. */
    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)push_payload;
    slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop_in_domain;
    slots[NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)end_in_domain;
    return 1;
}
#endif

void kt_nvtx_offer(void)
{
    Dl_info self;
    char path[PATH_MAX];
    if (!kt_options_want_nvtx() || !dladdr((void *)kt_nvtx_offer, &self) ||
        !realpath(self.dli_fname, path))
        return;
    const char *named = getenv(VARIABLE);
    if (!named)
        setenv(VARIABLE, path, 0);
    else if (strcmp(named, path) != 0)
        kt_remark("NVTX ranges are not recorded: " VARIABLE " names another tool");
}
