tilewright_library(network
    SOURCES array.cpp chains.cpp find_attention.cpp fold.cpp fuse_inputs.cpp fuse_results.cpp graph.cpp kernel_nodes.cpp
            cuts.cpp division.cpp find_integers.cpp keep_bytes.cpp quantisers.cpp
            layouts.cpp lowering.cpp nodes.cpp norms.cpp passes.cpp placer.cpp polynomial.cpp printer.cpp
            problem_line.cpp products.cpp program.cpp reader.cpp recognise.cpp safetensors.cpp simplify.cpp
            sized_problem.cpp streaming_calls.cpp unknowns.cpp view.cpp
            route.cpp router.cpp stream_bounds.cpp ways.cpp
    USES tilewright_problem tilewright_runtime)
tilewright_optimise(array.cpp)
