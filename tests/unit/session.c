/* The agent's session, samplers and outputs, in a process with no managed runtime. */
#include "fixture.h"

#include "agent/outputs/connection.h"
#include "agent/outputs/directory.h"
#include "agent/outputs/run_file.h"
#include "agent/protocol/stream.h"
#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/cpu/ledger.h"
#include "agent/samplers/events/heap.h"
#include "agent/samplers/events/thinning.h"
#include "agent/samplers/wall/wall.h"
#include "base/clock.h"
#include "base/files.h"
#include "profile/formats/pprof_reader.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Frames in the agent's own code are hidden, and here that is the whole test program. So the tests
 * look at totals, and at the frames that the agent makes up. */

static double saved_total(const char *path)
{
    struct text file = {0};
    struct saved_profile saved;
    cr_assert_eq(file_read(path, &file), 0, "%s", path);
    cr_assert(saved_parse(span_of(&file), NULL, &saved));
    double total = profile_total(&saved.profile);
    saved_free(&saved);
    text_free(&file);
    unlink(path);
    return total;
}

static void enter_new_directory(char *name)
{
    cr_assert(mkdtemp(name) && chdir(name) == 0);
}

Test(session, one_runs_at_a_time_and_the_next_starts_afresh)
{
    for (int round = 1; round <= 3; round++) {
        struct fixture *fixture = fixture_create((char *[]){"JITUNWIND_PROFILES=exception", NULL});
        fixture_start(fixture);
        cr_assert_null(session_create(&the_agent, &fixture->runtime, &fixture->settings));
        fixture_submit(PROFILE_EXCEPTION, round, 0, NULL);
        fixture_end(fixture);
        cr_assert(profile_total(&fixture->total.profiles[PROFILE_EXCEPTION]) == round);
        cr_assert(!session_exists(&the_agent) && !queue_wanted_kinds(&the_agent.queue));
    }
}

Test(session, an_exit_waits_for_the_last_window_once)
{
    struct fixture *fixture = fixture_create((char *[]){"JITUNWIND_PROFILES=lock", NULL});
    session_finish(&the_agent); /* it has not started, so there is nothing to wait for */
    fixture_start(fixture);
    fixture_submit(PROFILE_LOCK, 1, 70, NULL);
    for (int call = 0; call < 2; call++) {
        session_finish(&the_agent);
        cr_assert(profile_total(&fixture->total.profiles[PROFILE_LOCK]) == 70);
    }
}

