#include "profile/formats/firefox_tables.h"

#include "profile/formats/json.h"

#include <string.h>

/* The columns that vary, in each table. NONE is written as null. */
enum { NONE = -1 };
enum { SOURCE_NAME };
enum { FUNCTION_NAME, FUNCTION_SOURCE, FUNCTION_COLUMNS };
enum { FRAME_FUNCTION, FRAME_LINE, FRAME_INLINE_DEPTH, FRAME_CATEGORY, FRAME_COLUMNS };
enum { STACK_FRAME, STACK_PARENT, STACK_COLUMNS };

static int32_t find_row(struct firefox_tables *tables, struct intern_table *table, const void *row,
                        size_t size)
{
    int32_t index = intern(table, row, size);
    tables->failed |= index == INTERN_FAILED;
    return index;
}

int32_t firefox_string(struct firefox_tables *tables, const char *string)
{
    return find_row(tables, &tables->strings, string, strlen(string));
}

static int32_t find_function(struct firefox_tables *tables, const struct frame_description *frame)
{
    int32_t row[FUNCTION_COLUMNS] = {
        [FUNCTION_NAME] = firefox_string(tables, frame->name), [FUNCTION_SOURCE] = NONE};
    if (*frame->file) {
        int32_t name = firefox_string(tables, frame->file);
        row[FUNCTION_SOURCE] = find_row(tables, &tables->sources, &name, sizeof name);
    }
    return find_row(tables, &tables->functions, row, sizeof row);
}

/* The native code that the collector or the compiler calls is their work too. */
static enum firefox_category category_of(const struct frame_description *frame,
                                         enum firefox_category callers)
{
    bool is_marker = *frame->name == '[';
    if (strcmp(frame->name, "[garbage collector]") == 0)
        return CATEGORY_GC;
    if (strcmp(frame->name, "[jit compiler]") == 0)
        return CATEGORY_JIT;
    if (!frame->mapping && !is_marker)
        return CATEGORY_MANAGED;
    if (callers == CATEGORY_GC || callers == CATEGORY_JIT)
        return callers;
    return is_marker ? CATEGORY_OTHER : CATEGORY_NATIVE;
}

int32_t firefox_stack(struct firefox_tables *tables, const struct catalog *catalog,
                      const struct stack *stack)
{
    int32_t row[FRAME_COLUMNS] = {[FRAME_CATEGORY] = CATEGORY_OTHER};
    int32_t parent = NONE;
    for (size_t i = stack->depth; i-- > 0;) {
        const struct frame_description frame = catalog_describe(catalog, stack->locations[i]);
        bool is_inlined = i + 1 < stack->depth && frame.inlined_into == stack->locations[i + 1];
        row[FRAME_FUNCTION] = find_function(tables, &frame);
        row[FRAME_LINE] = frame.line > 0 && frame.line <= INT32_MAX ? (int32_t)frame.line : NONE;
        row[FRAME_INLINE_DEPTH] = is_inlined ? row[FRAME_INLINE_DEPTH] + 1 : 0;
        row[FRAME_CATEGORY] =
            (int32_t)category_of(&frame, (enum firefox_category)row[FRAME_CATEGORY]);
        const int32_t node[STACK_COLUMNS] = {[STACK_FRAME] =
                                                 find_row(tables, &tables->frames, row, sizeof row),
                                             [STACK_PARENT] = parent};
        parent = find_row(tables, &tables->stacks, node, sizeof node);
    }
    return parent;
}

static int32_t cell(const struct intern_table *table, uint32_t row, size_t column)
{
    return ((const int32_t *)table->entries[row].key)[column];
}

static void add_column(struct text *json, const char *name, const struct intern_table *table,
                       size_t column)
{
    text_format(json, "\"%s\":[", name);
    for (uint32_t i = 0; i < table->count; i++) {
        if (cell(table, i, column) == NONE)
            text_add(json, i ? ",null" : "null");
        else
            json_add_item(json, i == 0, cell(table, i, column));
    }
    text_add(json, "],\n");
}

