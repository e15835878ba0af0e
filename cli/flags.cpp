// The verbs' flags and help.
#include <CLI/CLI.hpp>

#include "cli/verbs.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

constexpr const char *problem_help =
    R"(A problem is OP key=value ..., with PyTorch's names. Shapes are channels-first in every layout.

  conv                   input=NxCx[Dx][Hx]W  weight=CoutxCin/groupsx...
  conv_grad_input, conv_grad_weight  the keys of the conv that they differentiate
  conv_transpose         input=NxCinx...      weight=CinxCout/groupsx...  output_padding=0
      stride=1  dilation=1  padding=0|begin:end|same|valid  (one value, or one per axis)
      groups=1  bias=false|true|f32  math=fast|strict|hf32
      output_layout=channels_first|channels_last  (if it is not the input's)
      padding_mode=zeros|reflect|replicate|circular  (not for conv_transpose)
      activation=none|relu|relu6|leaky_relu:SLOPE|silu  (not for a gradient)
      steps=  input_steps=  upsample=  moments=  (what it fuses; see docs/problems.md)
      dtype=u8|i8  weight_dtype=  input_zero_point=  weight_zero_point=  weight_range=  (see docs/integers.md)
  pad, pad_grad          input=UNPADDED_SHAPE  padding=(one entry per trailing axis)
      mode=constant|reflect|replicate|circular|symmetric  value=0
  attention  input=SHAPE key=SHAPE value=SHAPE ...; see docs/attention.md
  elementwise, reduce, max_pool, avg_pool  input=SHAPE ...; see docs/streaming.md
  take, put, top_k, nonzero, suppress, range, cumsum, random  input=SHAPE ...; see docs/indexing.md
  rnn, gru, lstm, grid_sample, resample  input=SHAPE ...; see docs/layers.md
  every op               dtype=f32|f16|bf16  layout=channels_first|channels_last, or for a convolution ascend

A ? in place of a number leaves it to run time, and ?56 also gives its typical value.
A list file holds one 'name: problem' a line, with # comments.
Exit status: 0 success, 1 a failed check or a fault, 2 refused input.
)";

bool truth(std::string_view word, std::string_view what) {
    constexpr auto words =
        std::to_array<Spelling<bool>>({{"true", true}, {"1", true}, {"false", false}, {"0", false}});
    return value_for(word, words, what);
}

constexpr const char *schedule_help =
    "cpu, direct, winograd, dot, depthwise, ascend, table, tuned, plain, plain:ascend, plain:table, naive, "
    "adams2019, "
    "mullapudi2016 or FILE.json";

CLI::Validator from_one_to(int64_t most) {
    return CLI::Range(int64_t{1}, most).description("");
}

CLI::Option *add_seconds(CLI::App &verb, const std::string &name, double &seconds, const std::string &help) {
    const auto check = [](std::string &text) {
        text.resize(text.size() - (text.ends_with('s') ? 1 : 0));
        const double value = std::strtod(text.c_str(), nullptr);
        return value > 0 && value <= 1e6 ? "" : "must be a positive number of seconds";
    };
    return verb.add_option(name, seconds, help)
        ->type_name("SECONDS")
        ->capture_default_str()
        ->transform(CLI::Validator(check, ""));
}

CLI::Option *add_file(CLI::App &verb, const std::string &name, std::string &file, const std::string &help) {
    return verb.add_option(name, file, help)->type_name("FILE");
}

CLI::Option *add_words(CLI::App &verb, const std::string &name, std::vector<std::string> &words,
                       const std::string &help) {
    return verb.add_option(name, words, help)->type_name("A,B")->delimiter(',')->allow_extra_args(false);
}

void add_cores_flag(CLI::App &verb, Request &request) {
    verb.add_option("--cores,--threads", request.cores,
                    "Plan for this many; by default the host's, or one of a chip's")
        ->type_name("N")
        ->check(from_one_to(most_cores));
}

