// Once every stage of a stream is past its first rows, each period of input moves every line on by the same
// number of rows. So feeding the runtime's own scheduler a row at a time, to the end of one such period,
// meets every state that the stream can be in between pushes.
#include <bit>

#include "network/nodes.h"
#include "network/router.h"
#include "problem/formula_walk.h"
#include "problem/shapes.h"

namespace tilewright::network {
namespace {

constexpr int64_t longest_period = 1 << 16;
constexpr int64_t longest_start = 1 << 20;

// A whole number of periods of each quotient within the size.
int64_t period_of(Size size) {
    std::map<const Formula *, int64_t> periods;
    const auto known = [&](Size part) { return part.is_known() ? 1 : periods.at(part.formula()); };
    visit_formulas(
        size, [&](const Formula &formula) { return periods.contains(&formula); },
        [&](const Formula &formula) {
            const auto &[a, b, c] = formula.operands;
            const bool divides = formula.op == Size::Op::divide && b.is_known();
            const int64_t period =
                divides ? saturating_multiply(known(a), b) : std::lcm(std::lcm(known(a), known(b)), known(c));
            periods[&formula] = std::clamp<int64_t>(period, 1, longest_period + 1);
        });
    return known(size);
}

class StreamBounds {
public:
    StreamBounds(Route &route, const Division &division, const Unknowns &unknowns)
        : route_(route),
          tables_(route.tables),
          stream_(route.stream),
          division_(division),
          time_(Unknowns::size(division.time_fields.front())),
          fields_(unknowns.typical_values()),
          rehearsal_(route, unknowns) {
        for (size_t i = 0; i < tables_.numbers.size(); ++i) {
            if (division.depends_on_time(tables_.numbers[i])) {
                stream_.growing_numbers.push_back(i);
                stream_.period =
                    std::min(std::lcm(stream_.period, period_of(tables_.numbers[i])), longest_period + 1);
            }
        }
        // The f32 coordinates of a resize repeat exactly only where its scale is a power of two.
        for (tw_stage &stage : rehearsal_.stages) {
            const auto is_power = [&](tw_number number) {
                return std::has_single_bit(static_cast<uint64_t>(rehearsal_.numbers[number]));
            };
            const bool repeats =
                stage.move.rule == TW_EXACT || (is_power(stage.move.scale) && is_power(stage.move.divisor));
            stage.move.doubt = repeats ? 0 : 2;
        }
    }

    void run() {
        if (stream_.period > longest_period) {
            refuse("it cannot stream: its strides repeat only after more than {} of input", longest_period);
        }
        const int64_t start = feed(false, 0);
        const int64_t steady = round_up(2 * start + 1, stream_.period);
        find_rises(steady);
        feed(true, steady + stream_.period + 1);
        choose_piece();
        for (size_t line = 0; line < tables_.lines.size(); ++line) {
            stream_.capacities.push_back(most_rows(tables_.lines[line].rows, kept_[line]));
        }
        for (size_t stage = 0; stage < tables_.stages.size(); ++stage) {
            stream_.most_source_rows.push_back(most_rows(tables_.stages[stage].move.rows, read_[stage]));
        }
        for (size_t i = 0; i < stream_.outputs.size(); ++i) {
            const tw_number rows = tables_.lines[stream_.output_lines[i]].rows;
            const int64_t common = std::gcd(rises_[rows], stream_.period);
            stream_.outputs[i].rows = rises_[rows] / common;
            stream_.outputs[i].period = stream_.period / common;
            stream_.outputs[i].slack = ceil_div(ahead_[rows] + sent_[i], stream_.period) + 1;
        }
        constexpr int64_t exact_in_f32 = 1 << 23;
        stream_.longest_checked =
            std::max(exact_in_f32 / std::ranges::max(rises_) * stream_.period, steady + stream_.period);
    }

private:
    // The layer that is to blame for one of the numbers of rows.
    [[noreturn]] void refuse_number(size_t number, std::string_view reason) const {
        const auto found = std::ranges::find_if(tables_.stages, [&](const tw_stage &stage) {
            return std::cmp_equal(stage.rows, number) || std::cmp_equal(stage.move.rows, number);
        });
        refuse("it cannot stream: the layer '{}' {}",
               route_.stages.at(found != tables_.stages.end() ? found - tables_.stages.begin() : 0).name,
               reason);
    }

