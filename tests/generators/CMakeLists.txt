# Each of these is made as a Halide user would make it. registered_test.cpp holds it to the problem of the same keys.
add_halide_runtime(registered_runtime)
set(registered_table "")
set(registered_headers "")
function(add_registered_case name op)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "KEYS;PARAMS;WITH")
    add_halide_library(${name} FROM Tilewright::generators GENERATOR ${op} USE_RUNTIME registered_runtime
                       PARAMS ${arg_KEYS} ${arg_PARAMS} ${arg_WITH})
    target_link_libraries(tilewright_definition_tests PRIVATE ${name})
    list(JOIN arg_KEYS " " keys)
    set(registered_table "${registered_table}{\"${name}\", \"${op} ${keys}\", ${name}_argv}, " PARENT_SCOPE)
    set(registered_headers "${registered_headers}#include \"${name}.h\"\n" PARENT_SCOPE)
endfunction()

tilewright_tests(tilewright_definition_tests definitions_test.cpp registered_test.cpp)
target_link_libraries(tilewright_definition_tests PRIVATE tilewright_measure)
target_include_directories(tilewright_definition_tests SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(tilewright_definition_tests PRIVATE
    TILEWRIGHT_GENERATORS="$<TARGET_FILE:Tilewright::generators>")

set(any_cpu cmake)
if(Halide_CMAKE_TARGET MATCHES "^x86-64")
    list(PREPEND any_cpu cmake-sse41-avx-avx2-f16c-fma)
endif()
add_registered_case(on_targets conv WITH TARGETS ${any_cpu}
    KEYS input=2x8x7x9 weight=16x8x3x3 padding=1 bias=f32 dtype=f16 activation=relu6 layout=channels_last)
add_registered_case(by_table conv KEYS input=1x32x12x12 weight=32x32x3x3 dtype=f16 layout=ascend PARAMS schedule=table)
add_registered_case(by_ascend conv_grad_input KEYS input=1x48x13x13 weight=40x48x3x3 stride=2 PARAMS schedule=ascend)
add_registered_case(autoscheduled conv_transpose KEYS input=1x22x3 weight=22x19x2 stride=5 dilation=2 groups=2 bias=true
    WITH AUTOSCHEDULER Halide::Mullapudi2016)
add_registered_case(two_outputs conv_grad_weight KEYS input=2x3x6x5 weight=4x3x2x2 bias=true dtype=bf16)
add_registered_case(any_size conv_grad_input KEYS input=?x4x?9x?10 weight=?6x4x3x3 stride=2 padding=1)
add_registered_case(with_steps conv
    KEYS input=2x4x5x6 weight=8x4x3x3 bias=true "input_steps=mul(channel),relu" upsample=2 "steps=add(full),tanh" layout=channels_last)
add_registered_case(of_bytes conv
    KEYS input=1x4x5x6 weight=8x4x3x3 padding=1 bias=true dtype=u8 input_zero_point=scalar weight_zero_point=-3
         "steps=mul(channel),round" output_dtype=i8)
add_registered_case(filled pad KEYS input=3x5x11 padding=1,2:-1 value=1.5 dtype=bf16)
add_registered_case(folded pad_grad KEYS input=2x7x9 padding=2,3 mode=reflect)
file(CONFIGURE OUTPUT registered_cases.h CONTENT "${registered_headers}#define REGISTERED_CASES ${registered_table}\n")

# The problems of the plain schedule's list, in their tuned forms.
tilewright_add_kernels(tuned_twins LIST ../kernels/plain.txt SHARED)
add_dependencies(tilewright_definition_tests tuned_twins plain_kernels)
gtest_discover_tests(tilewright_definition_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)

# The linters need the headers that these tests include.
add_dependencies(generated_headers on_targets by_table by_ascend autoscheduled two_outputs any_size with_steps of_bytes filled folded)
add_subdirectory(example EXCLUDE_FROM_ALL)
