// The command line: flags, help and exit status. The verbs do the work.
#include <unistd.h>

#include <csignal>

#include <CLI/CLI.hpp>

#include "cli/verbs.h"
#include "compiler/processes.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

constexpr const char *problem_help =
    R"(A problem is OP key=value ..., with PyTorch's names. Shapes are channels-first in every layout.

  conv, conv_grad_input  input=NxCx[Dx][Hx]W  weight=CoutxCin/groupsx...
  conv_transpose         input=NxCinx...      weight=CinxCout/groupsx...  output_padding=0
      stride=1  dilation=1  padding=0|begin:end|same|valid  (one value, or one per axis)
      groups=1  bias=false|true|f32  math=fast|strict|hf32
      padding_mode=zeros|reflect|replicate|circular  (conv only)
      activation=none|relu|relu6|leaky_relu:SLOPE|silu  (not for a gradient)
  pad, pad_grad          input=UNPADDED_SHAPE  padding=(one entry per trailing axis)
      mode=constant|reflect|replicate|circular|symmetric  value=0
  every op               dtype=f32|f16|bf16  layout=channels_first|channels_last|ascend

A list file holds one 'name: problem' a line, with # comments.
Exit status: 0 success, 1 a failed check or a fault, 2 refused input.
)";

bool truth(std::string_view word, std::string_view what) {
    constexpr auto words =
        std::to_array<Spelling<bool>>({{"true", true}, {"1", true}, {"false", false}, {"0", false}});
    return value_for(word, words, what);
}

CLI::App *add_verb(CLI::App &app, const std::string &name, const std::string &summary,
                   const std::string &example, Request &request) {
    CLI::App *verb = app.add_subcommand(name, summary);
    verb->footer(fmt::format("Example:\n  tilewright {} {}\n\n{}", name, example, problem_help));
    verb->add_option("problem", request.problem_words, "The problem, described below")->type_name("");
    verb->add_option("-l,--list", request.list_file, "Take every problem of a list file")->type_name("FILE");
    verb->add_option("--problem-file", request.problem_file, "Take the one problem that a file holds")
        ->type_name("FILE");
    verb->add_option("-s,--schedule", request.schedule, "cpu (the default), naive, ascend or table")
        ->type_name("NAME");
    verb->add_option("-m,--machine", request.machine,
                     "Plan for host, ascend910b, ascend910_93, ascend950, ascend910 or FILE.json")
        ->type_name("NAME");
    verb->add_option("--cores", request.cores,
                     "Plan for this many; by default the host's, or one of a chip's")
        ->type_name("N")
        ->check(CLI::Range(int64_t{1}, most_cores).description(""));

    const auto ascend = [](CLI::Option *option, const std::string &type) {
        return option->type_name(type)->group("Ascend");
    };
    ascend(verb->add_option("--tiles", request.tiles, "Explicit tiles, in place of the table's"),
           "h,co,m,k,n[,w]");
    const auto set_bypass = [&request](const std::string &word) {
        request.bypass = word.empty() || truth(word, "--bypass value");
    };
    ascend(verb->add_option_function<std::string>("--bypass", set_bypass,
                                                  "Whether a table plan's weights skip L1"),
           "[BOOL]")
        ->expected(0, 1);
    const auto set_pad_flag = [&request](const std::string &word) {
        request.pad_flag = truth(word, "--pad-flag value");
    };
    ascend(verb->add_option_function<std::string>("--pad-flag", set_pad_flag,
                                                  "Whether the pads suit the AI core; derived by default"),
           "BOOL");
    ascend(verb->add_option("--paddings", request.paddings,
                            "In place of 'padding': two values an axis, outermost first"),
           "LIST");
    const auto set_order = [&request](const std::string &word) {
        request.paddings_contiguous = truth(word, "--paddings-contiguous value");
    };
    ascend(verb->add_option_function<std::string>("--paddings-contiguous", set_order,
                                                  "If false, all the begins come before all the ends"),
           "BOOL");
    return verb;
}

