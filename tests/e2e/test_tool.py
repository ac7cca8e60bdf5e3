"""The `dotnet tool` package, installed from a local feed outside the checkout."""

import os
import re
import zipfile

from commands import SPIN, binary, scenarios
from support import HOST, ROOT, check, run

# The SDK runs too briefly to gain from these features.
QUICK_START = {"DOTNET_TieredPGO": "0", "DOTNET_TC_CallCountThreshold": "ffff", "DOTNET_EnableWriteXorExecute": "0"}


def test_it_installs_and_profiles(sockets):
    commands = {"arm64": binary("aarch64"), **({"x64": binary()} if HOST == "x86_64" else {})}
    package = check(ROOT / "tools/pack-tool", sockets / "feed", "1.2.3", *commands.values(),
                    env={**os.environ, **QUICK_START}).strip()
    with zipfile.ZipFile(package) as archive:
        for name, path in commands.items():
            assert archive.read(f"tools/net6.0/any/jitunwind-{name}") == path.read_bytes()
    (sockets / "nuget.config").write_text(
        '<configuration><packageSources><clear/><add key="local" value="feed"/></packageSources></configuration>')
    (sockets / "tmp").mkdir()
    root = re.search(r"\[(.*)/sdk\]", check("dotnet", "--list-sdks"))[1]
    environment = {**os.environ, **QUICK_START, "DOTNET_CLI_HOME": str(sockets), "NUGET_PACKAGES": str(sockets / "n"),
                   "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0", "DOTNET_ROOT": root}
    check("dotnet", "tool", "install", "Jitunwind.Tool", "--tool-path", "bin", cwd=sockets, env=environment)

    def tool(*arguments):
        return run([sockets / "bin/jitunwind", *arguments], cwd=sockets,
                   env={**environment, "TMPDIR": str(sockets / "tmp")})

    for mode in (0o755, 0o644):
        for command in (sockets / "bin").rglob("jitunwind-*"):
            command.chmod(mode)
        result = tool("record", "-o", f"é {mode}.folded", "--", scenarios(), "spin", "300")
        assert result.returncode == 3 and SPIN in (sockets / f"é {mode}.folded").read_text(), result.stderr
        assert "DOTNET_STARTUP_HOOKS=" in tool("install", "profiler").stdout
    assert os.listdir(sockets / "tmp") == []
    status = ["grep", "SigIgn\\|SigBlk", "/proc/self/status"]
    assert tool("record", *status).stdout == check(*status)