int64_t memory_limit(const std::string &text) {
    constexpr auto units = std::to_array<Spelling<int64_t>>(
        {{"", 1}, {"b", 1}, {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}});
    const std::string plain = lowercase(text);
    if (plain == "none") {
        return network::Cutting::no_limit;
    }
    const size_t digits = std::min(plain.find_first_not_of("0123456789"), plain.size());
    const auto *unit =
        std::ranges::find(units, trimmed(std::string_view(plain).substr(digits)), &Spelling<int64_t>::word);
    constexpr size_t most_digits = 18;
    if (digits == 0 || digits > most_digits || unit == units.end()) {
        refuse("--memory {}: must be a whole number of bytes, KiB, MiB or GiB, as in 64MiB, or none",
               excerpt(text));
    }
    return std::min(saturating_multiply(std::stoll(plain), unit->value), largest_number);
}

// `run` has an --input of its own, which takes both files and shapes.
void add_model_flags(CLI::App &verb, Request &request) {
    CLI::Option *model =
        add_file(verb, "--model", request.model.file, "Take a whole network: an ONNX or a network file")
            ->group("Networks")
            ->excludes("problem", "--list", "--problem-file");
    const auto for_model = [&](CLI::Option *option, const std::string &type) {
        option->type_name(type)->needs(model)->allow_extra_args(false)->group("Networks");
    };
    if (verb.get_name() != "run") {
        for_model(verb.add_option("--input", request.model.shapes,
                                  "An input's shape, as in x=1x3x224x224 or x=?x3x?x?"),
                  "NAME=SHAPE");
    }
    for_model(verb.add_option("--constant", request.model.constants,
                              "Pin an input to a value, as in rate=16000 or scales=0.5,1,0.8"),
              "NAME=VALUE");
    for_model(add_words(verb, "--from", request.model.starts, "Start the network at these tensors"), "A,B");
    for_model(add_words(verb, "--to", request.model.ends, "End it at these"), "A,B");
    for_model(verb.add_option("--dtype", request.dtype, "f32, f16 or bf16 inside; by default the model's"),
              "TYPE");
    for_model(verb.add_option("--math", request.math, "fast, the default, strict or hf32"), "MATH");
    network::Cutting &cutting = request.model.cutting;
    for_model(verb.add_option_function<std::string>(
                  "--memory", [&](const std::string &text) { cutting.memory = memory_limit(text); },
                  "Run in bands where the tensors would take more; 256MiB by default, or none"),
              "BYTES");
    for_model(verb.add_flag("--stream", cutting.streams, "Also take the input in pieces along time"), "");
}

CLI::App &add_verb(CLI::App &app, const std::string &name, const std::string &summary,
                   const std::string &example, Request &request) {
    CLI::App &verb = *app.add_subcommand(name, summary);
    verb.footer(fmt::format("Example:\n  tilewright {} {}\n\n{}", name, example, problem_help));
    verb.add_option("problem", request.problem_words, "The problem, described below")->type_name("");
    CLI::Option *list = add_file(verb, "-l,--list", request.list_file, "Take every problem of a list file");
    add_words(verb, "--only", request.only, "Of those, take only the ones with these names")->needs(list);
    add_file(verb, "--problem-file", request.problem_file, "Take the one problem that a file holds");
    add_cores_flag(verb, request);
    add_model_flags(verb, request);
    return verb;
}

void add_ascend_flags(CLI::App &verb, Request &request) {
    const auto ascend = [](CLI::Option *option, const std::string &type) {
        return option->type_name(type)->group("Ascend");
    };
    const auto add_truth = [&](const std::string &name, auto &value, const std::string &help) {
        const auto set = [&value, name](const std::string &word) { value = truth(word, name + " value"); };
        ascend(verb.add_option_function<std::string>(name, set, help), "BOOL");
    };
    ascend(verb.add_option("--tiles", request.tiles, "Explicit tiles, in place of the table's"),
           "h,co,m,k,n[,w]");
    const auto set_bypass = [&request](const std::string &word) {
        request.bypass = word.empty() || truth(word, "--bypass value");
    };
    ascend(verb.add_option_function<std::string>("--bypass", set_bypass,
                                                 "Whether a table plan's weights skip L1"),
           "[BOOL]")
        ->expected(0, 1);
    add_truth("--pad-flag", request.pad_flag, "Whether the pads suit the AI core; derived by default");
    ascend(verb.add_option("--paddings", request.paddings,
                           "In place of 'padding': two values an axis, outermost first"),
           "LIST");
    add_truth("--paddings-contiguous", request.paddings_contiguous,
              "If false, all the begins come before all the ends");
}

