"""Run an MCP server and pass on its lines, since the SDK would read one of any length.

The arguments are the most bytes in a line, then the command. It imports nothing of ours.
"""

import shutil
import subprocess
import sys


def main(most_bytes: str, program: str, *arguments: str) -> int | str:
    """Run the server, and return its exit status or what went wrong."""
    try:
        server = subprocess.Popen(
            [shutil.which(program) or program, *arguments], stdout=subprocess.PIPE
        )
    except OSError as error:
        return f"cannot run {program} ({error.strerror})"
    assert server.stdout
    while line := server.stdout.readline(int(most_bytes) + 1):
        if len(line) > int(most_bytes):
            server.kill()
            return f"stopped for a message of over {int(most_bytes):,} bytes"
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    return server.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
