/* tenon generate: has the Python package run a language model, since tokenizers and chat templates are transformers'.
 */
#include "cli/model/frameworks.h"
#include "cli/subcommands/subcommands.h"

tenon_status subcommand_generate(Job *job, const Arguments *arguments) {
    Words operands = arguments->operands;
    if (operands.count > 2) {
        (void)job_misuse(job, "'tenon generate' takes a model and one prompt, but there are %d words", operands.count);
        return job_help(job, "put the prompt in quotes");
    }
    if (operands.count < 2 && !arguments->chat && !arguments->output) {
        (void)job_misuse(job, "'tenon generate' needs a prompt after the model");
        return job_help(job, "give one in quotes, or add --chat to type them");
    }
    if (arguments->system && !arguments->chat) {
        (void)job_misuse(job, "--system is a message of a chat");
        return job_help(job, "add --chat");
    }
    if (!arguments->frameworks) {
        (void)job_fail(job, "missing-library", "this build of the command has no Python, which generating text needs");
        return job_help(job, "pip install 'tenon[transformers]', and use its command or `python -m tenon generate`");
    }
    FrameworkFile file = {.path = operands.at[0]};
    Generation generation = {.prompt = operands.count > 1 ? operands.at[1] : NULL,
                             .system = arguments->system,
                             .quantize = quantization_name(arguments),
                             .output = arguments->output,
                             .threads = arguments->threads,
                             .max_tokens = arguments->max_tokens,
                             .seed = arguments->seed,
                             .temperature = arguments->temperature,
                             .chat = arguments->chat,
                             .trust = arguments->trust};
    arguments->frameworks->generate(&file, &generation);
    return framework_status(job, &file);
}