void add_tuning_flag(CLI::App &verb, Request &request) {
    add_file(verb, "--tuning", request.tuning_file, "Use the plans that tune recorded here");
}

void add_planning_flags(CLI::App &verb, Request &request) {
    verb.add_option("-s,--schedule", request.schedule, schedule_help)->type_name("NAME");
    add_tuning_flag(verb, request);
    verb.add_option("-m,--machine", request.machine,
                    "Plan for host, ascend910b, ascend910_93, ascend950, ascend910 or FILE.json")
        ->type_name("NAME");
    verb.add_flag("--cold-weights", request.cold_weights,
                  "Plan for a layer of a whole model, whose weights come from memory");
    verb.add_option("--target", request.target,
                    "host, portable, x86-64, x86-64-avx2, x86-64-avx512, x86-64-zen4, "
                    "x86-64-sapphirerapids, aarch64, aarch64-dotprod or wasm32")
        ->type_name("NAME");
    verb.add_option("--system", request.system, "linux, the default, web, windows, macos or android")
        ->type_name("NAME");
    verb.add_option("--cc", request.c_compiler,
                    "The C compiler and its flags, or @FILE that holds them; $CC by default")
        ->type_name("WORDS");
    add_ascend_flags(verb, request);
}

void add_emulator_flag(CLI::App &verb, Request &request) {
    verb.add_option("--emulator", request.emulator,
                    "Run kernels under this command, such as node, wine or qemu-aarch64")
        ->type_name("WORDS");
}

void add_cache_flag(CLI::App &verb, Request &request) {
    verb.add_option("--cache", request.cache_folder, "The kernel cache, in place of the user's")
        ->type_name("DIR");
}

void add_generation_flags(CLI::App &verb, Request &request) {
    verb.add_option("-j,--jobs", request.jobs, "Kernels to generate at once; one per core by default")
        ->type_name("N")
        ->check(from_one_to(most_cores));
    add_cache_flag(verb, request);
    verb.add_flag("--no-cache", request.skips_cache, "Neither read nor fill the cache");
}

void add_flags(CLI::App &verb, BuildFlags &flags) {
    verb.add_option("-n,--name", flags.name, "Of the library and its kernel; a list's are NAME_entry")
        ->type_name("NAME")
        ->required();
    verb.add_option("-o,--output", flags.folder, "Where NAME.h and the library go; here by default")
        ->type_name("DIR");
    verb.add_flag("--shared", flags.shared, "Write a shared library, not a static one");
    add_words(verb, "--emit", flags.emit,
              "Also write any of stmt,asm (for each kernel), obj and json (for a model); or a CMake project");
    verb.add_flag("-q,--quiet", flags.quiet, "Print nothing on success");
}

void add_flags(CLI::App &verb, CheckFlags &flags) {
    CLI::Option *random =
        verb.add_option("--random", flags.random, "Draw this many problems, and shrink any that fails")
            ->type_name("N")
            ->check(from_one_to(INT32_MAX));
    verb.add_option("--seed", flags.seed, "Of the random data and problems")->type_name("N");
    verb.add_flag("--time", flags.time, "Also time each kernel");
    add_file(verb, "--record", flags.record_file, "Store each kernel's errors and digest as a baseline");
    add_file(verb, "--against", flags.against_file, "Fail if an error has grown since that baseline");
    add_file(verb, "--junit", flags.junit_file, "Also write JUnit XML");
    random->excludes("problem", "--list", "--problem-file", "--model", "--time", "--record", "--against");
}