    void set_length(int64_t length) {
        for (const int64_t field : division_.time_fields) {
            fields_[field] = length;
        }
        for (const size_t number : stream_.growing_numbers) {
            const int64_t rows = value_at(tables_.numbers[number], fields_);
            if (length > 1 && rows < rehearsal_.numbers[number] && rehearsal_.numbers[number] > 0) {
                refuse_number(number, "gives less for a longer input");
            }
            rehearsal_.numbers[number] = rows;
        }
    }

    // Feeds it until that length, and until every line has dropped its first row. It returns the length.
    int64_t feed(bool measures, int64_t least_length) {
        tw_slide &slide = rehearsal_.slide;
        const tw_stream stream = {tables_.spans.front(),
                                  stream_.input_lines.data(),
                                  nullptr,
                                  static_cast<int>(stream_.input_lines.size()),
                                  0,
                                  1,
                                  [](void * /*closure*/, int64_t /*length*/, int64_t * /*numbers*/) {}};
        std::ranges::fill(rehearsal_.line_states, tw_line_state{});
        std::ranges::fill(rehearsal_.stage_states, tw_stage_state{});
        tw_start_stream(&slide, &stream);
        for (int64_t length = 0;; ++length) {
            set_length(length);
            tw_aim_stream(&slide, &stream, length == 0 ? 0 : 1, nullptr);
            for (tw_line_state &line : rehearsal_.line_states) {
                line.done = line.target;
            }
            for (tw_stage_state &stage : rehearsal_.stage_states) {
                stage.done = stage.target;
            }
            std::optional<tw_number> waiting;
            for (int line = 0; line < std::ssize(tables_.lines); ++line) {
                rehearsal_.line_states[line].kept = tw_first_needed(&slide, line);
                const bool waits =
                    tables_.lines[line].held == TW_NONE && rehearsal_.line_states[line].kept == 0;
                waiting = waits && !waiting ? tables_.lines[line].rows : waiting;
            }
            if (measures) {
                measure(length);
            }
            if (!waiting && length >= least_length) {
                return length;
            }
            if (waiting && length > longest_start) {
                refuse_number(*waiting, "keeps too much of its input");
            }
        }
    }

    // What a count of rows gains in each period from `steady` on, if the algebra shows that to be a number.
    // It may have to take each length within the period by itself, where the count is the lesser of two
    // quotients.
    std::optional<int64_t> rise_of(Size rows, int64_t steady) const {
        const auto rise_from = [&](Size length, int64_t period) {
            return canonical(division_.at_length(rows, length + period) - division_.at_length(rows, length));
        };
        if (const Size rise = rise_from(time_ + (steady - 1), stream_.period); rise.is_known()) {
            return rise;
        }
        const int64_t period = period_of(rows);
        const Size rise = rise_from(time_ * period + (steady - period), period);
        for (int64_t within = 1; within < period && rise.is_known(); ++within) {
            if (!rise_from(time_ * period + (steady - period + within), period).is_same_as(rise)) {
                return std::nullopt;
            }
        }
        return rise.is_known() ? std::optional<int64_t>(rise * (stream_.period / period)) : std::nullopt;
    }

    void find_rises(int64_t steady) {
        Division others = {{}, {}, natural_order(std::ssize(fields_))};
        std::erase_if(others.time_fields,
                      [&](int64_t field) { return std::ranges::count(division_.time_fields, field) > 0; });
        rises_.resize(tables_.numbers.size());
        for (const size_t number : stream_.growing_numbers) {
            rises_[number] = rise_of(tables_.numbers[number], steady).value_or(0);
            if (rises_[number] < 1 || others.depends_on_time(tables_.numbers[number])) {
                refuse_number(number, "does not grow evenly with its input");
            }
        }
        for (const tw_stage &stage : tables_.stages) {
            if (!keeps_pace(stage)) {
                refuse_number(stage.rows, "does not keep pace with its input");
            }
        }
    }

