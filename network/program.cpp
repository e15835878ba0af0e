#include "network/program.h"

#include "problem/dynamic.h"
#include "problem/text.h"

namespace tilewright::network {
namespace {

// The height of the memory that is taken at each call.
class Skyline {
public:
    // Lays a buffer on top of all that its calls hold, and returns where it starts.
    Size stack(Size bytes, int first, int last) {
        const auto begin = split_at(first);
        const auto end = split_at(last + 1);
        Size start = 0;
        std::set<const Formula *> seen;  // Repeats would only lengthen the formula.
        for (auto run = begin; run != end; ++run) {
            if (run->second.is_known() || seen.insert(run->second.formula()).second) {
                start = greater(start, run->second);
            }
        }
        begin->second = start + bytes;
        heights_.erase(std::next(begin), end);
        return start;
    }

private:
    std::map<int, Size>::iterator split_at(int call) {
        return heights_.emplace(call, std::prev(heights_.upper_bound(call))->second).first;
    }

    std::map<int, Size> heights_ = {{0, 0}};  // Each holds from its call until the next one's.
};

bool can_pack_ahead(const Program &program, const Call &call) {
    const auto is_constant = [&](const Address &address) {
        return program.buffers[address.buffer].kind == Buffer::constant && address.offset.is_known();
    };
    const auto varies = [](const ShapeField &field) { return field.slot && field.shapes_weights; };
    return !call.weights.empty() && std::ranges::all_of(call.weights, is_constant) &&
           std::ranges::none_of(shape_fields(call.problem), varies);
}

}  // namespace

// Calls that have one problem have one kernel, and a problem's text holds the typical sizes that it packs
// for.
void share_packings(Program &program) {
    std::map<std::pair<std::string, Shape>, size_t> packings;
    for (size_t number = 0; number < program.calls.size(); ++number) {
        Call &call = program.calls[number];
        if (!can_pack_ahead(program, call)) {
            continue;
        }
        Shape places;
        for (const auto &[buffer, offset] : call.weights) {
            places.insert(places.end(), {buffer, offset});
        }
        const auto [entry, is_new] = packings.try_emplace({to_text(call.problem), places}, packings.size());
        if (is_new) {
            program.packings.push_back(number);
        }
        call.packing = entry->second;
    }
}

std::vector<Lifetime> Program::lifetimes() const {
    std::vector<Lifetime> all(buffers.size());
    for (int number = 0; number < std::ssize(calls); ++number) {
        for (const std::vector<Address> *addresses : {&calls[number].weights, &calls[number].tensors}) {
            for (const Address &address : *addresses) {
                const Buffer &buffer = buffers[address.buffer];
                Lifetime &lifetime = all[address.buffer];
                if (buffer.kind == Buffer::workspace) {
                    lifetime = {std::max<int64_t>(unknowns.typical(buffer.bytes), 1),
                                lifetime.bytes > 0 ? lifetime.first : number, number};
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
    Skyline skyline;
    for (const auto &[typical_offset, index] : from_lowest) {
        Buffer &buffer = program.buffers[index];
        buffer.offset = skyline.stack(buffer.bytes, lifetimes[index].first, lifetimes[index].last);
    }
    program.workspace_bytes = skyline.stack(0, 0, static_cast<int>(program.calls.size()));
}

int64_t Program::weight_bytes() const {
    int64_t bytes = 0;
    for (const Array &constant : constants) {
        bytes += std::ssize(constant.bytes());
    }
    return bytes;
}

}  // namespace tilewright::network