void add_flags(CLI::App &verb, CompareFlags &flags) {
    add_words(verb, "-s,--schedule,--schedules", flags.schedules,
              std::string(schedule_help) + "; by default all that apply");
    CLI::Option *json = verb.add_flag("--json", flags.json, "Print JSON");
    verb.add_flag("--csv", flags.csv, "Print CSV")->excludes(json);
    add_file(verb, "--report", flags.report_file, "Also write a page with charts");
    verb.add_option("--rounds", flags.rounds, "Turns for each schedule")
        ->type_name("N")
        ->capture_default_str()
        ->check(from_one_to(100000));
    add_seconds(verb, "--time-limit", flags.limit_seconds, "For generating a kernel, and for one call of it");
}

void add_flags(CLI::App &verb, TuneFlags &flags) {
    add_file(verb, "-o,--output,--tuning", flags.records_file, "Add the records to this file")
        ->capture_default_str();
    add_seconds(verb, "--budget", flags.budget_seconds, "For each problem");
}

void add_flags(CLI::App &verb, FitFlags &flags) {
    verb.footer("Example:\n  tilewright fit -o machine.json\n");
    add_file(verb, "-o,--output", flags.machine_file, "The machine file to write")->capture_default_str();
    verb.add_option("--plans", flags.plans, "The most plans to time for each layer")
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(2, 1000));
}

void add_fit_layer_flags(CLI::App &verb, Request &request) {
    add_file(verb, "-l,--list", request.list_file, "Time these layers, in place of the built-in ones");
    add_cores_flag(verb, request);
}

void add_flags(CLI::App &verb, RunFlags &flags) {
    const auto add_tensors = [&](const std::string &name, std::string &only, std::vector<std::string> &all,
                                 const std::string &help) {
        const auto set = [&verb, &only, &all, name](const std::vector<std::string> &words) {
            if (words.size() > 1 && verb.count("--model") == 0) {
                refuse("{}: a kernel takes only one", name.substr(name.find("--")));
            }
            only = words.front();
            all = words;
        };
        verb.add_option_function<std::vector<std::string>>(name, set, help)
            ->type_name("FILE")
            ->allow_extra_args(false);
    };
    add_tensors("-i,--input", flags.input, flags.inputs,
                "The tensor that the kernel reads; for a model, each NAME=FILE, and any NAME=SHAPE");
    add_file(verb, "--grad-output", flags.grad_output, "The output's gradient, which a gradient reads");
    add_file(verb, "-w,--weight", flags.weight, "A convolution's weights");
    add_file(verb, "-b,--bias", flags.bias, "Its bias, if it has one");
    add_file(verb, "--weight-zero-point", flags.weight_zero_point, "With weight_zero_point=channel");
    verb.add_option(
            "--operand", flags.operands,
            "Given once for the indices or the input's zero point, and once for each operand of the steps")
        ->type_name("FILE")
        ->allow_extra_args(false);
    add_tensors("-o,--output", flags.output, flags.outputs,
                "Where to write the result; for a model, each NAME=FILE");
    add_file(verb, "--second-output", flags.second_output,
             "Where to write a reduction's second output, or the moments");
    add_file(verb, "--grad-bias", flags.grad_bias, "Where to write a weight gradient's bias gradient");
    add_file(verb, "--expect", flags.expect, "Compare the result with this, and report the worst element");
}

void add_flags(CLI::App &verb, ConvertFlags &flags) {
    verb.footer("Example:\n  tilewright convert w.npy w_fractal.bin --weight --to ascend\n");
    add_file(verb, "input", flags.input, "The file to read")->required();
    add_file(verb, "output", flags.output, "The file to write")->required();
    verb.add_option("--from", flags.from, "channels_first (the default), channels_last or ascend")
        ->type_name("LAYOUT");
    verb.add_option("--to", flags.to, "The same choice")->type_name("LAYOUT");
    verb.add_option("--shape", flags.shape, "The logical shape, where the file does not tell it")
        ->type_name("SHAPE");
    verb.add_option("--dtype", flags.dtype, "The type of a raw file")->type_name("TYPE");
    CLI::Option *is_weight =
        verb.add_flag("--weight", flags.is_weight, "It is a weight: ascend means FRACTAL_Z");
    verb.add_option("--groups", flags.groups, "Of the weight's convolution")
        ->type_name("N")
        ->needs(is_weight);
}