    // Whether each tensor of a stage rises just as fast as its move and its window use up or make rows.
    bool keeps_pace(const tw_stage &stage) const {
        const tw_move &move = stage.move;
        const bool multiplies = move.rule >= TW_PRODUCT;
        const bool resizes = move.kind >= TW_NEAREST;
        const int64_t made =
            resizes ? rehearsal_.numbers[multiplies ? move.divisor : move.scale] : move.repeats;
        const int64_t used = resizes ? rehearsal_.numbers[multiplies ? move.scale : move.divisor] : move.step;
        const int64_t rise = rises_[stage.rows];
        const int64_t moved = rises_[move.rows];
        const bool spreads = stage.window.kind == TW_SPREADING;
        return (spreads ? rise == moved * stage.window.stride : moved == rise * stage.window.stride) &&
               std::ranges::all_of(std::span(tables_.ports).first(stage.end_port).subspan(stage.first_port),
                                   [&](const tw_port &port) {
                                       const tw_line &line = tables_.lines[port.line];
                                       return line.held != TW_NONE ||
                                              (port.role == TW_SOURCE
                                                   ? rises_[line.rows] * made == moved * used
                                                   : rises_[line.rows] == rise);
                                   });
    }

    // Each measure says how far a count of rows strays from its steady rise, and is multiplied by the period.
    void measure(int64_t length) {
        const auto note_lag = [&](Shape &lags, size_t index, tw_number number, int64_t rows) {
            lags.resize(std::max(lags.size(), index + 1));
            lags[index] = std::max(lags[index], rises_[number] * length - rows * stream_.period);
        };
        ahead_.resize(rises_.size());
        for (const size_t number : stream_.growing_numbers) {
            ahead_[number] = std::max(ahead_[number],
                                      rehearsal_.numbers[number] * stream_.period - rises_[number] * length);
        }
        for (size_t line = 0; line < tables_.lines.size(); ++line) {
            note_lag(kept_, line, tables_.lines[line].rows, rehearsal_.line_states[line].kept);
        }
        for (int stage = 0; stage < std::ssize(tables_.stages); ++stage) {
            note_lag(read_, stage, tables_.stages[stage].move.rows,
                     tw_last_band(&rehearsal_.slide, stage).source.first);
        }
        for (size_t i = 0; i < stream_.outputs.size(); ++i) {
            const int line = stream_.output_lines[i];
            const int64_t done = rehearsal_.line_states[line].done;
            note_lag(sent_, i, tables_.lines[line].rows, done);
            int64_t &delay = stream_.outputs[i].delay;
            delay = std::max(delay, length > 0 ? rehearsal_.numbers[tables_.lines[line].rows] - done : 0);
        }
    }

    // A piece is long enough to repay each kernel's call, and its tensors stay within the caches.
    void choose_piece() {
        constexpr int64_t ample_rows = 1024;
        constexpr int64_t most_bytes = 1 << 20;
        const auto is_too_long = [&](int64_t piece) {
            bool is_ample = true;
            for (const tw_line &line : tables_.lines) {
                const int64_t rows = rises_[line.rows] * piece / stream_.period;
                if (saturating_product({rows, rehearsal_.numbers[line.planes],
                                        rehearsal_.numbers[line.row_bytes]}) > most_bytes) {
                    return true;
                }
                is_ample &= line.held != TW_NONE || rows > ample_rows;
            }
            return is_ample;
        };
        while (!is_too_long(2 * stream_.piece_rows)) {
            stream_.piece_rows *= 2;
        }
    }

    // From the first row that is needed before a piece, to the last that there can be after it.
    int64_t most_rows(tw_number number, int64_t lag) const {
        return ceil_div(rises_[number] * stream_.piece_rows + ahead_[number] + lag, stream_.period);
    }

    const Route &route_;
    const Route::Tables &tables_;
    Stream &stream_;
    const Division &division_;
    Size time_;
    Shape fields_;
    Rehearsal rehearsal_;
    Shape rises_, ahead_;       // Of each number. A rise is that in one period.
    Shape kept_, read_, sent_;  // The lags of each line, of each stage's source, and of each output.
};

}  // namespace

void bound_stream(Route &route, const Division &division, const Unknowns &unknowns) {
    StreamBounds(route, division, unknowns).run();
}

}  // namespace tilewright::network
