/* What a Halide pipeline calls when an assertion fails. Halide's own versions print and abort; these return a
 * code. They ignore their arguments, so this file must not see Halide's prototypes. */

enum { OUT_OF_MEMORY = -11, FAILED_ASSERTION = -1 }; /* From halide_error_code_t. */

int halide_error_out_of_memory(void) {
    return OUT_OF_MEMORY;
}

int halide_error_buffer_allocation_too_large(void) {
    return OUT_OF_MEMORY;
}

int tw_failed_assertion(void) {
    return FAILED_ASSERTION;
}

#define ASSERTION(name) int halide_error_##name(void) __attribute__((alias("tw_failed_assertion")))

ASSERTION(access_out_of_bounds);
ASSERTION(bad_dimensions);
ASSERTION(bad_extern_fold);
ASSERTION(bad_fold);
ASSERTION(bad_type);
ASSERTION(buffer_argument_is_null);
ASSERTION(buffer_extents_negative);
ASSERTION(buffer_extents_too_large);
ASSERTION(constraint_violated);
ASSERTION(constraints_make_required_region_smaller);
ASSERTION(device_dirty_with_no_device_support);
ASSERTION(explicit_bounds_too_small);
ASSERTION(fold_factor_too_small);
ASSERTION(host_is_null);
ASSERTION(split_factor_not_positive);
ASSERTION(storage_bound_too_small);
ASSERTION(unaligned_host_ptr);
