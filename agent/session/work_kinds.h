/* The kinds of work that a managed runtime does for the application. Each has a frame of its own,
 * which docs/runtime-time.md describes. */
#pragma once

enum work_kind {
    WORK_UNKNOWN,
    WORK_COLLECTION,
    WORK_COMPILATION,
    WORK_EXCEPTION,
    WORK_TYPE_LOADING,
    WORK_ALLOCATION,
    WORK_WRITE_BARRIER,
    WORK_CAST,
    WORK_LOCK,
    WORK_KINDS
};
