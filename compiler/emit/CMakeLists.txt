tilewright_library(emit
    SOURCES halide_objects.cpp header.cpp header_parts.cpp kernel.cpp names.cpp network_calls.cpp network_header.cpp
            network_route.cpp network_rules.cpp network_source.cpp network_stream.cpp scratch_bound.cpp sequential_call.cpp web_interface.cpp wrapper.cpp
    USES tilewright_attention tilewright_network tilewright_schedules tilewright_streaming tilewright_tiling_io tilewright_toolchain)
target_link_libraries(tilewright_emit PRIVATE Halide::Halide)
