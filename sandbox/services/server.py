"""Starts a service's server in its container, and waits until it is ready."""

import shlex
import time

from sandbox.channel import Channel, SupervisorReply
from sandbox.errors import SetupFailed
from sandbox.profile import STATE
from sandbox.recipe import Member

READY_SECONDS = 120
_LOG, _STATUS = f"{STATE}/log", f"{STATE}/status"
_ENDED = 9


def start_server(channel: Channel, member: Member) -> None:
    def call(script: str) -> SupervisorReply:
        return channel.call(script, timeout=READY_SECONDS, limit=8000, keep_children=True)

    def failure(what: str) -> SetupFailed:
        log = call(f"tail -c 4000 {_LOG}").stdout.text
        return SetupFailed(f"The service {member.name} {what}.", log)

    launch, started = member.launch, time.monotonic()
    call(
        f": >{_LOG}; "
        f"{{ (untrusted; {launch.command}); echo $? >{_STATUS}; }} >>{_LOG} 2>&1 </dev/null &"
    )
    ended = f'read -r status 2>/dev/null <{_STATUS} && echo "$status" && exit {_ENDED}'
    while (reply := call(f"{ended}\n{_ready_test(member)}")).status:
        waited = time.monotonic() - started
        if reply.status == _ENDED:
            raise failure(f"exited with status {reply.stdout.text.strip()} before it was ready")
        if waited > READY_SECONDS:
            raise failure(f"was not ready on port {member.port} after {READY_SECONDS} seconds")
        time.sleep(min(0.01 + waited / 20, 0.25))
    if launch.configure and call(f"{{ {launch.configure}; }} >>{_LOG} 2>&1").status:
        raise failure("started, but its users and databases could not be created")


def _ready_test(member: Member) -> str:
    if line := member.launch.ready_line:
        return f"grep -qF {shlex.quote(line)} {_LOG}"
    # The kernel's table of sockets, where 0A means listening. It needs no client in the image.
    return f"""for table in /proc/net/tcp /proc/net/tcp6; do
      while read -r _ address _ state _; do
        case "$address $state" in *:{member.port:04X}" 0A") exit 0 ;; esac
      done <$table
    done 2>/dev/null; exit 1"""
