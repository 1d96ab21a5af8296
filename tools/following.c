#include "following.h"

#include "messages.h"

#define DEFAULT_STALL_NS 10000000000

void kt_following_open(kt_following *following, const kt_request *request, kt_live_options options)
{
    options.filter = &request->filter;
    options.host = request->host;
    options.stall_ns = request->stall_ns ? request->stall_ns : DEFAULT_STALL_NS;
    *following = (kt_following){request, .follower = kt_follower_new(&options)};
}

static void add_trouble(void *state, const char *message)
{
    kt_following *following = state;
    KT_RESERVE(following->troubles, following->trouble_capacity, following->trouble_count + 1);
    following->troubles[following->trouble_count++] = xstrdup(message);
}

static void forget(kt_following *following)
{
    while (following->trouble_count)
        free(following->troubles[--following->trouble_count]);
    kt_inputs_free(&following->inputs);
    following->inputs = (kt_inputs){.may_be_empty = true};
    following->view = NULL;
}

bool kt_following_update(kt_following *following)
{
    const kt_request *request = following->request;
    kt_inputs *inputs = &following->inputs;
    forget(following);
    kt_divert_errors(add_trouble, following);
    kt_inputs_add_named(inputs, request->operands, request->operand_count);
    kt_divert_errors(NULL, NULL);
    const kt_live_view *view =
        kt_follower_update(following->follower, inputs->paths, inputs->count);
    for (size_t i = 0; view && i < view->error_count; i++)
        add_trouble(following, view->errors[i]);
    following->view = view;
    return view != NULL;
}

void kt_following_complain(const kt_following *following)
{
    for (size_t i = 0; i < following->trouble_count; i++)
        kt_error("%s", following->troubles[i]);
}

void kt_following_close(kt_following *following)
{
    forget(following);
    free(following->troubles);
    kt_follower_free(following->follower);
}
