"""The tests that `make test` leaves to `make test-all`, so that a cold run takes under 35 minutes on two cores.

Every subject keeps at least one form in `make test`. A pattern is a test's id without its directory, and `*` matches
anything. A test that is always long can call support.only_in_a_thorough_run instead.
"""

import re

LONG_FORMS = {
    "it is slow under emulation, and its subject is tested natively": [
        "test_agent.py::*[8-aarch64]",
        "test_agent.py::test_a_signal_ends_it_as_ever_*[1-10-aarch64]",
        "test_agent.py::test_a_signal_ends_it_as_ever_*[3-10-aarch64]",
        "test_call_tree.py::test_other_runtimes[aarch64-11]",
        "test_command_attach.py::test_three_times_in_a_row[aarch64]",
        "test_command_attach.py::test_from_a_sidecar_as_nobody[aarch64]",
        "test_command_attach.py::test_dynamic_methods_from_before_*[aarch64-10]",
        "test_command_attach.py::test_several_types_in_a_*[aarch64]",
        "test_command_native.py::test_a_program_does_as_it_would_alone_on_an_arm64_kernel[*]",
        "test_command_tree.py::test_sigkill_loses_under_a_second[aarch64]",
        "test_dist.py::test_with_the_wrong_build_*[architecture-aarch64-*]",
        "test_export.py::test_every_type_is_accepted[aarch64-gnu-http]",
        "test_fragile.py::test_a_go_library_that_loads_after_the_agent[aarch64]",
        "test_fragile.py::test_a_thread_that_fills_its_stack_later_*[aarch64-gnu]",
        "test_fragile.py::test_attaching_to_a_process_with_a_go_library[aarch64]",
        "test_fragile.py::test_a_thread_with_no_room_for_a_signal_*[*-aarch64-gnu]",
        "test_fragile.py::test_a_program_that_resets_its_signals[aarch64-gnu]",
        "test_fragile.py::test_the_runtime_keeps_room_for_its_own_signals[aarch64-gnu]",
        "test_fragile.py::test_a_forked_child_waits_for_*[aarch64-gnu]",
        "test_fragile.py::test_timers_are_freed[aarch64-gnu]",
        "test_fragile.py::test_a_child_has_a_file_of_its_own[aarch64-gnu]",
        "test_labels.py::test_interleaved_requests_*[8-aarch64]",
        "test_labels.py::test_pyroscopes_package_and_files[aarch64-musl-*]",
        "test_labels.py::test_beside_a_tracer_that_rewrites_methods[aarch64]",
        "test_node.py::test_stacks_are_right[aarch64-jitdump]",
        "test_profiles.py::test_blocked_threads[aarch64-musl]",
        "test_profiles.py::test_cpu_and_wall_time[aarch64]",
        "test_profiles.py::test_wall_sampling_interrupts_no_call[aarch64]",
        "test_whole_time.py::test_libraries_that_are_replaced_*[aarch64]",
        "test_whole_time.py::test_garbage_is_not_live_heap[aarch64-10]",
        "test_whole_time.py::test_rare_and_early_events_of_a_service[aarch64]",
    ],
    "its subject is tested on ARM64": [
        "test_agent.py::test_pprof_opens_it_*[10-x86_64]",
        "test_call_tree.py::test_stacks_are_right[x86_64-10-*]",
        "test_call_tree.py::test_analysis_alone[x86_64-*]",
        "test_call_tree.py::test_on_musl[x86_64-musl]",
        "test_command_native.py::test_a_call_tree_is_right_and_named[c++-x86_64-*]",
        "test_dist.py::test_an_archive_profiles_as_nobody[x86_64-gnu]",
        "test_dist.py::test_the_agent_is_small_and_needs_only_libc[x86_64-gnu]",
        "test_dist.py::test_the_command_carries_the_agents_of_both_archives[x86_64-*]",
        "test_dist.py::test_it_runs_on_glibc_2_28[x86_64-*]",
        "test_dropin.py::test_gperftools_gets_right_stacks_in_dotnet[x86_64]",
        "test_dropin.py::test_upstreams_suite_passes_*[x86_64]",
        "test_profiles.py::test_allocations_heap_locks_and_exceptions[x86_64-10]",
        "test_stepped.py::test_the_start_of_some_of_the_corpus[*-x86_64]",
        "test_stepped.py::test_subroutines_that_share_a_frame[x86_64]",
        "test_web.py::test_service[x86_64-*]",
    ],
    "another form of this test covers its subject": [
        "test_agent.py::test_unloaded_code_keeps_its_name_*[8-x86_64]",
        "test_call_tree.py::test_other_runtimes[x86_64-9]",
        "test_command_attach.py::test_every_type_matches_*[*-1]",
        "test_command_attach.py::test_every_type_matches_*[*-8-0]",
        "test_command_attach.py::test_every_type_matches_*[*-6-0]",
        "test_command_attach.py::test_every_type_matches_*[*-musl-*]",
        "test_command_native.py::test_a_program_does_as_it_would_alone[*s-musl]",
        "test_deploy.py::test_a_recipe_*[compose]",
        "test_deploy.py::test_a_recipe_*[dockerfile]",
        "test_deploy.py::test_one_installation_*[aarch64-musl]",
        "test_deploy.py::test_one_installation_*[x86_64-gnu]",
        "test_dist.py::test_it_runs_on_glibc_2_28[aarch64-registration_storm]",
        "test_faults.py::test_each_allocation_fails_in_turn[from then on]",
        "test_hazards.py::test_no_walk_is_cut_short[*-aarch64-musl]",
        "test_hazards.py::test_no_walk_is_cut_short[*-x86_64-musl]",
        "test_hazards.py::test_sampling_never_hangs[*-aarch64-musl]",
        "test_hazards.py::test_sampling_never_hangs[*-x86_64-gnu]",
        "test_hosts.py::test_sigterm[musl-web-*]",
        "test_operating.py::test_code_sets_*[*-musl-*]",
        "test_operating.py::test_code_sets_*[*-lock]",
        "test_operating.py::test_code_sets_*[*-none]",
        "test_routes.py::test_each_endpoint_has_its_share[*-8-*]",
        "test_routes.py::test_each_endpoint_has_its_share[*-musl-*]",
        "test_routes.py::test_each_endpoint_has_its_share[*-logging]",
        "test_routes.py::test_each_endpoint_has_its_share[*-0]",
        "test_routes.py::test_each_endpoint_has_its_share[*-1]",
        "test_stepped.py::test_generated_code[clang-aarch64]",
        "test_stepped.py::test_generated_code[gcc-x86_64]",
        "test_stepped.py::test_managed_code[stepped-11-signed-x86_64]",
        "test_stepped.py::test_musl_with_no_symbols_or_unwind_tables[stepped-10-first-x86_64-musl]",
        "test_stepped.py::test_analysis_agrees_with_xdata[8]",
        "test_whole_time.py::test_wall_time_is_what_a_service_measures[10-*]",
    ],
    "a few samples miss while its JIT warms up, so a short run can fall under the bar on a loaded machine": [
        "test_command_native.py::test_a_call_tree_is_right_and_named[node-*]",
        "test_command_native.py::test_a_call_tree_is_right_and_named[java-*]",
        "test_command_native.py::test_a_call_tree_is_right_and_named[erlang-aarch64-gnu]",
    ],
    "it boots a second kernel, and test_fragile.py's other tests cover the timers": [
        "test_fragile.py::test_no_call_is_interrupted_on_an_old_arm64_kernel",
    ],
    "it waits for a minute, and test_what_may_be_retried_is covers retries": [
        "test_export.py::test_every_window_arrives_once_after_an_outage[*]",
    ],
    "it takes up to minutes, and test_a_429_holds_up_only_its_own_request covers the rate limit": [
        "test_fleet.py::test_fifty_agents_*",
        "test_fleet.py::test_a_request_that_is_over_the_servers_burst_is_split",
    ],
    "the static analyzer takes minutes, and test_lint[tidy] runs clang-tidy's other checks": [
        "test_project.py::test_lint[analyzer]",
    ],
    "its composite image takes a minute to build, and other runs step through ReadyToRun code": [
        "test_stepped.py::test_managed_code[composite-*]",
    ],
    "it needs another archive, and test_build.py links the same object": [
        "test_dist.py::test_the_agent_can_be_linked_again_with_another_libelf",
    ],
}


def matches(pattern, test_id):
    return re.fullmatch(".*".join(map(re.escape, f"tests/*/{pattern}".split("*"))), test_id) is not None


def reason_to_leave_out(test_id):
    for reason, patterns in LONG_FORMS.items():
        if any(matches(pattern, test_id) for pattern in patterns):
            return reason
    return None