void add_flags(CLI::App &verb, PlanFlags &flags) {
    verb.add_flag("--json", flags.json, "Print JSON");
    verb.add_flag("--passes", flags.shows_passes, "First print the graph after each pass")
        ->needs("--model")
        ->excludes("--json")
        ->group("Networks");
}

void add_flags(CLI::App &verb, ProfileFlags &flags) {
    verb.footer("Example:\n  tilewright profile --model model.onnx --cores 16 --simulate 16\n");
    for (const char *for_problems : {"problem", "--list", "--only", "--problem-file"}) {
        verb.get_option(for_problems)->group("");  // This hides it. The verb says what to use instead.
    }
    verb.add_option("--rounds", flags.rounds, "Run the network this often, and keep each step's fastest time")
        ->check(CLI::PositiveNumber)
        ->type_name("N");
    verb.add_option("--simulate", flags.simulated_cores, "Also work out the time on these numbers of cores")
        ->delimiter(',')
        ->check(CLI::Range(int64_t{1}, most_cores))
        ->type_name("N,...");
    verb.add_flag("--json", flags.json, "Print JSON");
}

void add_flags(CLI::App &verb, CacheFlags &flags) {
    verb.add_flag("--clear", flags.clears, "Empty it");
}

std::string cmake_folder() {
    namespace fs = std::filesystem;
    const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path() / TILEWRIGHT_PACKAGE_FROM_TOOL;
    if (!fs::exists(folder)) {
        refuse("--cmake-dir: this copy is not installed; run cmake --install, or use add_subdirectory");
    }
    return folder.lexically_normal();
}

void refuse_unknown_verb(const CLI::App &app, std::string_view word) {
    std::vector<std::string_view> verbs;
    for (const CLI::App *verb : app.get_subcommands({})) {
        verbs.emplace_back(verb->get_name());
    }
    if (!word.starts_with('-') && std::ranges::find(verbs, word) == verbs.end()) {
        refuse("unknown verb '{}'; {}", excerpt(word), suggestion(lowercase(word), verbs));
    }
}

// The parser takes the value of a flag that it does not know for a part of the problem, and would complain of
// what follows from that.
void refuse_unknown_flag(const CLI::App &app) {
    for (const std::string &word : app.remaining()) {
        if (word.size() > 1 && word != "--" && word.starts_with('-') &&
            std::isdigit(static_cast<unsigned char>(word[1])) == 0) {
            std::vector<std::string> flags;
            for (const CLI::Option *option : app.get_options()) {
                for (const std::string &name :
                     option->get_group().empty() ? std::vector<std::string>() : option->get_lnames()) {
                    flags.push_back("--" + name);
                }
            }
            const std::string flag = word.substr(0, word.find('='));
            refuse("{} has no flag '{}'; {}", app.get_name(), excerpt(flag),
                   suggestion(lowercase(flag), std::vector<std::string_view>(flags.begin(), flags.end())));
        }
    }
    for (const CLI::App *verb : app.get_subcommands()) {
        refuse_unknown_flag(*verb);
    }
}

// The parser would take -model for -m with the value "odel".
void refuse_single_dash(const CLI::App &app, std::span<char *const> words) {
    for (const CLI::App *verb : app.get_subcommands()) {
        for (const std::string_view word : words) {
            const std::string_view flag = word.substr(0, word.find('='));
            if (flag.size() > 2 && flag.starts_with('-') &&
                verb->get_option_no_throw(fmt::format("-{}", flag)) != nullptr) {
                refuse("{0} has no flag '{1}'; did you mean '-{1}'?", verb->get_name(), flag);
            }
        }
    }
}

// Returns false if the user only asked for help or the version.
bool parse(CLI::App &app, int argc, char **argv) {
    std::string fault;
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &help_or_version) {
        app.exit(help_or_version);
        return false;
    } catch (const CLI::ParseError &error) {
        fault = printable(error.what()) + "; see --help";
    } catch (const Refusal &refusal) {
        fault = refusal.what();
    }
    refuse_single_dash(app, std::span(argv, argc));
    if (!fault.empty()) {
        refuse_unknown_flag(app);
        refuse("{}", fault);
    }
    return true;
}

}  // namespace

