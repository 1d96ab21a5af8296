#include "http.h"

#include "analyze/memory.h"
#include "messages.h"

#ifdef KT_HAVE_MICROHTTPD

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "analyze/now.h"
#include "analyze/saturate.h"

#define LIBRARY "libmicrohttpd.so.12"
#define LOOPBACK "127.0.0.1"

enum { MOST_CONNECTIONS = 64, IDLE_S = 30, MOST_PORT = 65535 };

// clang-format off
#define FUNCTIONS(X) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_run) X(MHD_get_fdset2) X(MHD_get_timeout) \
    X(MHD_create_response_from_buffer) X(MHD_add_response_header) X(MHD_queue_response) \
    X(MHD_destroy_response)
// clang-format on

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define POINTER(name) __typeof__(name) *name;
static struct {
    FUNCTIONS(POINTER)
} library;

#if MHD_VERSION < 0x00097002
typedef int outcome;
#else
typedef enum MHD_Result outcome;
#endif

struct kt_http {
    struct MHD_Daemon *daemon;
    struct MHD_Response *page; /* a connection that still sends an old one keeps it alive */
};

static struct MHD_Response *response_of(const char *text, const char *type)
{
    struct MHD_Response *response =
        library.MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response || library.MHD_add_response_header(response, "Content-Type", type) != MHD_YES)
        xmalloc_failed(strlen(text));
    return response;
}

static outcome refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    struct MHD_Response *response = response_of(why, "text/plain; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        library.MHD_add_response_header(response, "Allow", "GET, HEAD");
    outcome queued = library.MHD_queue_response(connection, status, response);
    library.MHD_destroy_response(response);
    return queued;
}

static outcome answer(void *state, struct MHD_Connection *connection, const char *path,
                      const char *method, const char *version, const char *upload,
                      size_t *upload_bytes, void **request)
{
    (void)version;
    (void)upload;
    kt_http *http = state;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
    /* An answer before the request's end would close the connection. */
    if (!*request || *upload_bytes) {
        *request = http;
        *upload_bytes = 0;
        return MHD_YES;
    }
    if (strcmp(path, "/metrics") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "kerntape's metrics are at /metrics.\n");
    if (!http->page)
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The tapes are being read.\n");
    return library.MHD_queue_response(connection, MHD_HTTP_OK, http->page);
}

static struct addrinfo *look_up(const char *address)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    size_t length = colon ? (size_t)(colon - address) : 0;
    bool bracketed = length > 2 && *address == '[' && colon[-1] == ']';
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > MOST_PORT ||
        (!bracketed && memchr(address, ':', length))) {
        kt_error("bad value \"%s\": --listen takes [HOST:]PORT, such as 9464 or [::1]:9464",
                 address);
        return NULL;
    }
    char *host = !length     ? xstrdup(LOOPBACK)
                 : bracketed ? xstrndup(address + 1, length - 2)
                             : xstrndup(address, length);
    struct addrinfo *found = NULL;
    int error = getaddrinfo(
        host, port, &(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
        &found);
    if (error)
        kt_error("cannot listen on %s: %s", address, gai_strerror(error));
    free(host);
    return error ? NULL : found;
}

static int listen_on(const char *address)
{
    struct addrinfo *found = look_up(address);
    if (!found)
        return -1;
    int descriptor = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(descriptor, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(descriptor, MOST_CONNECTIONS) != 0) {
        kt_error("cannot listen on %s: %s", address, strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        descriptor = -1;
    }
    freeaddrinfo(found);
    return descriptor;
}

static void say_where(int descriptor)
{
    struct sockaddr_storage bound = {0};
    socklen_t bytes = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(descriptor, (struct sockaddr *)&bound, &bytes) == 0 &&
        getnameinfo((struct sockaddr *)&bound, bytes, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        kt_say(bound.ss_family == AF_INET6 ? "serving http://[%s]:%s/metrics"
                                           : "serving http://%s:%s/metrics",
               host, port);
}

char *kt_http_load(void)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) &&(library.name = dlsym(handle, #name))
    return handle FUNCTIONS(FIND) ? NULL : xstrdup(dlerror());
}

kt_http *kt_http_open(const char *address)
{
    char *error = kt_http_load();
    if (error) {
        kt_error("--listen needs " LIBRARY " (libmicrohttpd12): %s; -o FILE works without it",
                 error);
        free(error);
        return NULL;
    }
    int descriptor = listen_on(address);
    if (descriptor < 0)
        return NULL;
    signal(SIGPIPE, SIG_IGN);
    kt_http *http = XCNEW(kt_http);
    http->daemon = library.MHD_start_daemon(
        MHD_NO_FLAG, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, descriptor,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_S, MHD_OPTION_END);
    if (!http->daemon) {
        kt_error("cannot listen on %s: libmicrohttpd did not start", address);
        free(http);
        return NULL;
    }
    say_where(descriptor);
    return http;
}

void kt_http_publish(kt_http *http, const char *page)
{
    if (http->page)
        library.MHD_destroy_response(http->page);
    http->page = response_of(page, "text/plain; version=0.0.4; charset=utf-8");
}

void kt_http_serve(kt_http *http, int64_t wait_ns, const sigset_t *mask)
{
    fd_set reading, writing, failing;
    FD_ZERO(&reading);
    FD_ZERO(&writing);
    FD_ZERO(&failing);
    MHD_socket highest = -1;
    library.MHD_get_fdset2(http->daemon, &reading, &writing, &failing, &highest, FD_SETSIZE);
    MHD_UNSIGNED_LONG_LONG due_ms;
    if (library.MHD_get_timeout(http->daemon, &due_ms) == MHD_YES && due_ms <= IDLE_S * 1000ULL)
        wait_ns = kt_lesser(wait_ns, (int64_t)due_ms * 1000000);
    pselect(highest + 1, &reading, &writing, &failing, KT_WAIT_OF(wait_ns), mask);
    library.MHD_run(http->daemon);
}

void kt_http_close(kt_http *http)
{
    library.MHD_stop_daemon(http->daemon);
    if (http->page)
        library.MHD_destroy_response(http->page);
    free(http);
}

#else

char *kt_http_load(void)
{
    return xstrdup("kerntape was built without libmicrohttpd-dev");
}

kt_http *kt_http_open(const char *address)
{
    kt_error("cannot listen on %s: this kerntape was built without libmicrohttpd; use -o FILE",
             address);
    return NULL;
}

void kt_http_publish(kt_http *http, const char *page)
{
    (void)http;
    (void)page;
}

void kt_http_serve(kt_http *http, int64_t wait_ns, const sigset_t *mask)
{
    (void)http;
    (void)wait_ns;
    (void)mask;
}

void kt_http_close(kt_http *http)
{
    (void)http;
}

#endif
