/* What a Halide pipeline calls when an assertion fails. Halide's own versions print and abort; these return a
 * code. WebAssembly traps on a call through any other prototype, so each spells out what it ignores. */
#include <HalideRuntime.h>

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

typedef const char *text;

#define NO_MEMORY(function)                     \
    int function {                              \
        return halide_error_code_out_of_memory; \
    }
#define FAULT(function)                         \
    int function {                              \
        return halide_error_code_generic_error; \
    }

/* NOLINTBEGIN(misc-unused-parameters) */
NO_MEMORY(halide_error_out_of_memory(void *user))
NO_MEMORY(halide_error_buffer_allocation_too_large(void *user, text a, uint64_t b, uint64_t c))

FAULT(halide_error_access_out_of_bounds(void *user, text a, int b, int c, int d, int e, int f))
FAULT(halide_error_bad_dimensions(void *user, text a, int32_t b, int32_t c))
FAULT(halide_error_bad_extern_fold(void *user, text a, int b, int c, int d, int e, int f))
FAULT(halide_error_bad_fold(void *user, text a, text b, text c))
FAULT(halide_error_bad_type(void *user, text a, uint32_t b, uint32_t c))
FAULT(halide_error_buffer_argument_is_null(void *user, text a))
FAULT(halide_error_buffer_extents_negative(void *user, text a, int b, int c))
FAULT(halide_error_buffer_extents_too_large(void *user, text a, int64_t b, int64_t c))
FAULT(halide_error_constraint_violated(void *user, text a, int b, text c, int d))
FAULT(halide_error_constraints_make_required_region_smaller(void *user, text a, int b, int c, int d, int e,
                                                            int f))
FAULT(halide_error_device_dirty_with_no_device_support(void *user, text a))
FAULT(halide_error_explicit_bounds_too_small(void *user, text a, text b, int c, int d, int e, int f))
FAULT(halide_error_fold_factor_too_small(void *user, text a, text b, int c, text d, int e))
FAULT(halide_error_host_is_null(void *user, text a))
FAULT(halide_error_split_factor_not_positive(void *user, text a, text b, text c, text d, text e, int f))
FAULT(halide_error_storage_bound_too_small(void *user, text a, text b, int c, int d))
FAULT(halide_error_unaligned_host_ptr(void *user, text a, int b))
/* NOLINTEND(misc-unused-parameters) */