void firefox_add_constant(struct text *json, const char *name, const char *value, size_t count)
{
    text_format(json, "\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        text_add(json, i ? "," : "");
        text_add(json, value);
    }
    text_add(json, "],\n");
}

struct constant {
    const char *column;
    const char *value;
};

/* Ends a table with the columns that never vary. A zeroed constant ends their list. */
static void end_table(struct text *json, const struct constant *constants, size_t count)
{
    for (; constants->column; constants++)
        firefox_add_constant(json, constants->column, constants->value, count);
    text_format(json, "\"length\":%zu},\n", count);
}

static void add_sources(struct text *json, const struct intern_table *sources)
{
    text_add(json, "\"sources\":{");
    add_column(json, "filename", sources, SOURCE_NAME);
    end_table(json,
              (const struct constant[]){{"id", "null"},
                                        {"startLine", "1"},
                                        {"startColumn", "1"},
                                        {"sourceMapURL", "null"},
                                        {"content", "null"},
                                        {0}},
              sources->count);
}

static void add_functions(struct text *json, const struct intern_table *functions)
{
    text_add(json, "\"funcTable\":{");
    add_column(json, "name", functions, FUNCTION_NAME);
    add_column(json, "source", functions, FUNCTION_SOURCE);
    end_table(json,
              (const struct constant[]){{"isJS", "false"},
                                        {"relevantForJS", "false"},
                                        {"resource", "-1"},
                                        {"lineNumber", "null"},
                                        {"columnNumber", "null"},
                                        {"originalLocation", "null"},
                                        {0}},
              functions->count);
}

static void add_frames(struct text *json, const struct intern_table *frames)
{
    text_add(json, "\"frameTable\":{");
    add_column(json, "func", frames, FRAME_FUNCTION);
    add_column(json, "line", frames, FRAME_LINE);
    add_column(json, "inlineDepth", frames, FRAME_INLINE_DEPTH);
    add_column(json, "category", frames, FRAME_CATEGORY);
    end_table(json,
              (const struct constant[]){{"address", "-1"},
                                        {"lib", "-1"},
                                        {"subcategory", "0"},
                                        {"column", "null"},
                                        {"nativeSymbol", "null"},
                                        {"innerWindowID", "0"},
                                        {"originalLocation", "null"},
                                        {0}},
              frames->count);
}

/* A stack names its parent by the distance back to it, and a root has 0. */
static void add_stacks(struct text *json, const struct intern_table *stacks)
{
    text_add(json, "\"stackTable\":{");
    add_column(json, "frame", stacks, STACK_FRAME);
    text_add(json, "\"prefixOffset\":[");
    for (uint32_t i = 0; i < stacks->count; i++) {
        int32_t parent = cell(stacks, i, STACK_PARENT);
        json_add_item(json, i == 0, parent == NONE ? 0 : (int64_t)i - parent);
    }
    text_add(json, "],\n");
    end_table(json, &(const struct constant){0}, stacks->count);
}

void firefox_add_tables(struct text *json, const struct firefox_tables *tables)
{
    json->failed |= tables->failed;
    text_add(json, "{");
    add_sources(json, &tables->sources);
    add_functions(json, &tables->functions);
    add_frames(json, &tables->frames);
    add_stacks(json, &tables->stacks);
    text_add(json, "\"resourceTable\":{\"name\":[],\"host\":[],\"type\":[],\"length\":0},\n"
                   "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],"
                   "\"functionSize\":[],\"length\":0},\n"
                   "\"sourceLocationTable\":{\"source\":[],\"line\":[],\"column\":[],"
                   "\"length\":0},\n\"stringArray\":[");
    for (uint32_t i = 0; i < tables->strings.count; i++) {
        text_add(json, i ? ",\n" : "");
        json_add_string(json, tables->strings.entries[i].key);
    }
    text_add(json, "]}");
}

void firefox_free_tables(struct firefox_tables *tables)
{
    intern_free(&tables->strings);
    intern_free(&tables->sources);
    intern_free(&tables->functions);
    intern_free(&tables->frames);
    intern_free(&tables->stacks);
}
