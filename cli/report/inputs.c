#include "cli/report/inputs.h"

#include "base/files.h"
#include "cli/support/terminal.h"
#include "profile/formats/folded_reader.h"
#include "profile/formats/gperftools_reader.h"
#include "profile/formats/gzip.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GZIP_MAGIC = 0x8b1f, LARGEST_INPUT = 1 << 30, CHUNK_SIZE = 1 << 16 };
enum { MOST_COMMENT_BYTES = 1 << 16 };

typedef bool parser(struct span file, struct saved_profile *saved);

struct reading {
    struct inputs *inputs;
    struct text lacking; /* why the first file without the wanted sample type was left out */
    size_t lacking_count;
};

static int read_standard_input(struct text *content)
{
    char chunk[CHUNK_SIZE];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, stdin)) > 0;) {
        text_add_bytes(content, chunk, size);
        if (content->failed || content->length > LARGEST_INPUT)
            return content->failed ? ENOMEM : EFBIG;
    }
    return ferror(stdin) ? errno : 0;
}

/* Returns NULL for pprof, which has no signature of its own. */
static parser *parser_for(struct span start)
{
    if (gperftools_is_profile(start))
        return gperftools_parse;
    return folded_is_text(start) ? folded_parse : NULL;
}

static bool wants_more(void *start)
{
    return ((const struct text *)start)->length < CHUNK_SIZE;
}

/* Replaces a compressed file by its content, unless it is pprof, whose reader needs less memory if
 * it decompresses the file itself. Returns false if that fails. */
static bool expand_unless_pprof(struct text *file)
{
    struct text plain = {0};
    if (span_u16(span_of(file), 0) != GZIP_MAGIC)
        return true;
    gzip_inflate(span_of(file), LARGEST_INPUT, &plain, wants_more, &plain);
    bool is_pprof = !parser_for(span_of(&plain));
    text_free(&plain);
    if (is_pprof)
        return true;
    bool is_expanded = gzip_expand(file->bytes, file->length, LARGEST_INPUT, &plain);
    text_free(file);
    *file = plain;
    return is_expanded;
}

/* The formats other than pprof have fixed sample types, of which the first is a count. */
static bool choose_value(struct saved_profile *saved, const char *value)
{
    struct profile_type *type = &saved->type;
    if (!value || strcmp(value, shown_type(&saved->profile)->name) == 0)
        return true;
    if (strcmp(value, type->values[0].name) == 0) {
        type->name = type->values[0].name;
        type->value_count = 1;
        return true;
    }
    saved->lacks_value = true;
    text_format(&saved->error, "it has no sample type \"%s\", only", value);
    for (unsigned i = 0; i < type->value_count; i++)
        text_format(&saved->error, "%s %s", i ? "," : "", type->values[i].name);
    return false;
}

static bool load(struct inputs *inputs, const char *path, struct saved_profile *saved)
{
    struct text file = {0};
    bool is_loaded = false;
    int error =
        strcmp(path, STANDARD_INPUT) == 0 ? read_standard_input(&file) : file_read(path, &file);
    if (error) {
        text_add(&saved->error, strerror(error));
    } else if (!expand_unless_pprof(&file)) {
        text_add(&saved->error, "its gzip data is damaged, cut short, or larger than 1 GiB");
    } else {
        parser *parse = parser_for(span_of(&file));
        inputs->has_addresses_only |= parse == gperftools_parse;
        is_loaded = parse ? parse(span_of(&file), saved) && choose_value(saved, inputs->value)
                          : saved_parse(span_of(&file), inputs->value, saved);
    }
    text_free(&file);
    return is_loaded;
}

static void add_new_comment(struct text *comments, const char *comment)
{
    for (size_t at = 0; at < comments->length; at += strlen(comments->bytes + at) + 1) {
        if (strcmp(comments->bytes + at, comment) == 0)
            return;
    }
    if (comments->length < MOST_COMMENT_BYTES)
        text_add_bytes(comments, comment, strlen(comment) + 1);
}

