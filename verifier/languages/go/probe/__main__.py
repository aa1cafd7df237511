import sys

from verifier.languages import shim
from verifier.languages.go.probe.command import parse_command
from verifier.languages.go.probe.suite import run_suite

if __name__ == "__main__":
    if (command := parse_command(sys.argv[2:])) is None:
        shim.pass_on(sys.argv[1:])
    shim.emit("begin", message="go test")
    status = run_suite(command)
    shim.emit("end")
    sys.exit(status)
