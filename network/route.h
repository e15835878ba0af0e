// A way to run a network in which some of its tensors are never whole: in bands, or as a stream. It has the
// tables of runtime/lines.h, and says which calls belong to each stage.
#pragma once

#include "network/program.h"
#include "runtime/bands.h"
#include "runtime/streams.h"

namespace tilewright::network {

// Calls are numbered as in the program's `band_calls`. In their sizes, the unknowns of `for_band` stand for
// the band.
struct Stage {
    std::string name;
    size_t first_call = 0, end_call = 0;
    Size own_bytes = 0;  // For the tensors that none but its own calls use.
    int64_t planned_rows = 1;
    int64_t axis = 0;  // That of its first layer's result.
};

struct Span {
    size_t first_call = 0, end_call = 0;
    std::vector<Address> held;  // The whole tensors that it reads or writes by rows.
};

// For each `period` of input it gets `rows` more. It lags behind the whole network's by at most `delay`, and
// a push gives at most `slack` more than its share.
struct StreamOutput {
    int64_t axis = 0, delay = 0, rows = 1, period = 1, slack = 0;
};

struct Stream {
    Shape time_fields;
    std::vector<std::optional<int64_t>> input_axes;  // A fixed input has none.
    std::vector<StreamOutput> outputs;
    std::vector<int> input_lines, output_lines;

    std::vector<size_t> growing_numbers;  // Those of the tables that depend on time.
    int64_t piece_rows = 1;
    Shape capacities, most_source_rows;  // Of each line, and of each stage.

    // No tensor of a stream this long meets a limit, and after that the rules on its length repeat.
    int64_t longest_checked = 0, period = 1;
};

struct Route {
    size_t first_call = 0, end_call = 0;  // Those that are in no span run whole.
    std::vector<Span> spans;
    std::vector<Stage> stages;
    Size held_bytes = 0;  // For the tensors that are in no line.

    struct Tables {
        Sizes numbers;
        std::vector<tw_line> lines;
        std::vector<tw_port> ports;
        std::vector<tw_stage> stages;
        std::vector<tw_span> spans;
    } tables;

    Stream stream;  // It is blank in a route for bands.

    bool is_stream() const { return !stream.time_fields.empty(); }
};

// The runtime's own view of a route, at the typical sizes. It runs no kernel.
class Rehearsal {
public:
    Rehearsal(const Route &route, const Unknowns &unknowns);
    Rehearsal(const Rehearsal &) = delete;
    Rehearsal &operator=(const Rehearsal &) = delete;

    // Returns what the workspace's tensors then take.
    int64_t choose_bands(const Cutting &cutting);

    Shape numbers;
    std::vector<tw_stage> stages;
    std::vector<tw_line_state> line_states;
    std::vector<tw_stage_state> stage_states;
    tw_slide slide = {};

private:
    const Route &route_;
    Shape fields_;
};

// These say what the library does at the typical sizes.
bool is_banded(const Program &program);
int64_t tensor_bytes_of(const Program &program);

struct SpanSummary {
    size_t first_call = 0, end_call = 0;
    int64_t rows = 0, band_rows = 0;  // Of its tallest tensor.
    int64_t bytes = 0;                // With all that is held meanwhile.
};
std::vector<SpanSummary> spans_of(const Program &program);

// The layer that does most to set the least memory that the network needs, at its typical sizes.
std::string hungriest_layer(const Program &program);

}  // namespace tilewright::network