static bool merge_by_type(struct inputs *inputs, const struct saved_profile *saved)
{
    size_t i = 0;
    while (i < inputs->count && !merge_accepts(&inputs->merges[i], &saved->profile))
        i++;
    if (i == PROFILE_KINDS)
        return complain("the files have more than %d types of profile; choose one with --value",
                        PROFILE_KINDS);
    if (i == inputs->count)
        merge_start(&inputs->merges[inputs->count++], inputs->catalog, &saved->type);
    const struct text *comments = &saved->comments;
    for (size_t at = 0; at < comments->length; at += strlen(comments->bytes + at) + 1)
        add_new_comment(&inputs->comments[i], comments->bytes + at);
    return merge_add(&inputs->merges[i], &saved->profile, &saved->recordings) ||
           complain("out of memory");
}

static void note_identity(struct inputs *inputs, const char *path)
{
    struct stat status;
    bool is_standard = strcmp(path, STANDARD_INPUT) == 0;
    if ((is_standard ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0)
        vector_add(&inputs->files, (struct file_identity){status.st_dev, status.st_ino});
}

bool inputs_include(const struct inputs *inputs, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    for (size_t i = 0; exists && i < inputs->files.count; i++) {
        const struct file_identity *file = &inputs->files.items[i];
        if (file->device == status.st_dev && file->inode == status.st_ino)
            return true;
    }
    return false;
}

static bool read_file(struct reading *reading, const char *path)
{
    const char *name = strcmp(path, STANDARD_INPUT) == 0 ? "standard input" : path;
    struct saved_profile saved = {0};
    bool succeeded = true;
    note_identity(reading->inputs, path);
    if (reading->inputs->files.failed)
        return complain("out of memory");
    if (load(reading->inputs, path, &saved))
        succeeded = merge_by_type(reading->inputs, &saved);
    else if (!saved.lacks_value)
        succeeded = complain("cannot read %s: %s", name, text_string(&saved.error));
    else if (reading->lacking_count++ == 0)
        text_format(&reading->lacking, "%s: %s", name, text_string(&saved.error));
    if (succeeded && saved.warning.length > 0)
        complain("%s: %s", name, text_string(&saved.warning));
    saved_free(&saved);
    return succeeded;
}

static const char *const extensions[] = {".pb", ".pprof", ".prof", ".folded", ".collapsed"};

static int is_named_as_profile(const struct dirent *entry)
{
    for (size_t i = 0; entry->d_name[0] != '.' && i < sizeof extensions / sizeof *extensions; i++) {
        for (const char *dot = entry->d_name; (dot = strcasestr(dot, extensions[i])); dot++) {
            const char *rest = dot + strlen(extensions[i]);
            if (!*rest || strcasecmp(rest, ".gz") == 0)
                return true;
        }
    }
    return false;
}

static bool read_directory(struct reading *reading, const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_named_as_profile, alphasort);
    if (count < 0)
        return complain("cannot read %s: %s", directory, strerror(errno));
    bool succeeded = count > 0 || complain("%s has no file that ends in .pb, .pprof, .prof, "
                                           ".folded or .collapsed, with or without .gz",
                                           directory);
    for (int i = 0; i < count; i++) {
        struct text path = {0};
        bool has_slash = directory[strlen(directory) - 1] == '/';
        text_format(&path, "%s%s%s", directory, has_slash ? "" : "/", entries[i]->d_name);
        succeeded = succeeded && read_file(reading, text_string(&path));
        text_free(&path);
        free(entries[i]);
    }
    free(entries);
    return succeeded;
}

bool inputs_read(struct inputs *inputs, const char *const *paths, size_t count)
{
    struct reading reading = {.inputs = inputs};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < count; i++) {
        bool is_directory =
            strcmp(paths[i], STANDARD_INPUT) != 0 && file_check_regular(paths[i]) == EISDIR;
        succeeded =
            is_directory ? read_directory(&reading, paths[i]) : read_file(&reading, paths[i]);
    }
    if (succeeded && inputs->count == 0)
        succeeded = complain("cannot read %s", text_string(&reading.lacking));
    else if (succeeded && reading.lacking_count > 0)
        complain("left out %zu %s without the sample type \"%s\"", reading.lacking_count,
                 reading.lacking_count == 1 ? "file" : "files", inputs->value);
    text_free(&reading.lacking);
    return succeeded;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        merge_free(&inputs->merges[i]);
        text_free(&inputs->comments[i]);
    }
    vector_free(&inputs->files);
}
