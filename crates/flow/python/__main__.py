"""`python FOLDER CLIENT PORT HAS_HOST [WORKSPACE]` starts the launcher. Any Python can read it."""

import json
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030A0000:
        error = sys.executable + " is older than Python 3.10; give a newer one with --python PATH"
        sys.stdout.write("lakewarden:" + json.dumps({"error": error}) + "\n")
    else:
        from lakewarden_worker.launcher import main

        main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "true", *sys.argv[4:])
