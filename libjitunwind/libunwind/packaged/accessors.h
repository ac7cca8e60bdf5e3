/* libunwind 1.8 added three members to unw_accessors_t, and kept its sonames. A program that was
 * linked earlier has room for a copy of only eight, and the loader warns if the library's table is
 * larger. So a reference that names no symbol version gets a symbol of the old size. */
#pragma once

#define DEFINE_OLD_ACCESSORS(prefix)                                                               \
    __attribute__((used)) static unw_accessors_t table = {                                         \
        .find_proc_info = prefix##_find_proc_info,                                                 \
        .put_unwind_info = prefix##_put_unwind_info,                                               \
        .get_dyn_info_list_addr = prefix##_get_dyn_info_list_addr,                                 \
        .access_mem = prefix##_access_mem,                                                         \
        .access_reg = prefix##_access_reg,                                                         \
        .access_fpreg = prefix##_access_fpreg,                                                     \
        .resume = prefix##_resume,                                                                 \
        .get_proc_name = prefix##_get_proc_name,                                                   \
        .get_elf_filename = prefix##_get_elf_filename};                                            \
    __asm__(".globl packaged_accessors\n"                                                          \
            ".set packaged_accessors, table\n"                                                     \
            ".type packaged_accessors, %object\n"                                                  \
            ".size packaged_accessors, 8 * 8\n"                                                    \
            ".symver packaged_accessors, " #prefix "_accessors@LIBUNWIND_1.6")
