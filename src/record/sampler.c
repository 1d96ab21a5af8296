#include "record/sampler.h"

atomic_bool kt_sampler_stopped;
