/* Serves one page at /metrics, through libmicrohttpd. That is found at run time, so that the
 * command also runs where it is not installed. It has no thread: it answers only within
 * kt_http_serve. */
#ifndef KT_TOOLS_HTTP_H
#define KT_TOOLS_HTTP_H

#include <signal.h>
#include <stdint.h>

typedef struct kt_http kt_http;

/* Returns NULL, or why the library cannot be used as text to free. */
char *kt_http_load(void);

/* `address` is [HOST:]PORT, with an IPv6 host in brackets. It says where it listens, or reports an
 * error and returns NULL. */
kt_http *kt_http_open(const char *address);

/* Until the first, the answer is "unavailable". It takes a copy. */
void kt_http_publish(kt_http *http, const char *page);

/* Waits so long at most, with `mask` as the blocked signals, and answers what has come. */
void kt_http_serve(kt_http *http, int64_t wait_ns, const sigset_t *mask);

void kt_http_close(kt_http *http);

#endif
