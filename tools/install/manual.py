"""Prints the man page, made from the command's own --help so that the two cannot differ."""

import re
import subprocess
import sys


def ask(*words: str) -> str:
    done = subprocess.run([sys.argv[1], *words], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)  # it has said why, as on a CPU that is too old
    return done.stdout


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def print_options(lines: str, seen: set[str]) -> None:
    for term, text in re.findall(r"^  (-.*?)  +(.*(?:\n {8,}.*)*)", lines, re.M):
        if term not in seen:
            seen.add(term)
            print(".TP", f"\\fB{roff(term)}\\fR", roff(re.sub(r"\n +", ": ", text)), sep="\n")


summary, *parts = re.split(r"^([A-Z][A-Za-z ]*):\n", ask("--help"), flags=re.M)
sections = dict(zip(parts[::2], parts[1::2], strict=True))
usages = re.findall(r"^  (\S.*?)(?:  +|\n +)(\S.*)", sections.pop("Usage"), re.M)

print(f'.TH CONSAN\\-EMU 1 "" "{ask("--version").strip()}"\n.SH NAME')
print("consan\\-emu \\- " + summary[0].lower() + summary[1:].strip().rstrip("."), ".SH SYNOPSIS", sep="\n")
for usage, purpose in usages:
    print(".TP", f"\\fB{roff(usage)}\\fR", roff(purpose), sep="\n")
print(".SH OPTIONS")
described: set[str] = set()
print_options(sections.pop("Options"), described)
for command in (usage.split()[1] for usage, _ in usages if usage.split()[1].isalpha() and usage.split()[1].islower()):
    own = ask(command, "--help")
    if any(term not in described for term in re.findall(r"^  (-.*?)  ", own, re.M)):
        print(f".SS {command}")
        print_options(own, set(described))
for title, text in sections.items():
    print(f".SH {title.upper()}", ".nf", *(roff(line[2:]) for line in text.strip("\n").splitlines()), ".fi", sep="\n")
print(".SH SEE ALSO\nThe manual in share/doc/consan\\-emu/docs, under the prefix of this installation.")
