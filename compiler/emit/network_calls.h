// The C that calls a network's kernels, and that says what they need.
#pragma once

#include "compiler/emit/network.h"
#include "compiler/emit/network_function.h"

namespace tilewright {

// Where a method takes `Formulas`, those work out the call's own sizes. A stage has its own, since its sizes
// change with each band.
class CallWriter {
public:
    static constexpr int64_t starts_offset = network::buffer_alignment;  // The stamp comes first.

    CallWriter(const PlannedNetwork &network, std::span<const std::vector<std::string>> pipelines);

    const PlannedNetwork &network;
    const network::Program &program;
    SizeTable sizes;
    std::map<int, int64_t> kept;  // Where each constant that a call reads lies in the packed weights.
    int64_t kept_end;

    // What the statements of `run` refer to.
    static std::vector<LongFunction::Parameter> run_parameters();

    std::string pointer(const network::Address &address, Formulas &own);
    std::string held_pointers(const std::vector<network::Address> &addresses);  // The list ends with NULL.
    std::string packed_bytes(const network::Call &call, Formulas &own) const;
    std::string packing(const network::Call &call, std::vector<std::string> weights, std::string_view rest,
                        Formulas &own) const;
    std::vector<std::string> run(const network::Call &call, Formulas &own);

    // An expression that gives the status of the call's shape. It needs an array `extents`.
    std::string shape_test(const network::Call &call, Formulas &own) const;

    // Statements that raise `needs->repacked` and `needs->scratch` to what the calls take. For a stage's
    // calls, that is in any band up to the one in `given`.
    std::set<std::string> needs(std::span<const network::Call> calls, Formulas &own, bool are_of_stage);

    // An expression that notes in `fault` why the shape does not work, and gives the status.
    static std::string fault(std::string_view status, std::string_view subject, std::string_view need = "",
                             std::string_view numbers = "0, 0");

    // Adds to a function with the parameters `given`, `extents` and `fault` the tests of those shapes that
    // are known before the call.
    void add_shape_tests(LongFunction &function, std::span<const network::Call> calls);

private:
    void keep_constants(const std::vector<network::Address> &addresses);
    size_t kernel_number(const network::Call &call) const;
    const std::string &kernel_of(const network::Call &call) const {
        return network.kernels[kernel_number(call)].name;
    }
    std::string with_shape(const network::Call &call, const Sizes &fields, std::string_view rest,
                           Formulas &own) const;
    std::vector<std::string> pointers(const std::vector<network::Address> &addresses, Formulas &own);
    std::vector<SizeRange> field_ranges(const network::Call &call, bool is_of_stage) const;
    Size most_packed_bytes(const network::Call &call, const std::vector<SizeRange> &ranges) const;
    void add_finding(std::vector<std::string> &statements, int number, const std::string &pointer);

    std::span<const std::vector<std::string>> pipelines_;
};

// Tells the caller how far a call has come, by a rough estimate of each step's time.
class ProgressWriter {
public:
    static double time_of(const network::Call &call);

    explicit ProgressWriter(double total) : total_(total) {}

    // Moves on by this much time, and gives the share that is then done. It never reaches 1.
    double advance(double time);

    // The same, with a report if that has grown enough since the last.
    void add_report(LongFunction &function, double time);

private:
    double total_, done_ = 0, reported_ = 0;
};

}  // namespace tilewright