ExitStatus run_command(int argc, char **argv) {
    CLI::App app(
        "Tilewright turns a layer, or a whole network (--model), into fast, dependency-free CPU code.",
        "tilewright");
    app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
    const CLI::Option *cmake_dir =
        app.add_flag("--cmake-dir")->description("Print the folder of the CMake package, for Tilewright_DIR");
    app.footer(fmt::format("'tilewright VERB --help' lists a verb's flags.\n\n{}", problem_help));
    app.require_subcommand(0, 1);

    Request request;
    std::map<const CLI::App *, std::function<ExitStatus()>> actions;
    const auto define = [&]<typename Flags>(
                            CLI::App &verb, ExitStatus (*run)(const Request &, const Flags &),
                            std::initializer_list<void (*)(CLI::App &, Request &)> shared_flags,
                            std::type_identity_t<ExitStatus (*)(const Request &, const Flags &)> run_model =
                                nullptr) {
        const auto flags = std::make_shared<Flags>();
        add_flags(verb, *flags);
        for (const auto add : shared_flags) {
            add(verb, request);
        }
        actions[&verb] = [&request, run, run_model, flags] {
            return request.is_model() ? run_model(request, *flags)
                                      : run(request.with_problems_of(request.schedule), *flags);
        };
    };
    const std::string layer = R"("conv input=1x64x56x56 weight=64x64x3x3 padding=1")";
    define(add_verb(app, "build", "Generate a library and its C header", layer + " --name conv1 -o out",
                    request),
           run_build, {add_planning_flags, add_generation_flags}, run_model_build);
    define(add_verb(app, "plan", "Show the tiling, the bytes in each memory level and the loop nest", layer,
                    request),
           run_plan, {add_planning_flags}, run_model_plan);
    define(add_verb(app, "check", "Build, run, and compare with an f64 reference",
                    "--list layers.txt --against baseline.json", request),
           run_check, {add_planning_flags, add_generation_flags, add_emulator_flag}, run_model_check);
    define(add_verb(app, "compare", "Check and time several schedules side by side",
                    layer + " --report report.html", request),
           run_compare, {add_tuning_flag, add_generation_flags, add_ascend_flags}, run_model_compare);
    define(add_verb(app, "tune", "Search for a faster plan, and record it",
                    "--list layers.txt --tuning tuning.jsonl", request),
           run_tune, {add_generation_flags}, run_model_tune);
    define(
        add_verb(app, "profile", "Time each step of a running network, and simulate more cores", "", request),
        run_profile, {add_planning_flags, add_generation_flags}, run_model_profile);
    define(*app.add_subcommand("fit", "Fit the planner's cost model to this CPU, and write a machine file"),
           run_fit, {add_fit_layer_flags, add_generation_flags});
    define(
        add_verb(app, "run", "Run a kernel on .npy or raw files, which hold tensors in the problem's layout",
                 R"("conv input=1x3x8x8 weight=4x3x3x3" --input x.npy --weight w.npy -o y.npy)", request),
        run_run, {add_planning_flags, add_generation_flags, add_emulator_flag}, run_model_run);
    define(*app.add_subcommand("convert", "Change the layout of a tensor in a .npy or raw file"), run_convert,
           {});
    define(*app.add_subcommand("cache", "Show or clear the kernel cache"), run_cache, {add_cache_flag});

    if (argc > 1) {
        refuse_unknown_verb(app, argv[1]);
    }
    if (!parse(app, argc, argv)) {
        return exit_success;
    }
    if (cmake_dir->count() > 0) {
        fmt::print("{}\n", cmake_folder());
        return exit_success;
    }
    if (app.get_subcommands().empty()) {
        fmt::print(stderr, "{}", app.help());
        return exit_refused;
    }
    return actions.at(app.get_subcommands().front())();
}

}  // namespace tilewright