Test(samplers, a_cpu_profile_adds_up_to_the_clock_and_most_of_it_has_stacks)
{
    struct fixture *fixture = fixture_create((char *[]){"JITUNWIND_HZ=200", NULL});
    const struct profile *cpu = &fixture->total.profiles[PROFILE_CPU];
    int64_t start = now(CLOCK_PROCESS_CPUTIME_ID);
    cr_assert(cpu_sampler_add(fixture->session, false));
    fixture_start(fixture);
    session_thread_started(&the_agent, current_thread_id());
    for (int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + SECOND / 2;
         now(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
    fixture_end(fixture);
    double used = (double)(now(CLOCK_PROCESS_CPUTIME_ID) - start);
    cr_assert_float_eq(profile_total(cpu), used, used / 5);
    cr_assert_gt(profile_total(cpu) - total_under(cpu, "[unsampled"), 0.35 * SECOND);
}

Test(samplers, the_ledger_finds_time_that_no_signal_stood_for)
{
    static struct cpu_signal signal;
    struct ledger ledger;
    struct unsampled_time time;
    ledger_open(&ledger, &signal, &the_agent.threads, false);
    for (int64_t end = now(CLOCK_PROCESS_CPUTIME_ID) + 100 * MILLISECOND;
         now(CLOCK_PROCESS_CPUTIME_ID) < end;)
        continue;
    signal.signalled += 30 * MILLISECOND;
    late_threads_add(&ledger, &(struct thread_identity){7, "late"}, 20 * MILLISECOND);
    cr_assert_float_eq((double)ledger_missing(&ledger), 50 * MILLISECOND, 19 * MILLISECOND);
    late_threads_give_up(&ledger, true);
    cr_assert(ledger_take_unsampled(&ledger, &time));
    cr_assert(time.thread.id == 7 && time.cause == UNSAMPLED_SHORT_THREAD &&
              time.nanoseconds == 20 * MILLISECOND);
    ledger_explain_rest(&ledger, UNSAMPLED_END);
    cr_assert(ledger_take_unsampled(&ledger, &time) && time.cause == UNSAMPLED_END);
    cr_assert(time.nanoseconds >= 50 * MILLISECOND && !ledger_take_unsampled(&ledger, &time));
}

Test(samplers, a_sleeping_thread_gets_wall_time_with_a_stack)
{
    struct fixture *fixture =
        fixture_create((char *[]){"JITUNWIND_PROFILES=wall", "JITUNWIND_WALL_HZ=100", NULL});
    cr_assert(cpu_sampler_add(fixture->session, false) && wall_sampler_add(fixture->session));
    int64_t start = now(CLOCK_MONOTONIC);
    fixture_start(fixture);
    /* Starting and ending can take most of a second in an emulator on a busy machine. */
    const int64_t length = 4 * SECOND;
    const struct timespec pause = timespec_of(length);
    cr_assert_eq(nanosleep(&pause, NULL), 0); /* so it was not interrupted */
    fixture_end(fixture);
    const struct profile *wall = &fixture->total.profiles[PROFILE_WALL];
    struct thread_list threads = {0}; /* Criterion has some of its own */
    cr_assert(thread_list_update(&threads, &the_agent.threads));
    double expected = (double)(now(CLOCK_MONOTONIC) - start) * (double)threads.ids.count;
    vector_free(&threads.ids);
    cr_assert(profile_total(wall) > 0.5 * expected && profile_total(wall) < 1.1 * expected);
    cr_assert_lt(total_under(wall, "[incomplete: no "), 0.2 * (double)length);
}

Test(samplers, the_live_heap_has_only_objects_that_have_survived_a_collection)
{
    static bool alive = true;
    static bool dead = false;
    struct fixture *fixture = fixture_create((char *[]){"JITUNWIND_PROFILES=heap", NULL});
    cr_assert(heap_sampler_add(fixture->session));
    fixture_start(fixture);
    fixture_submit(PROFILE_ALLOC, 1, 100, &alive);
    fixture_submit(PROFILE_ALLOC, 1, 20, &dead);
    fixture->collections.any++;
    fixture_submit(PROFILE_ALLOC, 1, 3, &alive);
    fixture_end(fixture);
    cr_assert(profile_total(&fixture->total.profiles[PROFILE_HEAP]) == 100);
    cr_assert_eq(fixture->live_handles, 0);
}

Test(samplers, thinned_events_keep_their_total)
{
    enum { EVENTS = 1000000 };
    static struct thinning thinning;
    double total = 0;
    int kept = 0;
    for (int i = 0; i < EVENTS; i++) {
        double weight = thinning_weight(&thinning, PROFILE_LOCK, 0);
        total += weight;
        kept += weight > 0;
    }
    cr_assert_float_eq(total, EVENTS, EVENTS / 8.0);
    cr_assert_lt(kept, EVENTS / 20);
}

Test(outputs, a_run_file_and_a_directory_get_every_sample)
{
    char name[] = "/tmp/jitunwind-unit-XXXXXX";
    glob_t found;
    enter_new_directory(name);
    struct fixture *fixture =
        fixture_create((char *[]){"JITUNWIND_PROFILES=lock", "JITUNWIND_OUTPUT=run.pb.gz",
                                  "JITUNWIND_FOLDER=periods", "JITUNWIND_PERIOD=1", NULL});
    cr_assert(run_files_add(fixture->session) && directory_add(fixture->session));
    fixture_start(fixture);
    fixture_submit(PROFILE_LOCK, 1, 500, NULL);
    while (glob("periods/*-lock.pb.gz", 0, NULL, &found) != 0)
        usleep(10000);
    globfree(&found);
    fixture_submit(PROFILE_LOCK, 1, 40, NULL);
    fixture_end(fixture);
    cr_assert(glob("periods/*-lock.pb.gz", 0, NULL, &found) == 0 && found.gl_pathc == 2);
    cr_assert(saved_total(found.gl_pathv[0]) == 500 && saved_total(found.gl_pathv[1]) == 40);
    cr_assert(saved_total("run.pb.gz") == 540);
    globfree(&found);
    cr_assert(rmdir("periods") == 0 && rmdir(name) == 0); /* so no temporary file is left */
}

Test(outputs, the_command_gets_a_status_and_then_windows_until_it_shuts_down)
{
    char name[] = "/tmp/jitunwind-unit-XXXXXX";
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    enter_new_directory(name);
    cr_assert(bind(listener, (const void *)&address, sizeof address) == 0 &&
              listen(listener, 1) == 0);
    struct fixture *fixture =
        fixture_create((char *[]){"JITUNWIND_PROFILES=lock", "JITUNWIND_COLLECTOR=socket", NULL});
    cr_assert_eq(connection_add(fixture->session), 0);
    int command = accept(listener, NULL, NULL);
    fixture_start(fixture);
    fixture_submit(PROFILE_LOCK, 1, 9, NULL);
    shutdown(command, SHUT_WR);

    struct message_header header;
    double total = 0;
    for (int i = 0; recv(command, &header, sizeof header, MSG_WAITALL) > 0; i++) {
        static uint8_t content[1 << 16];
        struct saved_profile saved;
        cr_assert(header.size <= sizeof content && (i > 0 || header.kind == MESSAGE_STATUS));
        cr_assert_eq(recv(command, content, header.size, MSG_WAITALL), header.size);
        if (header.kind != MESSAGE_PROFILE + PROFILE_LOCK)
            continue;
        cr_assert(saved_parse((struct span){content, header.size}, NULL, &saved));
        total += profile_total(&saved.profile);
        saved_free(&saved);
    }
    cr_assert(total == 9 && !session_exists(&the_agent));
    fixture_end(fixture);
    cr_assert(unlink("socket") == 0 && rmdir(name) == 0);
}
