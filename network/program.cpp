#include "network/program.h"

#include "problem/dynamic.h"

namespace tilewright::network {

bool Program::packs_ahead(const Step &step) const {
    const auto is_constant = [&](const Address &address) {
        return buffers[address.buffer].kind == Buffer::constant && address.offset.is_known();
    };
    const auto varies = [](const ShapeField &field) { return field.slot && field.shapes_weights; };
    return !step.weights.empty() && std::ranges::all_of(step.weights, is_constant) &&
           std::ranges::none_of(shape_fields(step.problem), varies);
}

std::vector<Lifetime> Program::lifetimes() const {
    std::vector<Lifetime> all(buffers.size());
    for (int number = 0; number < std::ssize(steps); ++number) {
        for (const std::vector<Address> *addresses : {&steps[number].weights, &steps[number].tensors}) {
            for (const Address &address : *addresses) {
                const Buffer &buffer = buffers[address.buffer];
                Lifetime &lifetime = all[address.buffer];
                if (buffer.kind == Buffer::workspace) {
                    lifetime = {unknowns.typical(buffer.bytes), lifetime.bytes > 0 ? lifetime.first : number,
                                number};
                }
            }
        }
    }
    return all;
}

// The placer works at the typical sizes. At any other, buffers keep that order: each starts where the highest
// of those below it, and in use with it, ends.
void place_buffers(Program &program) {
    const std::vector<Lifetime> lifetimes = program.lifetimes();
    const std::vector<int64_t> offsets = place(lifetimes);
    std::multimap<int64_t, size_t> from_lowest;
    for (size_t i = 0; i < lifetimes.size(); ++i) {
        if (lifetimes[i].bytes > 0) {
            from_lowest.emplace(offsets[i], i);
        }
    }
    for (auto entry = from_lowest.begin(); entry != from_lowest.end(); ++entry) {
        Buffer &buffer = program.buffers[entry->second];
        for (auto lower = from_lowest.begin(); lower != entry; ++lower) {
            if (lifetimes[lower->second].meets(lifetimes[entry->second])) {
                const Buffer &other = program.buffers[lower->second];
                buffer.offset = greater(buffer.offset, other.offset + other.bytes);
            }
        }
        program.workspace_bytes = greater(program.workspace_bytes, buffer.offset + buffer.bytes);
    }
}

int64_t Program::weight_bytes() const {
    int64_t bytes = 0;
    for (const Array &constant : constants) {
        bytes += std::ssize(constant.bytes());
    }
    return bytes;
}

}  // namespace tilewright::network
