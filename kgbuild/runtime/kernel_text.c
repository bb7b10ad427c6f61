#include "kernel_text.h"

#include "text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static uint64_t low_bytes(uint64_t value, size_t bytes) {
    return bytes < 8 ? value & ((UINT64_C(1) << 8 * bytes) - 1) : value;
}

/* Turns "ld.param.b32 %r1, [NAME_param_3];" into a move. Loads that widen are left alone. */
static bool edit_ptx_load(kg_text *out, const char *line, const char *name, const char *signature,
                          const kg_edits *edits) {
    static const char *const forms[] = {
        [2] = "\tld.param.b16 \t%rs", [4] = "\tld.param.b32 \t%r", [8] = "\tld.param.b64 \t%rd"};
    for (size_t bytes = 2; bytes <= 8; bytes *= 2) {
        if (!kg_starts_with(line, forms[bytes]) ||
            !isdigit((unsigned char)line[strlen(forms[bytes])]))
            continue;
        const char *comma = line + strcspn(line, ",\n");
        if (!kg_starts_with(comma, ", [") || !kg_starts_with(comma + 3, name) ||
            !kg_starts_with(comma + 3 + strlen(name), "_param_"))
            return false;
        const char *end = comma + strlen(", [") + strlen(name) + strlen("_param_");
        size_t slot = (size_t)kg_parse_digits(&end);
        if (!kg_starts_with(end, "];") || slot >= strlen(signature) || !edits->is_constant[slot] ||
            bytes > kg_parameter_bytes(signature[slot]))
            return false;
        kg_text_print(out, "\tmov");
        kg_text_append(out, line + strlen("\tld.param"), comma);
        kg_text_print(out, ", 0x%" PRIx64 ";\n", low_bytes(edits->values[slot], bytes));
        return true;
    }
    return false;
}

static void edit_ptx(kg_text *out, const char *at, const char *end, const char *name,
                     const char *signature, const kg_edits *edits) {
    for (const char *next; at < end; at = next) {
        next = kg_next_line(at) < end ? kg_next_line(at) : end;
        if (!edit_ptx_load(out, at, name, signature, edits))
            kg_text_append(out, at, next);
        if (edits->occupancy && kg_starts_with(at, ".maxntid"))
            kg_text_print(out, ".minnctapersm %d\n", edits->occupancy);
    }
}

/* Assigns to the parameters first thing. Where they come through memory, nothing changes. */
static void edit_opencl(kg_text *out, const char *at, const char *end, const char *signature,
                        const kg_edits *edits) {
    const char *body = kg_next_line(at), *parameter = strchr(at, '(');
    kg_text_append(out, at, body);
    for (size_t slot = 0; signature[slot] && kg_has_direct_parameters(signature); slot++) {
        if (signature[slot] == '=')
            continue;
        parameter += 1 + strcspn(parameter + 1, ",)");
        if (!edits->is_constant[slot])
            continue;
        const char *name = parameter;
        while (name[-1] != ' ')
            name--;
        size_t bytes = kg_parameter_bytes(signature[slot]);
        kg_text_append(out, name, parameter);
        kg_text_print(out,
                      bytes == 8 ? " = as_long(%" PRIu64 "ul);\n" : " = as_int(%" PRIu64 "u);\n",
                      low_bytes(edits->values[slot], bytes));
    }
    kg_text_append(out, body, end);
}

char *kg_kernel_text(const char *code, kg_target target, const char *name, const char *signature,
                     const kg_edits *edits) {
    const char *mark = target == KG_TARGET_CUDA ? "\n.visible .entry " : "\n__kernel void ";
    kg_text out = {0};
    bool is_found = false;
    if (kg_starts_with(code, KG_MACHINE_CODE_MARK))
        code += strlen(KG_MACHINE_CODE_MARK);
    for (const char *kernel; (kernel = strstr(code, mark));) {
        const char *own_name = kernel++ + strlen(mark), *end = kg_end_of_function(kernel);
        kg_text_append(&out, code, kernel);
        code = end;
        if (!kg_starts_with(own_name, name) || own_name[strlen(name)] != '(')
            continue;
        is_found = true;
        if (!edits)
            kg_text_append(&out, kernel, end);
        else if (target == KG_TARGET_CUDA)
            edit_ptx(&out, kernel, end, name, signature, edits);
        else
            edit_opencl(&out, kernel, end, signature, edits);
    }
    kg_text_append(&out, code, code + strlen(code));
    if (!is_found)
        free(out.start);
    return is_found ? out.start : NULL;
}
