"""Programs that do what has crashed or hung other unwinders, on every target, under a watchdog."""

import itertools
import re

import pytest

from support import BUILD, HOST, ROOT, TARGETS, run

WATCHDOG = 240
everywhere = pytest.mark.parametrize("target", TARGETS)


def survive(target, name, *mode, **settings):
    result = run(["env", *(f"{name}={value}" for name, value in settings.items()), ROOT / "tools/run", target, *mode,
                  BUILD / target / "tests/hazards", name], timeout=WATCHDOG)
    assert (result.returncode, result.stdout.split()[-1:]) == (0, ["survived"]), result.stdout + result.stderr
    return result.stdout


def incomplete_share(output):
    samples, incomplete = map(int, re.match(r"(\d+) samples, (\d+) incomplete", output).groups())
    assert samples >= 1500
    return incomplete / samples


@everywhere
@pytest.mark.parametrize("name", ["registration_storm", "self_unwinding", "cancel_and_free"])
def test_no_walk_is_cut_short(target, name):
    output = survive(target, name)
    assert incomplete_share(output) == 0, output


@everywhere
@pytest.mark.parametrize("name", ["loader_lock", "allocator_and_loader", "threads_libraries_and_forks", "fibers"])
def test_sampling_never_hangs(figure, target, name):
    output = survive(target, name)
    figure(output.split(", last")[0])
    # A throw's walks stop where libgcc overwrites the stack.
    assert incomplete_share(output) < (0.05 if name == "loader_lock" else 0.01), output


@everywhere
@pytest.mark.parametrize("name", ["fork_in_first_walk", "fork_in_registration"])
def test_a_child_needs_no_lock_that_another_thread_held(target, name):
    survive(target, name)


@everywhere
@pytest.mark.parametrize("name", ["reused_descriptors", "cancellation"])
def test_the_program_keeps_its_files_and_its_exceptions(target, name):
    survive(target, name)


@everywhere
@pytest.mark.parametrize("page", [4096, 16384, 65536])
def test_frames_beside_guard_pages_and_on_a_dead_threads_stack(target, page):
    if target.startswith(HOST) and page != 4096:
        pytest.skip("only an emulator can change the size of a page")
    if target.endswith("musl") and page != 4096:
        pytest.skip("with QEMU's larger pages, this program faults in musl's loader before any library is loaded")
    output = survive(target, "guard_pages", QEMU_PAGESIZE=page)
    assert target.startswith(HOST) or f"pages of {page}\n" in output


@everywhere
@pytest.mark.parametrize("name", ["bounded_walks", "deep_cold_stack"])
def test_a_walks_work_is_bounded_and_the_next_gets_further(target, name):
    survive(target, name)


@everywhere
@pytest.mark.parametrize("name", ["unregistered_code", "libraries_with_no_build_id"])
def test_code_that_can_change_is_cached_until_it_does(target, name):
    survive(target, name, "--system")  # user-mode QEMU never reuses a library's address


@everywhere
@pytest.mark.parametrize("name", ["frame_pointers", "roots_and_accepted_addresses", "second_stack",
                                  "names_of_any_address", "followed_file"])
def test_jits_with_no_unwind_information(target, name):
    survive(target, name)


@everywhere
def test_a_child_that_a_new_thread_forked_knows_its_stack(target):
    survive(target, "fork_from_new_thread")


@everywhere
def test_hot_rules_survive_a_flood_of_cold_ones(target):
    survive(target, "flood_of_cold_code")


@everywhere
def test_256_threads_miss_at_once_and_hold_up_only_their_own_table(target):
    survive(target, "crowd_in_cold_code")


@everywhere
def test_a_cold_walk_keeps_to_its_stack_budget(figure, target):
    used = dict(re.findall(r"(\w+) takes (\d+) bytes", survive(target, "stack_budget")))
    figure(str(used))
    assert len(used) == 4
    assert all(100 < int(size) <= 1536 for size in used.values()), used


@everywhere
def test_copies_share_a_registry_in_any_order_and_a_first_walk_allocates_nothing(target):
    copies = [BUILD / target / name for name in
              ("lib/libjitunwind.so", "lib/jitunwind/libunwind.so.8", "tests/hidden.so")]
    for order in [*itertools.permutations(copies), [BUILD / target / "lib/libjitunwind-agent.so", *copies]]:
        result = run([ROOT / "tools/run", target, BUILD / target / "tests/copies", *order], timeout=WATCHDOG)
        *names, frames = result.stdout.splitlines()
        assert (result.returncode, names) == (0, ["Shared"] * 3), result.stdout + result.stderr
        assert int(frames.split()[0]) >= 6
