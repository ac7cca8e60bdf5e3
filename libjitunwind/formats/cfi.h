/* DWARF call frame information (CFI), in the form that .eh_frame holds. An FDE (frame description
 * entry) covers one range of code, and shares a CIE (common information entry) with others. Their
 * instructions describe a table with a row for each address and a column for each register. These
 * functions read an FDE, and run its instructions to get one row.
 *
 * See section 6.4 of DWARF 5, and the Linux Standard Base for the pointer encodings. */
#pragma once

#include "arch/arch.h"
#include "formats/dwarf.h"

enum pointer_encoding {
    DW_EH_PE_ABSPTR = 0x00,
    DW_EH_PE_ULEB128 = 0x01,
    DW_EH_PE_UDATA2 = 0x02,
    DW_EH_PE_UDATA4 = 0x03,
    DW_EH_PE_UDATA8 = 0x04,
    DW_EH_PE_SLEB128 = 0x09,
    DW_EH_PE_SDATA2 = 0x0a,
    DW_EH_PE_SDATA4 = 0x0b,
    DW_EH_PE_SDATA8 = 0x0c,
    DW_EH_PE_FORMAT_MASK = 0x0f,
    DW_EH_PE_PCREL = 0x10,
    DW_EH_PE_DATAREL = 0x30,
    DW_EH_PE_OMIT = 0xff,
};

/* The start of every CIE and FDE. */
struct entry_header {
    uint32_t length;       /* of the rest of the entry; 0 ends the section */
    uint32_t cie_distance; /* from this field back to the CIE; 0 in a CIE */
};

/* A parsed FDE, together with the fields of its CIE. */
struct fde {
    uint64_t address;
    uint64_t start; /* the code that it describes */
    uint64_t end;
    uint64_t program; /* the FDE's instructions; initial is the CIE's */
    uint64_t program_end;
    uint64_t initial;
    uint64_t initial_end;
    uint64_t code_factor;
    uint64_t data_factor;
    uint64_t return_column;
    uint8_t encoding;
};

/* Parses the FDE at an address. Returns false if it or its CIE is malformed. */
bool fde_open(struct reader *info, uint64_t address, struct fde *fde);
/* Reads an address that has one of the encodings above. */
uint64_t cfi_pointer(struct stream *stream, uint8_t encoding);

/* A general register's column is its DWARF number. ARM64's d8 to d15 take the columns after
 * those. */
enum { CFI_FIRST_VECTOR = REGISTER_COUNT, CFI_COLUMNS = REGISTER_COUNT + JITUNWIND_VECTOR_COUNT };

/* Says where the caller's value of a register is. DWARF calls this a register rule. */
enum cfi_place {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* in memory, at CFA + value */
    CFI_IS_OFFSET, /* the value itself is CFA + value */
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION, /* value is the distance from the FDE to the expression's block */
    CFI_IS_EXPRESSION,
};

struct cfi_cell {
    uint8_t place;
    int32_t value; /* INT32_MIN if it did not fit */
} __attribute__((packed));

struct cfi_row {
    uint64_t described;  /* a bit for each cell that has been set; the others are CFI_SAME */
    struct cfi_cell cfa; /* CFI_IN_REGISTER, CFI_IS_EXPRESSION or CFI_UNDEFINED */
    int32_t cfa_offset;  /* is added to the register, with CFI_IN_REGISTER */
    int32_t last_cfa_register;
    struct cfi_cell cells[CFI_COLUMNS];
};

static inline struct cfi_cell cfi_cell(const struct cfi_row *row, uint64_t column)
{
    return column < CFI_COLUMNS && row->described >> column & 1 ? row->cells[column]
                                                                : (struct cfi_cell){CFI_SAME, 0};
}

enum { CFI_MAX_REMEMBERED = 6 }; /* levels of DW_CFA_remember_state; compilers use one */

/* The evaluator's working storage, and the results of a run. */
struct cfi_machine {
    struct cfi_row row;
    struct cfi_row initial;
    struct cfi_row remembered[CFI_MAX_REMEMBERED];
    /* The CFA at the function's first instruction, and the cells that were set there. */
    struct cfi_cell first_cfa;
    int32_t first_cfa_offset;
    uint64_t first_described;
};

/* Runs an FDE, and leaves the row for an address in machine->row. Returns false if the instructions
 * are malformed, or cost more than the reader's budget allows. */
bool cfi_run(struct reader *info, const struct fde *fde, uint64_t address,
             struct cfi_machine *machine);

/* The symbolic result of a DWARF expression. It is base + 8 * index + offset, or with is_loaded,
 * the word at that address plus addend. */
struct cfi_value {
    uint8_t base;  /* a register, CFI_BASE_CFA, or NO_REGISTER for a constant */
    uint8_t index; /* a register, or NO_REGISTER */
    bool is_loaded;
    uint64_t offset;
    uint64_t addend;
};

enum { CFI_BASE_CFA = REGISTER_COUNT };

/* Evaluates the expression whose block is at an address, for the instruction at pc. The expression
 * for a register starts with the CFA on its stack. Returns false if the result does not fit a
 * struct cfi_value. */
bool cfi_evaluate(const struct arch *arch, struct reader *info, uint64_t block, uint64_t pc,
                  bool starts_with_cfa, struct cfi_value *result);
