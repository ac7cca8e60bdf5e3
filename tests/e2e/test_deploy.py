"""`jitunwind install`, and the recipes in deploy/, whose containers are imitated with namespaces."""

import http.client
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass, field

import pytest
import yaml

from commands import SPIN, binary, in_namespaces, jitunwind, loader_settings, on, output, scenarios
from harness.places import app
from receiver import Receiver
from support import BUILD, HOST, ROOT, TARGETS, TIMEOUT, check, run
from test_command_attach import descendant
from test_export import wait_until
from test_web import request

DEPLOY = ROOT / "deploy"


@dataclass
class Container:
    arguments: list
    user: int
    mounts: list  # of a volume's name, its path, and whether it is read-only
    environment: dict = field(default_factory=dict)


def fargate():
    """Each reader returns the init container, the application's, and the mode of a new volume, which is root's."""
    task = json.loads((DEPLOY / "fargate.json").read_text())
    init, main = task["containerDefinitions"]
    assert main["dependsOn"] == [{"containerName": init["name"], "condition": "SUCCESS"}] and not init["essential"]
    assert {mount["sourceVolume"] for mount in init["mountPoints"]} <= {volume["name"] for volume in task["volumes"]}
    return *(Container(
        one.get("command", []), int(one["user"]),
        [(mount["sourceVolume"], mount["containerPath"], mount.get("readOnly")) for mount in one["mountPoints"]],
        {entry["name"]: entry.get("value", "secret") for entry in one.get("environment", []) + one.get("secrets", [])})
        for one in (init, main)), 0o755


def kubernetes():
    pod = yaml.safe_load((DEPLOY / "kubernetes.yaml").read_text())["spec"]["template"]["spec"]
    volumes = {volume["name"]: volume["name"] for volume in pod["volumes"] if "emptyDir" in volume}
    return *(Container(
        one.get("args", []), pod["securityContext"]["runAsUser"],
        [(volumes[mount["name"]], mount["mountPath"], mount.get("readOnly")) for mount in one["volumeMounts"]],
        {entry["name"]: entry.get("value", "secret") for entry in one.get("env", [])})
        for one in pod["initContainers"] + pod["containers"]), 0o777


def compose():
    (first, init), (_, main) = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].items()
    assert main["depends_on"] == {first: {"condition": "service_completed_successfully"}}
    return *(Container(
        one.get("command", []), int(one["user"]),
        [(*mount.split(":")[:2], mount.endswith(":ro")) for mount in one["volumes"]]
        + [("tmpfs", path, False) for path in one.get("tmpfs", [])], one.get("environment", {}))
        for one in (init, main)), 0o755


def dockerfile():
    """The directory that one stage writes and the next copies stands in as a volume."""
    text = (DEPLOY / "app.Dockerfile").read_text()
    source, destination = re.search(r"^COPY --from=profiler (\S+) (\S+)$", text, re.MULTILINE).groups()
    program, *arguments = json.loads(re.search(r"^RUN (.*)$", text, re.MULTILINE)[1])
    assert f'ENTRYPOINT ["{program}"]' in (DEPLOY / "Dockerfile").read_text()
    environment = dict(re.findall(r"^ENV (\w+)=(.*)$", text, re.MULTILINE))
    return Container(arguments, 0, [("layer", source, False)]), Container([], 1654, [("layer", destination, True)], {
        **environment, "JITUNWIND_SERVER": "PYROSCOPE_URL", "JITUNWIND_SERVICE": "app"}), 0o755


def contained(root, container, volumes, mode, words, shared=()):
    """The root is read-only. It has what is in its folder already, the shared folders, /proc, /dev and the volumes."""
    script = [["mount", "--bind", root, root]]
    for name, _, _ in container.mounts:
        (volumes / name).mkdir(exist_ok=True)
        (volumes / name).chmod(0o1777 if name == "tmpfs" else mode)
    for source, path, is_read_only in [*((source, path, True) for source, path in shared), ("/dev", "/dev", False),
                                       *((volumes / name, *rest) for name, *rest in container.mounts)]:
        os.makedirs(f"{root}{path}")
        script.append(["mount", "--bind", *["-o", "ro"] * bool(is_read_only), source, f"{root}{path}"])
    (root / "proc").mkdir()
    script += [["mount", "-t", "proc", "proc", root / "proc"], ["mount", "-o", "remount,bind,ro", root],
               ["hostname", "replica-1"],
               ["exec", "env", "-i", *(f"{name}={value}" for name, value in container.environment.items()),
                shutil.which("chroot"), f"--userspec={container.user}:{container.user}", root, *words]]
    return [*in_namespaces("--pid", "--mount", "--uts"), "sh", "-ec",
            "\n".join(shlex.join(map(str, line)) for line in script)]


