"""Makes, from exports.txt, the linker's version script and the C file with the table of calls and their stand-ins."""

import re
import sys
from pathlib import Path

listing, script_path, source_path = map(Path, sys.argv[1:])
versions = {name: body.split() for name, body in re.findall(r"^(hip_.*):\n((?:  .*\n)*)", listing.read_text(), re.M)}
calls = [call for names in versions.values() for call in names]

script = "".join(f"{version} {{ global: {'; '.join(names)}; local: *; }};\n" for version, names in versions.items())
script_path.write_text(script)

source = [
    "struct exported_call { const char *name; void (*function)(void); };",
    "_Noreturn void call_is_lacking(const char *name);",
    *(f'__attribute__((weak, visibility("default"))) void {c}(void) {{ call_is_lacking("{c}"); }}' for c in calls),
    "const struct exported_call exported_calls[] = {",
    *(f'  {{"{call}", {call}}},' for call in calls),
    "  {0, 0},\n};\n",
]
source_path.write_text("\n".join(source))
