#include "merged_ptx.h"

#include "kernelgen_abi.h"
#include "text.h"

#include <stdlib.h>

enum { LONGEST_PART = 16000 };
#define ENTRY "\n.visible .entry "

static size_t word_length(const char *word) {
    const char *at = word;
    while ((*at >= '0' && *at <= '9') || ((*at | ' ') >= 'a' && (*at | ' ') <= 'z') || *at == '_' ||
           *at == '.' || *at == '%' || *at == '$')
        at++;
    return (size_t)(at - word);
}

static bool is_word(const char *at, const char *word) {
    return word_length(at) == strlen(word) && kg_starts_with(at, word);
}

/* The driver rejects a part that names anything else of its module. */
static bool is_unfit(const char *word) {
    static const char *const starts[] = {"call",    "bar",    "exit",  "trap",  "ldu",
                                         "shfl",    "vote",   "match", "redux", "activemask",
                                         ".shared", ".local", "%ntid", "%kg_",  "ret."};
    for (size_t index = 0; index < KG_COUNT(starts); index++)
        if (kg_starts_with(word, starts[index]))
            return true;
    return false;
}

char *kg_ptx_part(const char *code, const char *name) {
    do {
        if (!(code = strstr(code, ENTRY)))
            return NULL;
        code += strlen(ENTRY);
    } while (!is_word(code, name));
    const char *end = kg_end_of_function(code);
    if (end - code > LONGEST_PART)
        return NULL;
    for (const char *at = code + strlen(name); at < end; at += kg_max(word_length(at), 1))
        if (is_unfit(at))
            return NULL;
    kg_text part = {0};
    kg_text_append(&part, code, end);
    return part.start;
}

static bool is_parameter(const char *word, const char *part) {
    size_t length = word_length(word);
    const char *end = strchr(part, ')');
    for (const char *at = strchr(part, '('); at < end; at += kg_max(word_length(at), 1))
        if (*at != '.' && word_length(at) == length && !strncmp(at, word, length))
            return strchr(",)", at[length + strspn(at + length, " \t\n")]);
    return false;
}

static void write_parameters(kg_text *out, const char *part, size_t number) {
    const char *end = strchr(part, ')');
    for (const char *at = strchr(part, '(') + 1, *next; at < end; at = next) {
        next = at + kg_max(word_length(at), 1);
        if (word_length(at) && is_parameter(at, part))
            kg_text_print(out, "kg%zu_", number);
        kg_text_append(out, at, next);
    }
}

/* Its braces keep its registers and labels to itself. */
static void write_body(kg_text *out, const char *part, size_t number, bool shares_its_lane) {
    static const char cached_load[] = "ld.global.nc";
    for (const char *at = strchr(part, '{'), *next; *at; at = next) {
        next = at + kg_max(word_length(at), 1);
        if (is_word(at, ".loc")) { /* its table of files is its module's */
            next = at + strcspn(at, "\n");
        } else if (is_word(at, "ret")) {
            kg_text_print(out, "bra $kg_done%zu", number);
        } else if (kg_starts_with(at, "%ctaid.") || kg_starts_with(at, "%nctaid.")) {
            kg_text_print(out, "%%kg_%s_%c", at[1] == 'n' ? "blocks" : "block", next[-1]);
        } else if (shares_its_lane && kg_starts_with(at, cached_load)) {
            kg_text_print(out, "ld.global"); /* the other is for what no thread stores to */
            next = at + strlen(cached_load);
        } else {
            if (at[-1] == '[' && *at != '%' && is_parameter(at, part))
                kg_text_print(out, "kg%zu_", number);
            kg_text_append(out, at, next);
        }
    }
}

static void write_launch(kg_text *out, const kg_merged_launch *each, size_t number, unsigned first,
                         bool shares_its_lane) {
    kg_text_print(out, "// lane %zu: %.*s\n", each->lane, (int)word_length(each->part), each->part);
    kg_text_print(out, "sub.u32 %%kg_rest, %%kg_block, %u;\n", first);
    for (int along = 0; along < 3; along++)
        kg_text_print(out,
                      "mov.u32 %%kg_blocks_%1$c, %2$u;\n"
                      "rem.u32 %%kg_block_%1$c, %%kg_rest, %2$u;\n"
                      "div.u32 %%kg_rest, %%kg_rest, %2$u;\n",
                      "xyz"[along], each->blocks[along]);
    kg_text_print(out, "setp.ge.u32 %%kg_skips, %%kg_thread, %u;\n", each->threads);
    kg_text_print(out, "@%%kg_skips bra $kg_done%zu;\n", number);
    write_body(out, each->part, number, shares_its_lane);
    kg_text_print(out, "\n$kg_done%zu:\n", number);
}

char *kg_merged_ptx(const kg_merged_launch *launches, size_t count) {
    kg_text out = {0};
    kg_text_print(&out, ".version 7.0\n.target sm_70\n.address_size 64\n" ENTRY KG_MERGED_NAME "(");
    for (size_t number = 0; number < count; number++) {
        write_parameters(&out, launches[number].part, number);
        kg_text_print(&out, number + 1 < count ? "," : ")\n");
    }
    kg_text_print(&out,
                  ".maxntid %d\n{\n.reg .pred %%kg_skips;\n"
                  ".reg .b32 %%kg_thread, %%kg_block, %%kg_rest;\n"
                  ".reg .b32 %%kg_block_x, %%kg_block_y, %%kg_block_z;\n"
                  ".reg .b32 %%kg_blocks_x, %%kg_blocks_y, %%kg_blocks_z;\n"
                  "mov.u32 %%kg_thread, %%tid.x;\nmov.u32 %%kg_block, %%ctaid.x;\n",
                  KG_BLOCK_THREADS);
    unsigned first = 0, end = 0;
    for (size_t number = 0; number < count; number++) {
        const kg_merged_launch *each = &launches[number];
        bool goes_on = number && each[-1].lane == each->lane;
        if (goes_on) {
            kg_text_print(&out, "barrier.sync 0;\n");
        } else {
            first = end;
            end += each->blocks[0] * each->blocks[1] * each->blocks[2];
            kg_text_print(&out, "setp.ge.u32 %%kg_skips, %%kg_block, %u;\n", end);
            kg_text_print(&out, "@%%kg_skips bra $kg_after%zu;\n", each->lane);
        }
        bool ends = number + 1 == count || each[1].lane != each->lane;
        write_launch(&out, each, number, first, goes_on || !ends);
        if (ends)
            kg_text_print(&out, "ret;\n$kg_after%zu:\n", each->lane);
    }
    kg_text_print(&out, "ret;\n}\n");
    return out.start;
}
