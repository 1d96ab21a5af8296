/* The handlers of calls that end a handle which the recorder may be holding. */
#include "handlers.h"
#include "record/kernels.h"
#include "record/streams.h"
#include "record/teardown.h"

KT_HANDLER(code_unload, HANDLE)
{
    kt_kernels_forget();
    return real(handle);
}

KT_HANDLER(stream_destroy, HANDLE)
{
    kt_streams_forget();
    return real(handle);
}

KT_HANDLER(context_destroy, HANDLE)
{
    kt_teardown teardown;
    kt_teardown_context(&teardown, handle);
    return kt_teardown_end(&teardown, real(handle));
}

KT_HANDLER(green_context_destroy, HANDLE)
{
    kt_teardown teardown;
    kt_teardown_green_context(&teardown, handle);
    return kt_teardown_end(&teardown, real(handle));
}

KT_HANDLER(device_reset, DEVICE)
{
    kt_teardown teardown;
    kt_teardown_device(&teardown, device, true);
    return kt_teardown_end(&teardown, real(device));
}

KT_HANDLER(device_release, DEVICE)
{
    kt_teardown teardown;
    kt_teardown_device(&teardown, device, false);
    return kt_teardown_end(&teardown, real(device));
}
