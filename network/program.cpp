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
    for (size_t number = 0; number < program.call_count(); ++number) {
        const size_t whole = program.calls.size();
        Call &call = number < whole ? program.calls[number] : program.band_calls[number - whole];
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

void Lifetimes::note(const Address &address, size_t first_call, size_t last_call) {
    const size_t index = address.buffer - first_;
    if (index < buffers_.size() && buffers_[index].kind == Buffer::workspace) {
        const auto first = static_cast<int>(first_call);
        Lifetime &lifetime = all[index];
        lifetime = {std::max<int64_t>(unknowns_.typical(buffers_[index].bytes), 1),
                    lifetime.bytes > 0 ? std::min(lifetime.first, first) : first,
                    std::max(lifetime.last, static_cast<int>(last_call))};
    }
}

void Lifetimes::note(const Call &call, size_t first_call, size_t last_call) {
    for (const std::vector<Address> *addresses : {&call.weights, &call.tensors}) {
        for (const Address &address : *addresses) {
            note(address, first_call, last_call);
        }
    }
}

std::vector<Lifetime> Program::lifetimes() const {
    Lifetimes lifetimes(buffers, 0, unknowns);
    for (size_t number = 0; number < calls.size(); ++number) {
        lifetimes.note(calls[number], number, number);
    }
    return lifetimes.all;
}

std::vector<const Route *> Program::routes() const {
    std::vector<const Route *> all = {banded.get(), streamed.get()};
    std::erase(all, nullptr);
    return all;
}

// The placer works at the typical sizes. At any other, buffers keep that order: each starts where the highest
// of those below it, and in use with it, ends.
Sizes place_buffers(std::span<Buffer> buffers, std::span<const Lifetime> lifetimes,
                    const std::vector<std::pair<size_t, size_t>> &runs) {
    const std::vector<int64_t> offsets = place(lifetimes);
    std::multimap<int64_t, size_t> from_lowest;
    for (size_t i = 0; i < lifetimes.size(); ++i) {
        if (lifetimes[i].bytes > 0) {
            from_lowest.emplace(offsets[i], i);
        }
    }
    Skyline skyline;
    for (const auto &[typical_offset, index] : from_lowest) {
        Buffer &buffer = buffers[index];
        buffer.offset = skyline.stack(buffer.bytes, lifetimes[index].first, lifetimes[index].last);
    }
    Sizes heights;
    for (const auto &[first, end] : runs) {
        heights.push_back(skyline.stack(0, static_cast<int>(first), static_cast<int>(end) - 1));
    }
    return heights;
}

int64_t Program::weight_bytes() const {
    int64_t bytes = 0;
    for (const Array &constant : constants) {
        bytes += std::ssize(constant.bytes());
    }
    return bytes;
}

}  // namespace tilewright::network
