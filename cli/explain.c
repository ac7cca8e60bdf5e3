/* `jitunwind explain`: finds the functions in a file that match a name or an address, and prints
 * their instructions with the unwind rule at each. */
#include "cli/command.h"

#include "base/files.h"
#include "cli/explain/listing.h"
#include "cli/support/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HEXADECIMAL = 16 };

/* How well a name matches, from worst to best. Only the best matches in a file are shown. */
enum match { MATCH_NONE, MATCH_PART, MATCH_SUFFIX, MATCH_WHOLE };

/* Accepts 0x1234, or the form that a profile shows, such as libcoreclr.so+0x1234. */
static bool parse_address(const char *wanted, uint64_t *address)
{
    const char *plus = strrchr(wanted, '+');
    const char *digits = plus ? plus + 1 : wanted;
    char *end;
    *address = strtoull(digits, &end, HEXADECIMAL);
    return strncasecmp(digits, "0x", strlen("0x")) == 0 && !*end;
}

/* A dot also matches "!", since names have the form Namespace!Type.Method and people type a dot. */
static bool starts_with(const char *name, const char *wanted)
{
    for (; *wanted; name++, wanted++) {
        if (*name != *wanted && !(*name == '!' && *wanted == '.'))
            return false;
    }
    return true;
}

static enum match match_name(const char *name, const char *wanted)
{
    enum match best = MATCH_NONE;
    for (const char *at = name; *at; at++) {
        if (!starts_with(at, wanted))
            continue;
        if (!at[strlen(wanted)] && (at == name || strchr(".!:", at[-1])))
            return at == name ? MATCH_WHOLE : MATCH_SUFFIX;
        best = MATCH_PART;
    }
    return best;
}

static enum match match(const struct image *image, size_t number, const char *wanted)
{
    const struct image_function *function = &image->functions.items[number];
    uint64_t address;
    if (!wanted)
        return MATCH_WHOLE;
    if (parse_address(wanted, &address))
        return address - function->address < function->code.size ? MATCH_WHOLE : MATCH_NONE;
    return match_name(image->names.bytes + function->name, wanted);
}

static enum match best_match(const struct image *image, const char *wanted)
{
    enum match best = MATCH_NONE;
    for (size_t i = 0; i < image->functions.count; i++) {
        enum match found = match(image, i, wanted);
        best = found > best ? found : best;
    }
    return best;
}

static bool explain(const struct image *image, const struct options *options)
{
    const char *wanted = options->operands[1];
    enum match best = best_match(image, wanted);
    const struct image_function *last = NULL;
    struct listing listing;
    if (best == MATCH_NONE)
        return complain("%s has no function that matches \"%s\"; --list shows what it has",
                        options->operands[0], wanted);
    if (!options->list && !listing_start(&listing, image, options->conflicts))
        return complain("cannot start the disassembler");
    for (size_t i = 0; i < image->functions.count && !ferror(stdout); i++) {
        const struct image_function *function = &image->functions.items[i];
        if (match(image, i, wanted) != best)
            continue;
        /* Aliases share their code, which is printed only once. */
        if (options->list)
            print_line(stdout, "0x%08" PRIx64 " %7zu  %s", function->address, function->code.size,
                       image->names.bytes + function->name);
        else if ((!last || last->code.bytes != function->code.bytes) &&
                 !listing_print(&listing, function))
            return complain("out of memory");
        last = function;
    }
    if (!options->list)
        listing_finish(&listing);
    return true;
}

static int run(const struct options *options)
{
    const char *path = options->operands[0];
    struct text file = {0};
    struct image image = {0};
    int error = file_read(path, &file);
    const char *problem = error ? strerror(error) : image_open(&file, &image);
    bool succeeded =
        problem ? complain("cannot read %s: %s", path, problem) : explain(&image, options);
    image_free(&image);
    text_free(&file);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand explain_subcommand = {
    .name = "explain",
    .operand_names = "FILE [METHOD]",
    .summary = "Show the unwind rules at each instruction of a file of code",
    .details =
        "METHOD is a name, part of one, or an address such as 0x3aeb30. Each instruction has\n"
        "the rule from the file's unwind data, and the one from analysing the code:\n"
        "  cfa=sp+32  the caller's stack pointer      x19@-16  saved at cfa-16\n"
        "  ra=lr      the return address              x19=?    lost\n"
        "\"~\" marks rules that differ but may both be true, and \"!\" data that the code proves "
        "false.\n\n"
        "Examples:\n"
        "  jitunwind explain System.Private.CoreLib.dll String.Concat\n"
        "  jitunwind explain libcoreclr.so 0x3aeb30\n"
        "  jitunwind explain --conflicts libc.so.6\n",
    .letters = "lc",
    .fewest_operands = 1,
    .most_operands = 2,
    .run = run,
};