void add_generation_flags(CLI::App &verb, Request &request) {
    verb.add_option("--target", request.target, "The CPU to generate for: host")->type_name("NAME");
    verb.add_option("-j,--jobs", request.jobs, "Kernels to generate at once; one per core by default")
        ->type_name("N")
        ->check(CLI::Range(int64_t{1}, most_cores).description(""));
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

ExitStatus run_command(int argc, char **argv) {
    CLI::App app("Tilewright turns one line that describes a layer into a fast, dependency-free CPU kernel.",
                 "tilewright");
    app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
    app.footer(fmt::format("'tilewright VERB --help' lists a verb's flags.\n\n{}", problem_help));
    app.require_subcommand(0, 1);
    Request request;

    BuildFlags build_flags;
    CLI::App *build =
        add_verb(app, "build", "Generate a library and its C header",
                 R"("conv input=1x64x56x56 weight=64x64x3x3 padding=1" --name conv1 -o out)", request);
    build->add_option("-n,--name", build_flags.name, "Of the library and its kernel; a list's are NAME_entry")
        ->type_name("NAME")
        ->required();
    build->add_option("-o,--output", build_flags.folder, "Where NAME.h and the library go; here by default")
        ->type_name("DIR");
    build->add_flag("--shared", build_flags.shared, "Write libNAME.so, not libNAME.a");
    build->add_option("--emit", build_flags.emit, "Also write any of stmt,asm (for each kernel) and obj")
        ->type_name("KINDS")
        ->delimiter(',')
        ->allow_extra_args(false);
    build
        ->add_option("--incremental", build_flags.incremental_folder,
                     "Keep work here, and redo only what changed")
        ->type_name("DIR");
    build->add_flag("-q,--quiet", build_flags.quiet, "Print nothing on success");
    add_generation_flags(*build, request);

    PlanFlags plan_flags;
    CLI::App *plan =
        add_verb(app, "plan", "Show the tiling, the bytes in each memory level and the loop nest",
                 R"("conv input=1x64x56x56 weight=64x64x3x3 padding=1")", request);
    plan->add_flag("--json", plan_flags.json, "Print JSON");

    CheckFlags check_flags;
    CLI::App *check = add_verb(app, "check", "Build, run, and compare with an f64 reference",
                               R"("pad_grad input=1x64x56x56 padding=1,1 mode=reflect" --time)", request);
    check->add_option("--seed", check_flags.seed, "Of the random data")->type_name("N");
    check->add_flag("--time", check_flags.time, "Also time each kernel");
    add_generation_flags(*check, request);

    RunFlags run_flags;
    CLI::App *run =
        add_verb(app, "run", "Run a kernel on .npy or raw files, which hold tensors in the problem's layout",
                 R"("conv input=1x3x8x8 weight=4x3x3x3" --input x.npy --weight w.npy -o y.npy)", request);
    run->add_option("-i,--input,--grad-output", run_flags.input, "The tensor that the kernel reads")
        ->type_name("FILE");
    run->add_option("-w,--weight", run_flags.weight, "A convolution's weights")->type_name("FILE");
    run->add_option("-b,--bias", run_flags.bias, "Its bias, if it has one")->type_name("FILE");
    run->add_option("-o,--output", run_flags.output, "Where to write the result")->type_name("FILE");
    run->add_option("--expect", run_flags.expect,
                    "Compare the result with this, and report the worst element")
        ->type_name("FILE");
    add_generation_flags(*run, request);

    ConvertFlags convert_flags;
    CLI::App *convert = app.add_subcommand("convert", "Change the layout of a tensor in a .npy or raw file");
    convert->footer("Example:\n  tilewright convert w.npy w_fractal.bin --weight --to ascend\n");
    convert->add_option("input", convert_flags.input, "The file to read")->type_name("FILE")->required();
    convert->add_option("output", convert_flags.output, "The file to write")->type_name("FILE")->required();
    convert->add_option("--from", convert_flags.from, "channels_first (the default), channels_last or ascend")
        ->type_name("LAYOUT");
    convert->add_option("--to", convert_flags.to, "The same choice")->type_name("LAYOUT");
    convert->add_option("--shape", convert_flags.shape, "The logical shape, where the file does not tell it")
        ->type_name("SHAPE");
    convert->add_option("--dtype", convert_flags.dtype, "The type of a raw file")->type_name("TYPE");
    CLI::Option *is_weight =
        convert->add_flag("--weight", convert_flags.is_weight, "It is a weight: ascend means FRACTAL_Z");
    convert->add_option("--groups", convert_flags.groups, "Of the weight's convolution")
        ->type_name("N")
        ->needs(is_weight);

    if (argc > 1) {
        refuse_unknown_verb(app, argv[1]);
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &help_or_version) {
        app.exit(help_or_version);
        return exit_success;
    } catch (const CLI::ParseError &error) {
        refuse("{}; see --help", printable(error.what()));
    }
    if (*build) {
        return run_build(request, build_flags);
    }
    if (*plan) {
        return run_plan(request, plan_flags);
    }
    if (*check) {
        return run_check(request, check_flags);
    }
    if (*run) {
        return run_run(request, run_flags);
    }
    if (*convert) {
        return run_convert(convert_flags);
    }
    fmt::print(stderr, "{}", app.help());
    return exit_refused;
}

int complain(const char *message, ExitStatus status) {
    std::fflush(stdout);
    const char *erase_progress = isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "";
    std::fprintf(stderr, "%stilewright: %s\n", erase_progress, message);
    return status;
}

}  // namespace
}  // namespace tilewright

int main(int argc, char **argv) {
    using namespace tilewright;
    try {
        const ExitStatus status = run_command(argc, argv);
        return std::fflush(stdout) == 0 ? status : complain("cannot write to standard output", exit_failure);
    } catch (const Refusal &refusal) {
        return complain(refusal.what(), exit_refused);
    } catch (const Interrupted &interrupt) {
        return std::raise(interrupt.signal);
    } catch (const std::exception &fault) {
        return complain(fault.what(), exit_failure);
    }
}
