#include "compiler/toolchain/wasm_code.h"

#include <cstdint>
#include <map>
#include <stdexcept>

namespace tilewright {
namespace {

constexpr char nop = 0x01;

std::string encoded(int64_t number) {
    std::string bytes;
    for (; number >= 0x80; number >>= 7) {
        bytes += static_cast<char>(number | 0x80);
    }
    return bytes + static_cast<char>(number);
}

// Walks through an object's instructions. The numbers are those of WebAssembly's binary format.
class Mender {
public:
    explicit Mender(std::string &object) : object_(object) {}

    // Returns whether multiply-adds are then the only relaxed instructions.
    bool mend() {
        constexpr int code_section = 10;
        while (next_ < object_.size()) {
            const int section = byte();
            const size_t end = end_of_part();
            for (size_t functions = section == code_section ? number() : 0; functions > 0; --functions) {
                function();
            }
            next_ = end;
        }
        return is_sound_;
    }

private:
    int byte() { return static_cast<uint8_t>(object_.at(next_++)); }

    // Each byte has seven bits, and a top one that says whether more follow.
    uint64_t number() {
        uint64_t value = 0;
        for (int shift = 0, last = 0x80; last >= 0x80; shift += 7) {
            last = byte();
            value |= static_cast<uint64_t>(last & 0x7f) << (shift % 64);
        }
        return value;
    }

    void skip_numbers(uint64_t count) {
        for (; count > 0; --count) {
            number();
        }
    }

    size_t end_of_part() {
        const size_t bytes = number();
        return next_ + bytes;
    }

    void function() {
        const size_t end = end_of_part();
        skip_numbers(2 * number());  // Its locals.
        while (next_ < end) {
            fold_offset();
            instruction();
        }
        if (next_ != end) {
            throw std::runtime_error("the compiler wrote WebAssembly that we cannot read");
        }
    }

    // A load adds an offset of its own to its address, which costs an engine nothing. But that sum traps
    // where `i32.add` would wrap, so LLVM leaves most constants to `i32.add`, and a product's loop spends a
    // quarter of its instructions on them. Had the sum wrapped, the load would read below the new offset. So
    // it cannot have, if nothing is kept that low.
    void fold_offset() {
        const size_t start = next_;
        const int64_t constant = byte() == 0x41 ? small_number() : -1;
        if (const size_t load = next_ + 1; constant > 0 && byte() == 0x6a && is_plain_load()) {
            number();  // Its alignment.
            std::string folded = object_.substr(load, next_ - load);
            const int64_t offset = small_number();
            if (offset >= 0 && constant + offset <= lowest_wasm_address) {
                folded += encoded(constant + offset);
                const size_t bytes = next_ - start;
                object_.replace(start, bytes, std::string(bytes - folded.size(), nop) + folded);
            }
        }
        next_ = start;
    }

    // Gives -1 for one that may be negative, or that has the five bytes which the linker fills in.
    int64_t small_number() {
        const size_t start = next_;
        const uint64_t value = number();
        return next_ - start < 5 && (object_[next_ - 1] & 0x40) == 0 ? static_cast<int64_t>(value) : -1;
    }

    // Such a load takes nothing from the stack but its address.
    bool is_plain_load() {
        if (const int code = byte(); code != 0xfd) {
            return code >= 0x28 && code <= 0x35;
        }
        const uint64_t code = number();
        return code <= 0x0a || code == 0x5c || code == 0x5d;
    }

    void instruction() {
        const int code = byte();
        const auto in = [&](int first, int last) { return code >= first && code <= last; };
        if (code == 0xfd) {
            vector_instruction();
        } else if (code == 0xfc) {  // Saturating conversions, and bulk memory.
            const uint64_t kind = number();
            skip_numbers(kind < 8 ? 0 : kind == 8 || kind == 10 ? 2 : 1);
        } else if (code == 0xfe) {  // A fence, or an atomic access.
            skip_numbers(number() == 3 ? 1 : 2);
        } else if (code == 0x0e || code == 0x1c) {  // A table of branches, or a typed selection.
            skip_numbers(number() + (code == 0x0e ? 1 : 0));
        } else if (in(0x43, 0x44)) {  // Floating constants.
            next_ += code == 0x43 ? 4 : 8;
        } else if (code == 0x11 || code == 0x13 || in(0x28, 0x3e)) {  // Indirect calls, loads and stores.
            skip_numbers(2);
        } else if (in(0x02, 0x04) || in(0x0c, 0x0d) || code == 0x10 || code == 0x12 || in(0x20, 0x26) ||
                   in(0x3f, 0x42)) {  // Blocks, branches, calls, variables and integers.
            skip_numbers(1);
        }
    }

    // Relaxed SIMD leaves some results to the engine. That does no harm in a multiply-add, where Halide has
    // marked the sums that may be fused or not. But LLVM has one switch for all of these instructions, and
    // then takes a minimum that may lose a NaN for one that must keep it.
    void vector_instruction() {
        // Without the switch, LLVM would have chosen `pmin` and `pmax` for these, with the same operands.
        static const std::map<uint64_t, std::string_view> exact = {
            {0x10d, "\xea\x01"}, {0x10e, "\xeb\x01"}, {0x10f, "\xf6\x01"}, {0x110, "\xf7\x01"}};
        const uint64_t code = number();
        const auto in = [&](uint64_t first, uint64_t last) { return code >= first && code <= last; };
        if (in(0x00, 0x0b) || in(0x54, 0x5d)) {  // Loads and stores, some of them of one lane.
            skip_numbers(in(0x54, 0x5b) ? 3 : 2);
        } else if (in(0x0c, 0x0d) || in(0x15, 0x22)) {  // Constants, shuffles and single lanes.
            next_ += code <= 0x0d ? 16 : 1;
        } else if (exact.contains(code)) {
            object_.replace(next_ - 2, 2, exact.at(code));
        } else if (code >= 0x100 && !in(0x105, 0x108)) {
            is_sound_ = false;
        }
    }

    std::string &object_;
    size_t next_ = 8;  // The sections follow a magic number and a version.
    bool is_sound_ = true;
};

}  // namespace

std::optional<std::string> mended_wasm(std::string object) {
    return Mender(object).mend() ? std::optional(std::move(object)) : std::nullopt;
}

}  // namespace tilewright
