#include "harness/check/random_problem.h"
#include "tests/schedules/tiling/ascend_support.h"

namespace tilewright {
namespace {

void expect_vectors(const std::string &file, size_t count, Schedule schedule = Schedule::ascend) {
    const std::vector<nlohmann::json> vectors = read_vectors(file);
    ASSERT_EQ(vectors.size(), count);
    for (const nlohmann::json &vector : vectors) {
        SCOPED_TRACE(vector.dump());
        AscendMachine chip = chip_named(vector["machine"]);
        chip.cores = vector.value("cores", 1);
        PlanOptions options = scheduled_by(schedule);
        if (vector.contains("pad_flag")) {
            options.pad_flag = vector["pad_flag"].get<bool>();
        }
        nlohmann::json fields;
        const std::string refusal =
            refusal_of([&] { fields = chip_plan(vector["problem"], chip, options).fields; });
        if (vector.contains("refused")) {
            EXPECT_TRUE(contains(refusal, "(Ascend rule " + vector["refused"].get<std::string>() + ")"));
            continue;
        }
        ASSERT_EQ(refusal, "accepted");
        EXPECT_EQ(fields.contains("path"), vector["expect"].contains("path"));
        for (const auto &[key, value] : vector["expect"].items()) {
            EXPECT_EQ(fields[key], value) << key;
        }
    }
}

TEST(AscendVectors, Backprop) {
    expect_vectors("grad_input.jsonl", 694);
}

TEST(AscendVectors, ForwardChecks) {
    expect_vectors("conv3d_checks.jsonl", 180);
}

TEST(AscendVectors, Table) {
    expect_vectors("conv2d_tiles.jsonl", 158, Schedule::table);
}

TEST(AscendVectors, PadDispatch) {
    expect_vectors("pad_dispatch.jsonl", 150);
}

// Works the bytes out afresh, from the fields that users see.
void expect_forward_fits(const Convolution &problem, const nlohmann::ordered_json &fields,
                         const AscendMachine &chip) {
    const auto field = [&](const char *key) { return fields.at(key).get<int64_t>(); };
    const auto copies = [&](int bit) { return 1 + (field("pbuffer_flag") >> bit & 1); };
    const int64_t bytes = element_bytes(problem.dtype);
    EXPECT_LE(copies(0) * field("m_l0") * field("k_l0") * bytes, chip.l0a_bytes);
    EXPECT_LE(copies(1) * field("n_l0") * field("k_l0") * bytes, chip.l0b_bytes);
    EXPECT_LE(copies(2) * field("m_l0") * field("n_l0") * 4, chip.l0c_bytes);
    EXPECT_LE(problem.bias == Bias::none ? 0 : field("n_l0") * 4, chip.bias_table_bytes);

    const ConvAxis height = problem.height();
    const int64_t result_rows =
        field("m_al1") / parse_integers(fields.at("output").get<std::string>()).back() + 2;
    const int64_t rows = std::min(height.input, (result_rows - 1) * height.stride + height.window());
    const int64_t channels = field("k_al1") / (height.kernel * problem.width().kernel);
    const int64_t bias = problem.bias == Bias::none     ? 0
                         : field("bias_full_load") == 1 ? 16 * field("cout1")
                                                        : field("n_l0");
    EXPECT_LE(bytes * (copies(3) * rows * problem.width().input * channels +
                       copies(4) * field("n_bl1") * field("k_bl1")) +
                  bias * element_bytes(problem.bias_type()),
              chip.l1_bytes - 256);
    EXPECT_EQ(field("k_al1") % field("k_l0"), 0);
    EXPECT_EQ(field("k_bl1") % field("k_l0"), 0);
    EXPECT_EQ(field("m_al1") % field("m_l0"), 0);
    EXPECT_EQ(field("n_bl1") % field("n_l0"), 0);
    EXPECT_EQ(field("bypass") == 1, field("k_bl1") == 0);
}

TEST(AscendPlans, FitEveryBuffer) {
    AscendMachine small;
    small.l1_bytes = 65536;
    small.l0a_bytes = 8192;
    small.l0b_bytes = 4096;
    small.l0c_bytes = small.backprop_l0c_bytes = 16384;
    small.bias_table_bytes = 128;
    Dice random(4);
    int forward_plans = 0;
    for (int i = 0; i < 6000; ++i) {
        const Problem problem = random_problem(random, {.extent = 600});
        for (const AscendMachine &chip : {AscendMachine{}, small}) {
            SCOPED_TRACE(to_text(problem));
            ascend::ChipPlan plan;
            if (refusal_of([&] {
                    plan = ascend::tile_for_chip(problem, chip, scheduled_by(Schedule::ascend));
                }) != "accepted") {
                continue;
            }
            for (const MemoryUse &use : plan.buffers) {
                ASSERT_LE(use.bytes, use.capacity_bytes) << use.level;
            }
            if (problem->name() == "conv") {
                expect_forward_fits(problem.get<Convolution>(), plan.fields, chip);
                ++forward_plans;
            }
        }
    }
    EXPECT_GT(forward_plans, 1500);
}

TEST(AscendForward, KeepsAsMuchResidentAsFits) {
    const auto both = chip_plan("conv input=1x32x1x16x16 weight=64x32x1x3x3 padding=0,1,1 dtype=f16").fields;
    EXPECT_EQ(both["m_al1"], 256);
    EXPECT_EQ(both["k_al1"], 288);
    EXPECT_EQ(both["k_bl1"], 288);
    EXPECT_EQ(both["iterate_order"], 0);

    const auto input =
        chip_plan("conv input=1x512x1x8x8 weight=2048x512x1x3x3 padding=0,1,1 dtype=f16").fields;
    EXPECT_EQ(input["m_al1"], 64);
    EXPECT_EQ(input["k_al1"], 4608);
    EXPECT_EQ(input["iterate_order"], 1);

    const auto weight =
        chip_plan("conv input=1x64x1x128x128 weight=64x64x1x3x3 padding=0,1,1 dtype=f16").fields;
    EXPECT_EQ(weight["n_bl1"], 64);
    EXPECT_EQ(weight["k_bl1"], 576);
    EXPECT_EQ(weight["iterate_order"], 0);
}

TEST(AscendForward, WeightsThatAreOneBlockBypassL1) {
    const auto fields = chip_plan("conv input=1x16x1x4x4 weight=16x16x1x1x1 dtype=f16").fields;
    EXPECT_EQ(fields["bypass"], 1);
    EXPECT_EQ(fields["pbuffer_flag"],
              0b00100);  // Both operands are whole in L0, and the sums take under half.
}

TEST(AscendTable, ExplicitTilesAreRounded) {
    PlanOptions options = scheduled_by(Schedule::table);
    options.tiles = {6, 20, 33, 17, 1};
    options.bypass = false;
    const std::string layer = "conv input=1x16x20x20 weight=32x16x3x3 dtype=f16";
    const auto fields = chip_plan(layer, {}, options).fields;
    EXPECT_EQ(std::vector<int>({fields["tile_out_h"], fields["tile_co"], fields["tile_m"], fields["tile_k"],
                                fields["tile_n"], fields["bypass"]}),
              std::vector<int>({4, 32, 48, 32, 16, 0}));
    options.tiles[0] = 2;
    EXPECT_TRUE(contains(refusal_of([&] { chip_plan(layer, {}, options); }), "must hold one window"));
}

TEST(AscendPad, DerivesThePadFlag) {
    const auto flag = [](const std::string &keys) {
        return chip_plan("pad_grad " + keys).fields["pad_flag"].get<bool>();
    };
    EXPECT_TRUE(flag("input=1x1x20x20 padding=7,7 mode=reflect"));
    EXPECT_FALSE(flag("input=1x1x20x20 padding=1,8 mode=reflect"));
    EXPECT_TRUE(flag("input=1x1x20x20 padding=0,8 mode=reflect"));
    EXPECT_FALSE(flag("input=1x1x20x20 padding=0,-1:1 mode=reflect"));
    EXPECT_FALSE(flag("input=1x1x20x20x20 padding=0,0,8 mode=reflect"));
    EXPECT_TRUE(flag("input=1x1x20x20 padding=9,9 mode=circular"));
}

}  // namespace
}  // namespace tilewright