@pytest.mark.parametrize("recipe", [fargate, kubernetes, compose, dockerfile])
def test_a_recipe_sends_profiles_with_routes(tmp_path, recipe):
    init, main, mode = recipe()
    image = (DEPLOY / "Dockerfile").read_text()
    source, destination = re.search(r"^FROM scratch\nCOPY (\S+) /(\S+)$", image, re.MULTILINE).groups()
    (tmp_path / "init" / destination).parent.mkdir(parents=True)
    shutil.copy(BUILD / f"{HOST}-gnu" / source, tmp_path / "init" / destination)
    entry = json.loads(re.search(r"^ENTRYPOINT (.*)$", image, re.MULTILINE)[1])
    printed = check(*contained(tmp_path / "init", init, tmp_path, mode, entry + init.arguments))
    assert dict(line.split("=") for line in printed.splitlines()).items() <= main.environment.items()

    shared = [(app("web", HOST, 10), "/app"),
              *((path, path) for path in ("/usr", "/lib", "/lib64") if os.path.exists(path))]
    with Receiver(lambda _, body: None if body else (200, "")) as server:  # doctor sends an empty upload
        assert main.environment["JITUNWIND_SERVER"] == "PYROSCOPE_URL"
        main.environment |= {"JITUNWIND_SERVER": server.url, "JITUNWIND_PERIOD": "1s"}
        with subprocess.Popen(contained(tmp_path / "app", main, tmp_path, mode, ["/app/web"], shared), text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                connection = http.client.HTTPConnection("127.0.0.1", int(process.stdout.readline().rsplit(":", 1)[1]))
                wait_until(lambda: request(connection, "GET", "/timed/20000000/0") and any(
                    sample.labels.get("span_name") == "GET /timed/{spins:int}/{milliseconds:int}"
                    for sample in server.samples("process_cpu")))
                pid = descendant(process.pid)
                doctor = run(["nsenter", "-t", str(pid), "-m", "-p", "-r", "-S", str(main.user), "-G", str(main.user),
                              "/jitunwind/jitunwind", "doctor", "1"])
                os.kill(pid, signal.SIGTERM)
                assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == ("", 0)
            finally:
                process.kill()
    assert doctor.returncode == 0 and "the agent is sampling cpu" in doctor.stdout, doctor.stdout + doctor.stderr
    assert {(push.labels["service_name"], push.labels["host.name"]) for push in server.pushes} == {("app", "replica-1")}


@pytest.mark.parametrize("target", TARGETS)
def test_one_installation_serves_both_c_libraries(tmp_path, target):
    for _ in range(2):
        printed = output("install", "new/my folder/", arch=f"{target.split('-')[0]}-gnu", cwd=tmp_path,
                         before=["sh", "-c", 'umask 077; exec "$@"', "-"])
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "new", *(tmp_path / "new").rglob("*"))} == {0o755}
    variables = dict(line.split("=") for line in printed.splitlines())
    result = run(on(target, scenarios(target), "spin", 300, **variables, **loader_settings(target),
                    JITUNWIND_OUTPUT=tmp_path / "cpu.folded"))
    assert (result.returncode, result.stderr) == (3, "") and SPIN in (tmp_path / "cpu.folded").read_text()
    assert (tmp_path / "new/my folder/jitunwind").read_bytes() == binary(f"{target.split('-')[0]}-gnu").read_bytes()


@pytest.mark.parametrize("directory, cause", [("/dev/null/x", "Not a directory"), ("a:b", "has a colon")])
def test_a_directory_that_will_not_do_is_refused(tmp_path, directory, cause):
    result = jitunwind("install", directory, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
